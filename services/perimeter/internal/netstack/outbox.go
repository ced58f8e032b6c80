package netstack

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// maxQueued is how much may wait for a box that is not reading, beside the batch that is being written.
const maxQueued = 4 << 20

// outbox gathers the packets for the box into large writes. Like a device, it
// drops what it has no room for, and never makes a sender wait.
type outbox struct {
	mu     sync.Mutex
	queued []byte
	filled chan struct{}
}

func newOutbox() *outbox { return &outbox{filled: make(chan struct{}, 1)} }

// send queues one packet, which is given in parts.
func (o *outbox) send(parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if size > wire.MaxPacket || len(o.queued)+wire.PacketPrefix+size > maxQueued {
		return
	}
	o.queued = binary.BigEndian.AppendUint16(o.queued, uint16(size))
	for _, part := range parts {
		o.queued = append(o.queued, part...)
	}
	select {
	case o.filled <- struct{}{}:
	default:
	}
}

// carry writes until that fails, or last is closed and the queue has been written.
func (o *outbox) carry(to io.Writer, last <-chan struct{}) error {
	var batch []byte
	for more := true; more; {
		select {
		case <-last:
			more = false
		case <-o.filled:
		}
		o.mu.Lock()
		batch, o.queued = o.queued, batch[:0]
		o.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if _, err := to.Write(batch); err != nil {
			return err
		}
	}
	return nil
}
