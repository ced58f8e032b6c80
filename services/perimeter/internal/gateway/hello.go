package gateway

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// maxHello bounds the records that carry a TLS hello.
const maxHello = 64 << 10

var errBadHello = errors.New("no readable TLS hello")

// peekTLS reports whether conn begins with a TLS record of any type, since a
// server may skip others on its way to the hello. replay reads conn from its start.
func peekTLS(conn io.Reader) (isTLS bool, replay io.Reader, err error) {
	const firstType, lastType, majorVersion = 20, 24, 3
	var start [2]byte
	n, err := io.ReadFull(conn, start[:1])
	if n == 1 && start[0] >= firstType && start[0] <= lastType {
		n, err = io.ReadFull(conn, start[1:])
		n, isTLS = n+1, start[1] == majorVersion
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return isTLS, io.MultiReader(bytes.NewReader(start[:n]), conn), err
}

// peekHello returns the name in conn's TLS hello, or none if it is not TLS or names none.
func peekHello(conn net.Conn) (serverName string, replay io.Reader, err error) {
	isTLS, replay, err := peekTLS(conn)
	if !isTLS {
		return "", replay, err
	}
	var read bytes.Buffer
	err = errBadHello
	_ = tls.Server(muted{replayed{conn, io.TeeReader(io.LimitReader(replay, maxHello), &read)}}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			serverName, err = hello.ServerName, nil
			return nil, errors.ErrUnsupported
		},
	}).Handshake() // It always fails: only its parser is wanted.
	return serverName, io.MultiReader(&read, replay), err
}

// replayed is a connection whose first bytes have been looked at.
type replayed struct {
	net.Conn
	from io.Reader
}

func (c replayed) Read(p []byte) (int, error) { return c.from.Read(p) }

type muted struct{ net.Conn }

func (muted) Write(p []byte) (int, error) { return len(p), nil }
