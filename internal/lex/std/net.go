package std

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

const (
	connectTimeout = 10 * time.Second
	// requestTimeout is for all of a request that sets none, its body included.
	requestTimeout = 10 * time.Minute
	maxHeaders     = 1 << 20
	maxRedirects   = 10
)

// transport uses no proxy, since a box's gateway is transparent. Go reads the roots from SSL_CERT_FILE.
var transport = sync.OnceValue(func() *http.Transport {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout,
		MaxResponseHeaderBytes: maxHeaders, DisableCompression: true, MaxIdleConns: 16,
	}
})

type request struct {
	method, url, body string
	header            http.Header
	// timeout is requestTimeout if it is zero.
	timeout time.Duration
}

func netModule() table {
	return table{
		"get": f1(func(m machine, url value.Str) value.Value {
			return request{method: http.MethodGet, url: string(url)}.text(m)
		}).orErr().on(firstURL),
		"post": f2(func(m machine, url, body value.Str) value.Value {
			return request{method: http.MethodPost, url: string(url), body: string(body)}.text(m)
		}).orErr().on(firstURL),
	}
}

func httpClientModule() table {
	return table{
		"get": f1(func(m machine, url value.Str) value.Value {
			return request{method: http.MethodGet, url: string(url)}.response(m)
		}).orNetworkError().on(firstURL),
		"post": f3(post).orNetworkError().on(firstURL),
		"send": f1(send).orNetworkError().on(func(args []value.Value) string {
			return publicURL(strField(value.As[*value.Record](args[0]), "url"))
		}),
		"stream_lines": f3(streamLines).orErr().on(firstURL),
	}
}

func (f function) orNetworkError() function {
	f.refused = func(why error) value.Value { return httpError("NetworkError", "%v", why) }
	return f
}

func firstURL(args []value.Value) string { return publicURL(string(value.As[value.Str](args[0]))) }

// publicURL leaves out the parts that often hold secrets. It is empty if there is no telling which they are.
func publicURL(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

func post(m machine, url value.Str, body value.Bytes, contentType value.Str) value.Value {
	r := request{method: http.MethodPost, url: string(url), body: string(body)}
	if contentType != "" {
		r.header = http.Header{"Content-Type": {string(contentType)}}
	}
	return r.response(m)
}

func send(m machine, given *value.Record) value.Value {
	r := request{method: strings.ToUpper(strField(given, "method")), url: strField(given, "url"), header: asHeader(m, given.Field("headers"))}
	switch r.method {
	case http.MethodGet, http.MethodHead, http.MethodDelete:
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		if body, some := value.AsOption(given.Field("body")); some {
			r.body = string(value.As[value.Bytes](body))
		}
	default:
		return httpError("DecodeError", "unsupported method: %s", r.method)
	}
	if ms, some := value.AsOption(given.Field("timeout_ms")); some {
		if value.As[value.Int](ms) < 0 {
			return httpError("DecodeError", "timeout_ms must not be negative")
		}
		r.timeout = max(time.Duration(nanos(value.As[value.Int](ms), time.Millisecond)), 1)
	}
	return r.response(m)
}

func asHeader(m machine, v value.Value) http.Header {
	header := http.Header{}
	for name, text := range strPairs(m, v) {
		header.Add(name, text)
	}
	return header
}

// open sends the request. Its errors do not quote the URL.
func (r request) open() (response *http.Response, err error) {
	outgoing, err := http.NewRequest(r.method, r.url, strings.NewReader(r.body))
	if err == nil {
		maps.Copy(outgoing.Header, r.header)
		outgoing.Host = cmp.Or(r.header.Get("Host"), outgoing.Host)
		client := http.Client{Transport: transport(), Timeout: cmp.Or(r.timeout, requestTimeout), CheckRedirect: redirect}
		response, err = client.Do(outgoing)
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	return response, err
}

func redirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects {
		return fmt.Errorf("there are over %d redirects", maxRedirects)
	}
	// Go would tell the next server the last URL, with its query.
	if earlier[0].Header.Get("Referer") == "" {
		next.Header.Del("Referer")
	}
	return nil
}

// text is a request of std.net, to which any status but 2xx is an Err.
func (r request) text(m machine) value.Value {
	response, err := r.open()
	if err != nil {
		return failure("transport: %v", err)
	}
	defer response.Body.Close()
	body, err := readAll(response.Body, maxBody)
	switch payCopy(m, len(body)); {
	case err != nil:
		return failure("body read: %v", err)
	case response.StatusCode/100 != 2:
		return failure("status %d: %s", response.StatusCode, body)
	}
	return value.Ok(lossy(body))
}

// response is a request of std.http, to which any status is Ok.
func (r request) response(m machine) value.Value {
	response, err := r.open()
	if err != nil {
		return transportError(err)
	}
	defer response.Body.Close()
	body, err := readAll(response.Body, maxBody)
	if payCopy(m, len(body)); err != nil {
		return httpError("DecodeError", "body read: %v", err)
	}
	var headers value.Map
	for name, texts := range response.Header {
		headers = headers.Set(m, lossy(strings.ToLower(name)), lossy(texts[len(texts)-1]))
	}
	return value.Ok(value.NewRecord(value.Fields{"body": value.Bytes(body), "headers": headers, "status": value.Int(response.StatusCode)}))
}

func transportError(err error) value.Value {
	switch timeout, _ := errors.AsType[net.Error](err); {
	case timeout != nil && timeout.Timeout():
		return value.Err(&value.Variant{Name: "TimeoutError"})
	case strings.Contains(err.Error(), "tls: "):
		// Most of package tls's errors have no type that is exported.
		return httpError("TlsError", "%v", err)
	}
	return httpError("NetworkError", "%v", err)
}
