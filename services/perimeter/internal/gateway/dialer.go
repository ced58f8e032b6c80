package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	dialLimit = 30 * time.Second
	// lookLimit bounds the look at a name that a proxy will resolve again.
	lookLimit = 2 * time.Second
)

// dialer makes one box's connections to the outside. It shares none with another box.
type dialer struct {
	upstream Upstream
	manifest manifest.Manifest
	// direct carries requests on connections from dial, and proxied hands plain ones to a proxy.
	direct, proxied *http.Transport
	refused         refusals
}

func newDialer(upstream Upstream, m manifest.Manifest) *dialer {
	d := &dialer{upstream: upstream, manifest: m}
	transport := func() *http.Transport {
		return &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: upstream.roots}, TLSHandshakeTimeout: dialLimit, ForceAttemptHTTP2: true,
			// Shorter than servers' usual limits, so that a request rarely meets a connection that is closing.
			IdleConnTimeout: 30 * time.Second, MaxIdleConns: 64, MaxIdleConnsPerHost: 32, MaxConnsPerHost: maxRequests,
			DisableCompression: true, MaxResponseHeaderBytes: 4 * maxHeader,
			HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute, MaxReceiveBufferPerStream: 1 << 20},
		}
	}
	d.direct, d.proxied = transport(), transport()
	d.direct.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		to, err := parseDestination(address)
		if err != nil {
			return nil, err
		}
		return d.dial(ctx, to)
	}
	d.proxied.DialContext = (&net.Dialer{Timeout: dialLimit}).DialContext
	d.proxied.Proxy = func(r *http.Request) (*url.URL, error) { return upstream.proxy(r.URL) }
	return d
}

func parseDestination(address string) (egress.Destination, error) {
	if at, err := netip.ParseAddrPort(address); err == nil {
		return egress.Destination{Addr: at.Addr(), Port: at.Port()}, nil
	}
	name, text, err := net.SplitHostPort(address)
	port, badPort := strconv.ParseUint(text, 10, 16)
	return egress.Destination{Name: name, Port: uint16(port)}, errors.Join(err, badPort)
}

func (d *dialer) close() {
	d.direct.CloseIdleConnections()
	d.proxied.CloseIdleConnections()
}

// roundTrip sends a request whose URL names to.
func (d *dialer) roundTrip(to egress.Destination, request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == "https" || d.proxyFor(to, false) == nil {
		return d.direct.RoundTrip(request)
	}
	if err := d.lookAhead(request.Context(), to); err != nil {
		if no, denied := errors.AsType[*refusal](err); denied {
			d.refused.note(to, no)
		}
		return nil, err
	}
	if request.URL.Opaque != "" {
		// A proxy needs the whole URL.
		request.URL.Opaque = "//" + request.URL.Host + request.URL.Opaque
	}
	return d.proxied.RoundTrip(request)
}

// proxyFor is nil if there is no proxy for a tunnel, or for a plain request, to this destination.
func (d *dialer) proxyFor(to egress.Destination, tunnel bool) *url.URL {
	if _, mapped := mapping(d.manifest.Hosts, to); mapped || d.upstream.proxy == nil {
		return nil
	}
	target := &url.URL{Scheme: "http", Host: to.String()}
	if tunnel {
		target.Scheme = "https"
	}
	proxy, _ := d.upstream.proxy(target) // It fails only under CGI, which NewUpstream rules out.
	return proxy
}

// dial connects to the name that was checked. The error is a *refusal if the guard forbids where that leads.
func (d *dialer) dial(ctx context.Context, to egress.Destination) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	dialer := net.Dialer{Resolver: d.upstream.resolver}
	if addr, mapped := mapping(d.manifest.Hosts, to); mapped {
		conn, err = dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(addr, to.Port).String())
	} else if proxy := d.proxyFor(to, to.Port != 80); proxy != nil {
		if err = d.lookAhead(ctx, to); err == nil {
			conn, err = d.upstream.tunnel(ctx, proxy, to)
		}
	} else {
		// The guard sees the very address that is connected to, so a second answer cannot differ from the first.
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			at, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return d.check(to, at.Addr())
		}
		conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(rooted(to), strconv.Itoa(int(to.Port))))
	}
	if no, denied := errors.AsType[*refusal](err); denied {
		d.refused.note(to, no)
		return nil, no
	}
	if err != nil {
		return nil, problem.Failed(ReasonUpstream, "cannot connect to %s: %v", to, err)
	}
	return conn, nil
}

// rooted keeps the host's search domains from making another name of a checked one.
func rooted(to egress.Destination) string {
	if strings.Contains(to.Name, ".") {
		return to.Name + "."
	}
	return to.Host()
}

func (d *dialer) check(to egress.Destination, addr netip.Addr) error {
	own, err := ownAddresses()
	if err != nil {
		return err
	}
	if no := guard(d.manifest.Egress, own, to, addr); no != nil {
		return no
	}
	return nil
}

// lookAhead guards a destination that goes through a proxy, as far as this host can resolve it.
func (d *dialer) lookAhead(ctx context.Context, to egress.Destination) error {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	addrs, _ := d.upstream.resolver.LookupNetIP(ctx, "ip", rooted(to)) // Behind a proxy, a host often resolves nothing.
	for _, addr := range addrs {
		if err := d.check(to, addr); err != nil {
			return err
		}
	}
	return nil
}
