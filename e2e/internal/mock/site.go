// Package mock is the outside world of the end-to-end tests: web sites, a name
// server and a model provider. It shares no code and no prices with Bailey, so
// that its tally is a second opinion. It listens on well-known ports, and so
// belongs in a network namespace of the test's own.
package mock

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"
)

// Authority is a throwaway CA.
type Authority struct {
	// PEM is its certificate.
	PEM  []byte
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewAuthority makes a CA whose certificates pass strict checks.
func NewAuthority(t testing.TB) *Authority {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := certificate("The mocks' CA")
	template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return &Authority{PEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), cert: cert, key: key}
}

func certificate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
}

// issue certifies whatever name the client asks for.
func (a *Authority) issue(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	template := certificate("A mock")
	template.DNSNames, template.KeyUsage = []string{hello.ServerName}, x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, a.key.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.key}, err
}

// Site serves HTTP on port 80, and HTTP/1.1 and 2 over TLS on ports 443 and 8443, and remembers its visitors.
type Site struct {
	Addr netip.Addr

	mu          sync.Mutex
	connections int
	requests    []Request
}

// Request is what a site remembers of one.
type Request struct {
	Proto, Method, Host string
	// Target is the path and the query, as they were sent.
	Target string
	Header http.Header
}

// Serve starts a site, which lasts as long as the test.
func (a *Authority) Serve(t testing.TB, addr netip.Addr, handler http.Handler) *Site {
	s := &Site{Addr: addr}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			s.requests = append(s.requests, Request{r.Proto, r.Method, r.Host, r.RequestURI, r.Header.Clone()})
			s.mu.Unlock()
			handler.ServeHTTP(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if state == http.StateNew {
				s.connections++
			}
		},
		ErrorLog: log.New(io.Discard, "", 0),
	}
	t.Cleanup(func() { server.Close() })
	for _, port := range []uint16{80, 443, 8443} {
		listener, err := net.Listen("tcp", netip.AddrPortFrom(addr, port).String())
		must(t, err)
		if port != 80 {
			listener = tls.NewListener(listener, &tls.Config{GetCertificate: a.issue, NextProtos: []string{"h2", "http/1.1"}})
		}
		go server.Serve(listener) //nolint:errcheck // it returns when the test closes it
	}
	return s
}

// Connections counts those that it has accepted, whatever came of them.
func (s *Site) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections
}

// Requests are in order of arrival.
func (s *Site) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}
