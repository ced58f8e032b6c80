package gateway

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// upgrade carries a WebSocket until either side ends it.
func (x *exchange) upgrade(ctx context.Context, response *http.Response, o *outcome) (answered bool, err error) {
	server, switched := response.Body.(io.ReadWriteCloser)
	if !switched || !x.websocket || !strings.EqualFold(response.Header.Get("Upgrade"), "websocket") ||
		x.reads() && response.Header.Get("Sec-Websocket-Extensions") != "" {
		return false, errors.New("the server switched to a protocol that was not asked for")
	}
	conn, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return false, err
	}
	hangUp := func() {
		conn.Close()
		server.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()
	header := http.Header{}
	x.mask.header(header, response.Header, "")
	var head strings.Builder
	_ = header.Write(&head) // A Builder never fails.
	_, err = fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\n%s\r\n", &head)

	var sending sync.WaitGroup
	sending.Go(func() {
		defer hangUp()
		o.result.BytesSent, _ = pour(server, buffered) // However it ends, the other direction does too.
	})
	if len(x.mask) == 0 {
		o.result.BytesReceived, _ = pour(conn, server) // Likewise.
	} else {
		o.result.BytesReceived = x.mask.frames(conn, server)
	}
	hangUp()
	sending.Wait()
	return true, err
}

// frames covers each of a server's WebSocket frames by itself, so that none waits for the next.
func (m mask) frames(conn io.Writer, server io.Reader) (total uint64) {
	from, to := bufio.NewReader(server), bufio.NewWriter(conn)
	payload := m.writer(to)
	for {
		header, size, err := readFrameHeader(from)
		if err != nil {
			return total
		}
		_, _ = to.Write(header) // Flush reports it.
		n, err := io.CopyN(payload, from, size)
		if total += uint64(len(header)) + uint64(n); err != nil || payload.Close() != nil || to.Flush() != nil {
			return total
		}
	}
}

func readFrameHeader(from io.Reader) (header []byte, size int64, err error) {
	const masked, twoBytes, eightBytes = 0x80, 126, 127
	header = make([]byte, 2, 10)
	if _, err := io.ReadFull(from, header); err != nil {
		return nil, 0, err
	}
	switch size = int64(header[1]); {
	case size&masked != 0:
		return nil, 0, errors.New("a server's frame is never masked")
	case size == twoBytes:
		header = header[:4]
		_, err = io.ReadFull(from, header[2:])
		size = int64(binary.BigEndian.Uint16(header[2:]))
	case size == eightBytes:
		header = header[:10]
		_, err = io.ReadFull(from, header[2:])
		size = int64(binary.BigEndian.Uint64(header[2:]) &^ (1 << 63))
	}
	return header, size, err
}
