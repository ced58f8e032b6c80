package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxMessage bounds one line from the client, in bytes.
const maxMessage = 16 << 20

var errGone = errors.New("the client has gone")

// transport answers a bad line itself. The SDK would hang up on one, and that would end the box.
func transport(in io.Reader, out io.Writer) mcp.Transport {
	shared := &outlet{to: out}
	screened, pass := io.Pipe()
	go func() {
		screen(bufio.NewReaderSize(in, 64<<10), pass, shared)
		pass.CloseWithError(errGone)
	}()
	return &mcp.IOTransport{Reader: screened, Writer: shared, MaxLineLength: -1}
}

// outlet keeps whole messages apart.
type outlet struct {
	mu sync.Mutex
	to io.Writer
}

func (o *outlet) Write(message []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := o.to.Write(message)
	if err != nil {
		err = errors.Join(errGone, err)
	}
	return n, err
}

func (*outlet) Close() error { return nil }

// screen passes good lines on and answers the rest, until any of the three streams ends.
func screen(in *bufio.Reader, pass, answers io.Writer) {
	for {
		line, shape, size, ended := readLine(in)
		var err error
		switch line = bytes.TrimSpace(line); {
		case size > maxMessage:
			err = shape.refuse(answers, jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message has %d bytes, and the limit is %d; send less at a time", size, maxMessage))
		case len(line) == 0:
		case !utf8.Valid(line):
			err = shape.refuse(answers, jsonrpc.CodeParseError, "the message is not UTF-8; send bytes as base64")
		case !json.Valid(line):
			err = shape.refuse(answers, jsonrpc.CodeParseError, "the line is not JSON; send one message on each line")
		case !isMessage(line):
			err = shape.refuse(answers, jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC 2.0 message, or is nested too deeply")
		default:
			_, err = pass.Write(append(line, '\n'))
		}
		if ended || err != nil {
			return
		}
	}
}

func isMessage(line []byte) bool {
	_, err := jsonrpc.DecodeMessage(line)
	return err == nil
}

// readLine keeps no more of a line than maxMessage.
func readLine(in *bufio.Reader) (line []byte, shape outline, size int, ended bool) {
	for {
		part, err := in.ReadSlice('\n')
		shape.add(part)
		if size += len(part); size <= maxMessage {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, shape, size, err != nil
		}
	}
}

// outline is a JSON object with all that is nested in it emptied. It finds the
// id of a message that is too large to keep, which some clients put last.
type outline struct {
	text            []byte
	depth           int
	quoted, escaped bool
}

func (o *outline) add(part []byte) {
	const limit = 4 << 10
	for _, c := range part {
		before := o.depth
		switch {
		case o.escaped:
			o.escaped = false
		case c == '"':
			o.quoted = !o.quoted
		case o.quoted:
			o.escaped = c == '\\'
		case c == '{' || c == '[':
			o.depth++
		case c == '}' || c == ']':
			o.depth--
		}
		if min(before, o.depth) <= 1 && len(o.text) < limit {
			o.text = append(o.text, c)
		}
	}
}

// refuse answers with the message's id, or with null if none can be made out.
func (o *outline) refuse(to io.Writer, code int64, why string) error {
	answer := struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   jsonrpc.Error   `json:"error"`
	}{Version: "2.0", Error: jsonrpc.Error{Code: code, Message: why}}
	var asked struct{ ID json.RawMessage }
	if json.Unmarshal(o.text, &asked) == nil && utf8.Valid(asked.ID) {
		answer.ID = asked.ID
	}
	return json.NewEncoder(to).Encode(answer)
}
