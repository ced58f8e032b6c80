package pid1

import (
	"io"
	"net"
	"testing"

	"github.com/bailey-runtime/bailey/internal/wire"
)

func TestAProgramsBreachReachesTheHostAsALeave(t *testing.T) {
	const ask = "a\x00\x00\x00\x0b" + `{"tool":{}}`
	lane, host := net.Pipe()
	errands := &lanes{idle: make(chan wire.Stream, 1)}
	errands.idle <- lane
	for _, breach := range []string{"i\x00\x00\x00\x01x", "i\xff\xff\xff\xff", "i\x00\x00\x00\x09half", "l\x00\x00\x00\x00", ask} {
		asker, program := net.Pipe()
		go func() {
			_, _ = io.WriteString(program, ask+breach) // The guest hangs up midway.
			program.Close()
		}()
		relayed := make(chan error)
		go func() { relayed <- errands.errand(asker) }()
		for _, kind := range []wire.ChunkKind{wire.Ask, wire.Leave} {
			if _, err := wire.ReadChunk(host, kind); err != nil {
				t.Fatalf("after %q: %v", breach, err)
			}
		}
		for _, kind := range []wire.ChunkKind{wire.Out, wire.Done} {
			if err := wire.WriteChunk(host, wire.Chunk{Kind: kind, Data: []byte("{}")}); err != nil {
				t.Fatal(err)
			}
		}
		if err := <-relayed; err != nil {
			t.Errorf("after %q: %v", breach, err)
		}
	}
}
