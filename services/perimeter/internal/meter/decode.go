package meter

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// MaxRequestSize is the largest body that Open reads, before and after decompression.
const MaxRequestSize = 32 << 20

// decode returns the one JSON object that a body holds.
func decode(header http.Header, body []byte) (object, *problem.Problem) {
	for _, contentType := range header.Values("Content-Type") {
		// Read as a form or in another charset, the same bytes could say something else.
		media, parameters, _ := mime.ParseMediaType(contentType)
		charset := strings.ToLower(parameters["charset"])
		if strings.HasPrefix(media, "multipart/") || (charset != "" && charset != "utf-8" && charset != "utf8") {
			return object{}, badRequest("its content type is %.60q", contentType)
		}
	}
	encoding := strings.ToLower(strings.TrimSpace(strings.Join(header.Values("Content-Encoding"), ",")))
	if encoding != "" && encoding != "identity" && len(body) <= MaxRequestSize {
		var fault *problem.Problem
		if body, fault = decompress(encoding, body); fault != nil {
			return object{}, fault
		}
	}
	if len(body) > MaxRequestSize {
		return object{}, badRequest("it is larger than %d MiB", MaxRequestSize>>20).Fix("send less in one request")
	}
	start := len(body) - len(bytes.TrimLeft(body, " \t\r\n"))
	if !utf8.Valid(body) || !json.Valid(body) || body[start] != '{' {
		return object{}, badRequest("its body is not one JSON object in UTF-8")
	}
	return value{&document{text: body}, "body", start, len(bytes.TrimRight(body, " \t\r\n"))}.object(), nil
}

func decompress(encoding string, body []byte) ([]byte, *problem.Problem) {
	var plain io.Reader
	var err error
	switch encoding {
	case "gzip":
		plain, err = gzip.NewReader(bytes.NewReader(body))
	case "zstd":
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(bytes.NewReader(body), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxRequestSize))
		if err == nil {
			defer decoder.Close()
		}
		plain = decoder
	default:
		return nil, badRequest("its content encoding is %.40q", encoding).Fix("send it plain, or in gzip or zstd")
	}
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(plain, MaxRequestSize+1))
	}
	if err != nil {
		return nil, badRequest("its %s cannot be read: %v", encoding, err)
	}
	return body, nil
}
