package pid1

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// output carries one of the program's pipes to the host.
type output struct {
	pipe *os.File
	done chan struct{}
}

// newOutput also returns the program's end of the pipe.
func newOutput(stream wire.Stream) (*output, *os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	out := &output{pipe: ours, done: make(chan struct{})}
	go func() {
		defer close(out.done)
		defer stream.Close()
		if err := out.carry(stream); errors.Is(err, os.ErrDeadlineExceeded) {
			_ = out.pipe.SetReadDeadline(time.Time{})
			_, _ = io.CopyN(stream, out.pipe, out.waiting()) // Without a host there is nobody to tell.
		}
	}()
	return out, theirs, nil
}

func (o *output) carry(stream io.Writer) error {
	const pipeSize = 64 << 10
	_, err := io.CopyBuffer(stream, struct{ io.Reader }{o.pipe}, make([]byte, pipeSize))
	return err
}

// waiting is how many bytes the pipe holds.
func (o *output) waiting() (count int64) {
	if raw, err := o.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // A closed pipe holds nothing.
			n, _ := unix.IoctlGetUint32(int(fd), unix.TIOCINQ)
			count = int64(n)
		})
	}
	return count
}

// flush delivers what the pipe holds once the program is gone. It cannot wait
// for the end of the pipe, since a descriptor in transit on a socket outlives its sender.
func (o *output) flush() {
	_ = o.pipe.SetReadDeadline(time.Unix(1, 0)) // A closed pipe has ended already.
	<-o.done
}
