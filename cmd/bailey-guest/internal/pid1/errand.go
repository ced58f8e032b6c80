package pid1

import (
	"net"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// errand relays one errand. Only what the protocol allows is passed on, in
// whole chunks: a breach would cost the whole box, were the host to see it.
func (l *lanes) errand(asker net.Conn) error {
	errand, err := wire.ReadErrand(asker)
	if err != nil {
		return err
	}
	if err := errand.Check(); err != nil {
		return err
	}
	lane := l.take()
	defer func() { l.idle <- lane }()
	if wire.WriteJSONChunk(lane, wire.Ask, errand) != nil {
		return errEnding
	}

	var wanted atomic.Bool
	left := make(chan struct{})
	go func() {
		defer close(left)
		relayInput(asker, lane, &wanted)
	}()
	defer func() {
		asker.Close()
		<-left
	}()
	for {
		chunk, err := wire.ReadChunk(lane, wire.Want, wire.Out, wire.Err, wire.Done)
		if err != nil {
			return errEnding
		}
		if chunk.Kind == wire.Want {
			wanted.Store(true)
		}
		// The lane is read to the errand's end, even for an asker that is gone.
		if _ = wire.WriteChunk(asker, chunk); chunk.Kind == wire.Done {
			return nil
		}
	}
}

// relayInput is nearly always in a Read of asker, and so sees at once that it is gone.
func relayInput(asker net.Conn, lane wire.Stream, wanted *atomic.Bool) {
	for {
		input, err := wire.ReadChunk(asker, wire.Input)
		if err != nil || !wanted.Swap(false) || wire.WriteChunk(lane, input) != nil {
			break
		}
	}
	asker.Close()
	_ = wire.WriteChunk(lane, wire.Chunk{Kind: wire.Leave}) // Without a host there is nobody to tell.
}
