package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// stdin is nil if there can be no input.
func stdin() io.Reader {
	info, err := os.Stdin.Stat()
	null, nullErr := os.Stat(os.DevNull)
	if err != nil || nullErr == nil && os.SameFile(info, null) {
		return nil
	}
	// A background job that reads its terminal would be stopped; this way it gets an error.
	signal.Ignore(syscall.SIGTTIN)
	return patientStdin{terminal: isTerminal(os.Stdin)}
}

// patientStdin waits while the job is in the background, and takes a terminal
// that has hung up, or an input that nohup made unreadable, for one that has ended.
type patientStdin struct{ terminal bool }

func (in patientStdin) Read(p []byte) (int, error) {
	for {
		n, err := os.Stdin.Read(p)
		denied := in.terminal && errors.Is(err, syscall.EIO)
		switch {
		case denied && isTerminal(os.Stdin):
			time.Sleep(200 * time.Millisecond)
		case denied, errors.Is(err, syscall.EBADF):
			return n, io.EOF
		default:
			return n, err
		}
	}
}
