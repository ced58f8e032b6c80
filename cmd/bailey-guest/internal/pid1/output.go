package pid1

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/wire"
)

const pipeSize = 64 << 10

var buffers = sync.Pool{New: func() any { return new([pipeSize]byte) }}

// output carries one of a job's pipes, or its terminal, to the host.
type output struct {
	source *os.File
	done   chan struct{}
}

// newOutput calls discard once it has carried all that it will. That takes over source.
func newOutput(source *os.File, to io.Writer, discard func()) *output {
	out := &output{source: source, done: make(chan struct{})}
	go func() {
		defer discard()
		defer close(out.done)
		buffer := buffers.Get().(*[pipeSize]byte)
		defer buffers.Put(buffer)
		if _, err := io.CopyBuffer(to, struct{ io.Reader }{source}, buffer[:]); errors.Is(err, os.ErrDeadlineExceeded) {
			_ = source.SetReadDeadline(time.Time{})
			out.carryRest(to, buffer[:])
		}
	}()
	return out
}

// carryRest never waits for more, and a writer that is still alive cannot keep it going.
func (o *output) carryRest(to io.Writer, buffer []byte) {
	raw, err := o.source.SyscallConn()
	if err != nil {
		return
	}
	// A terminal holds less than this, and does not say how much.
	left := wire.Window
	_ = raw.Control(func(fd uintptr) { // A closed source holds nothing.
		if size, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil {
			left = size
		}
	})
	for left > 0 {
		n := 0
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), buffer) })
		if n <= 0 {
			return
		}
		_, _ = to.Write(buffer[:n]) // Without a host there is nobody to tell.
		left -= n
	}
}

// flush delivers what the source holds. It cannot wait for the end of that:
// a process may live on, and a descriptor in transit on a socket outlives its sender.
func (o *output) flush() {
	select {
	case <-o.done:
		return
	default:
	}
	_ = o.source.SetReadDeadline(time.Unix(1, 0)) // A closed source has ended already.
	<-o.done
	_ = o.source.SetReadDeadline(time.Time{})
}
