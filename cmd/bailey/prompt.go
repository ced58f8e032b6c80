package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// prompt reads a line from the terminal without showing it. term.ReadPassword
// would cut a line at 4 KiB unseen, and leave the echo off after Ctrl-C.
func prompt(name manifest.SecretName) ([]byte, error) {
	fd := int(os.Stdin.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	defer func() {
		// The rest of a paste must not reach the shell.
		_ = unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH)
		_ = term.Restore(fd, before)
		fmt.Fprintln(os.Stderr)
	}()
	fmt.Fprintf(os.Stderr, "Value of %s (not shown): ", name)
	return typedLine(bufio.NewReader(os.Stdin))
}

// typedLine does the editing that a raw terminal leaves to its reader.
func typedLine(keys *bufio.Reader) (line []byte, err error) {
	const interrupt, end, backspace, kill, del = 0x03, 0x04, 0x08, 0x15, 0x7f
	for {
		key, err := keys.ReadByte()
		switch {
		case errors.Is(err, io.EOF), key == interrupt:
			return nil, errors.New("interrupted; nothing was stored")
		case err != nil:
			return nil, err
		case key == '\r', key == '\n', key == end:
			// What was pasted after the line end shows that the value has more lines.
			rest, _ := keys.Peek(keys.Buffered())
			return append(append(line, '\n'), rest...), nil
		case key == backspace, key == del:
			line = line[:max(len(line)-1, 0)]
		case key == kill:
			line = nil
		case len(line) <= secrets.MaxValueSize:
			line = append(line, key)
		}
	}
}
