package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const maxExtraCAs = 1 << 20

// Upstream is how the operator's host reaches the outside. The zero value
// dials directly, and trusts the system's certificate authorities.
type Upstream struct {
	// ExtraCAs holds nothing but PEM certificates, since boxes are shown it.
	ExtraCAs []byte
	roots    *x509.CertPool
	// resolver is nil for the system's.
	resolver *net.Resolver
	proxy    func(*url.URL) (*url.URL, error)
}

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// NewUpstream takes the proxies in their usual variables' form, and the path
// of a file of further certificate authorities, if there is one.
func NewUpstream(proxies httpproxy.Config, extraCAs string) (u Upstream, err error) {
	proxies.CGI = false
	for _, text := range []string{proxies.HTTPSProxy, proxies.HTTPProxy} {
		if text == "" {
			continue
		}
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		// The library would ignore a malformed one, and so dial directly. The text may hold a password.
		if at, err := url.Parse(text); err != nil || at.Hostname() == "" || proxyPorts[at.Scheme] == "" {
			return u, problem.Refused("bad_proxy", "the perimeter's HTTPS_PROXY or HTTP_PROXY is not a proxy's URL").
				Fix("write http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT, or unset it; then run `bailey down`")
		}
		u.proxy = proxies.ProxyFunc()
	}
	if extraCAs == "" {
		return u, nil
	}
	if err := u.trust(extraCAs); err != nil {
		return u, problem.Refused("bad_extra_cas", "the certificate authorities in %s cannot be used: %v", extraCAs, err).
			Fix("set BAILEY_EXTRA_CAS to a file of PEM certificates of at most 1 MiB, or unset it; then run `bailey down`")
	}
	return u, nil
}

func (u *Upstream) trust(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxExtraCAs+1))
	if err != nil {
		return err
	}
	if len(text) > maxExtraCAs {
		return fmt.Errorf("it is over %d bytes", maxExtraCAs)
	}
	if u.roots, err = x509.SystemCertPool(); err != nil {
		u.roots = x509.NewCertPool()
	}
	text = []byte(strings.TrimPrefix(string(text), "\ufeff"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return err
		}
		u.roots.AddCert(cert)
		u.ExtraCAs = append(u.ExtraCAs, encodeCertificate(cert.Raw)...)
	}
	if u.ExtraCAs == nil {
		return fmt.Errorf("none of its %d bytes is a certificate", len(text))
	}
	return nil
}

// tunnel asks a proxy for a connection.
func (u Upstream) tunnel(ctx context.Context, via *url.URL, to egress.Destination) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), proxyPorts[via.Scheme])))
	if err != nil {
		return nil, fmt.Errorf("reaching the proxy: %w", err)
	}
	raw := conn
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	switch via.Scheme {
	case "https":
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname(), RootCAs: u.roots})
		fallthrough
	case "http":
		err = askToConnect(conn, via.User, to)
	default:
		var socks proxy.Dialer
		if socks, err = proxy.FromURL(via, dialled{conn}); err == nil {
			_, err = socks.Dial("tcp", to.String())
		}
	}
	if !keep() || err != nil {
		raw.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return conn, nil
}

type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func askToConnect(conn net.Conn, user *url.Userinfo, to egress.Destination) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if password, _ := user.Password(); user != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// A byte at a time, to leave on the connection whatever the server says first.
	response, err := http.ReadResponse(bufio.NewReader(byteWise{io.LimitReader(conn, maxHeader)}), request) //nolint:bodyclose // The body is the tunnel.
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered %d", response.StatusCode)
	}
	return err
}

type byteWise struct{ io.Reader }

func (r byteWise) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
