package helper

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// Send has the host carry out an errand with these streams. It reads stdin
// only as far as the host does, and does not wait for a Read of it to return.
func Send(request Request, errand wire.Errand, stdin io.Reader, stdout, stderr io.Writer) (result wire.Result, err error) {
	conn, err := open(request)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	_ = wire.WriteJSONChunk(conn, wire.Ask, errand) // A refusal may come without its having been read.

	wants, unreadable := make(chan struct{}, 1), make(chan error, 1)
	defer close(wants)
	go func() {
		if err := supply(conn, stdin, wants); err != nil {
			// To hang up withdraws the errand, so that no child runs on a part of its input.
			unreadable <- fmt.Errorf("reading stdin: %w", err)
			conn.Close()
		}
	}()
	for {
		chunk, err := wire.ReadChunk(conn, wire.Want, wire.Out, wire.Err, wire.Done)
		switch {
		case err != nil && len(unreadable) > 0:
			err = <-unreadable
		case errors.Is(err, io.EOF):
			err = errors.New("the box is ending")
		case err != nil:
		case chunk.Kind == wire.Want:
			wants <- struct{}{}
		case chunk.Kind == wire.Out:
			_, err = stdout.Write(chunk.Data)
		case chunk.Kind == wire.Err:
			_, err = stderr.Write(chunk.Data)
		default:
			if err = json.Unmarshal(chunk.Data, &result); err == nil {
				return result, nil
			}
		}
		if err != nil {
			return result, failed(request, err)
		}
	}
}

// supply answers each want with some of stdin.
func supply(conn net.Conn, stdin io.Reader, wants <-chan struct{}) error {
	buffer := make([]byte, wire.MaxData)
	for range wants {
		n, err := io.ReadAtLeast(stdin, buffer, 1)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		_ = wire.WriteChunk(conn, wire.Chunk{Kind: wire.Input, Data: buffer[:n]}) // The reader of conn sees the same, after any result.
	}
	return nil
}
