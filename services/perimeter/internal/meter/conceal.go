package meter

import (
	"bytes"
	"encoding/json"
	"io"
)

// maxUsageChunk is the largest event that is held back to be looked at.
const maxUsageChunk = 16 << 10

// AsksForUsage reports whether the plans ask for a chunk that the client did not.
func (c *Call) AsksForUsage() bool { return len(c.reporting) > 0 }

// ConcealUsage passes a Chat stream on without its usage chunk, whose empty
// choices break a client that does not expect it. Close passes on what is left.
func ConcealUsage(to io.Writer) io.WriteCloser { return &concealer{to: to} }

type concealer struct {
	to    io.Writer
	event []byte
	// blank says that the line so far is empty, and long that this event is passing as it comes.
	blank, long bool
}

func (c *concealer) Write(p []byte) (int, error) {
	var out []byte
	for line := range bytes.Lines(p) {
		c.event = append(c.event, line...)
		whole, empty := line[len(line)-1] == '\n', c.blank && len(bytes.TrimRight(line, "\r\n")) == 0
		c.blank = whole || empty
		switch ended := whole && empty; {
		case ended && !c.long && onlyUsage(c.event):
			c.event = c.event[:0]
		case ended, c.long, len(c.event) > maxUsageChunk:
			out, c.event, c.long = append(out, c.event...), c.event[:0], !ended
		}
	}
	if len(out) == 0 {
		return len(p), nil
	}
	_, err := c.to.Write(out)
	return len(p), err
}

func (c *concealer) Close() (err error) {
	if len(c.event) > 0 {
		_, err = c.to.Write(c.event)
	}
	return err
}

func onlyUsage(event []byte) bool {
	var chunk struct {
		Choices []struct{}
		Usage   *struct{}
	}
	data, isData := bytes.CutPrefix(bytes.TrimSpace(event), []byte("data:"))
	return isData && json.Unmarshal(data, &chunk) == nil && len(chunk.Choices) == 0 && chunk.Usage != nil
}
