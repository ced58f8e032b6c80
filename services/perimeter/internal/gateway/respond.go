package gateway

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
)

// respond passes a response to the box as it comes. answered says whether any of it went.
func (x *exchange) respond(ctx context.Context, response *http.Response, o *outcome) (answered bool, err error) {
	if response.StatusCode == http.StatusSwitchingProtocols {
		return x.upgrade(ctx, response, o)
	}
	header, body := withoutHops(response.Header), io.Reader(response.Body)
	bodiless := x.r.Method == http.MethodHead || response.StatusCode == http.StatusNotModified || response.ContentLength == 0
	if encoding := strings.Join(header.Values("Content-Encoding"), ","); x.reads() && !bodiless && encoding != "" && encoding != "identity" {
		plain, err := decode(encoding, body)
		if err != nil {
			return false, err
		}
		defer plain.Close()
		body = plain
		header.Del("Content-Encoding")
		header.Del("Content-Length")
	}
	conceal := false
	if x.model != nil && x.model.call != nil {
		if conceal = x.model.call.AsksForUsage(); conceal {
			header.Del("Content-Length")
		}
		o.tally = x.model.call.Tally(header.Get("Content-Type"))
		body = io.TeeReader(body, o.tally)
	}
	// The server would guess a type for a response that has none.
	x.w.Header()["Content-Type"] = nil
	x.mask.header(x.w.Header(), header, "")
	for name := range response.Trailer {
		x.w.Header().Add("Trailer", x.mask.name(name))
	}
	x.writeHeader(response.StatusCode)
	client := &flusher{to: x.w, control: http.NewResponseController(x.w), stubborn: x.model != nil}
	if response.ContentLength < 0 {
		_, _ = client.Write(nil) // A stream's header must not wait for its first event. Failure shows at the next write.
	}
	masked := x.mask.writer(client)
	stages := []io.WriteCloser{masked}
	if conceal {
		stages = []io.WriteCloser{meter.ConcealUsage(masked), masked}
	}
	_, err = pour(stages[0], body)
	for _, stage := range stages {
		if err == nil {
			err = stage.Close()
		}
	}
	x.mask.header(x.w.Header(), response.Trailer, http.TrailerPrefix)
	o.result.BytesReceived = client.count
	return true, err
}

// decode undoes a compression that the server was asked not to use.
func decode(encoding string, body io.Reader) (io.ReadCloser, error) {
	switch strings.ToLower(encoding) {
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	case "zstd":
		decoder, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	default:
		return nil, errors.New("the response is compressed in a way that the gateway cannot read")
	}
}

// flusher sends each write at once.
type flusher struct {
	to      io.Writer
	control *http.ResponseController
	// stubborn swallows the client's failure, so that the response is still read to its end.
	stubborn bool
	failure  error
	count    uint64
}

func (f *flusher) Write(p []byte) (int, error) {
	if f.failure == nil && len(p) > 0 {
		var n int
		n, f.failure = f.to.Write(p)
		f.count += uint64(n)
	}
	if f.failure == nil {
		f.failure = f.control.Flush()
	}
	if f.stubborn {
		return len(p), nil
	}
	return len(p), f.failure
}
