package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// The largest frames that each side may send. The host's holds a command line.
const (
	MaxGuestFrame = 16 << 10
	MaxHostFrame  = 16 << 20
)

// ErrViolation is wrapped by every error that means the peer broke the
// protocol, as opposed to having gone away.
var ErrViolation = errors.New("protocol violation")

// Violation describes a way in which the peer broke the protocol.
func Violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrViolation, fmt.Sprintf(format, args...))
}

// WriteFrame sends value as one frame, in one Write.
func WriteFrame(w io.Writer, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// ReadFrame decodes a frame of at most limit bytes, and reads nothing past it.
func ReadFrame(r io.Reader, limit uint32, value any) error {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > limit {
		return Violation("a frame of %d bytes, where %d are allowed", size, limit)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	if err := json.Unmarshal(body, value); err != nil {
		return Violation("a malformed frame: %v", err)
	}
	return nil
}
