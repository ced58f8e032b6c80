// Package meter prices calls to language models. Before a call it gives the
// most that the call can cost, lowering the request's limits to fit the money
// that is left. Afterwards it reads the cost from the response. It does no I/O.
package meter

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// Format is a provider's API. The zero value is none.
type Format uint8

// The formats that are metered.
const (
	AnthropicMessages Format = iota + 1
	OpenAIChat
	OpenAIResponses
)

// The reasons for which a call is refused.
const (
	ReasonBadRequest problem.Reason = "bad_model_request"
	ReasonNoPrice    problem.Reason = "no_price"
	ReasonUnbounded  problem.Reason = "cost_unbounded"
)

// Providers lists the hosts that are always metered.
func Providers() []egress.Entry { return secrets.ProviderHosts() }

// FormatOf tells a model call by the end of its path, read as the least
// careful server would read it. Anthropic's needs "v1" before "messages",
// which ends the paths of many other APIs.
func FormatOf(method route.Method, path string) (Format, bool) {
	if !strings.EqualFold(string(method), http.MethodPost) {
		return 0, false
	}
	// A "?" or "#" that appears on decoding ends the path for some servers and not for others.
	for range maxDecodings {
		for _, form := range []string{path, query().ReplaceAllString(path, "")} {
			switch end := lenient(form); {
			case strings.HasSuffix(end, "/v1/messages"):
				return AnthropicMessages, true
			case strings.HasSuffix(end, "/chat/completions"):
				return OpenAIChat, true
			case strings.HasSuffix(end, "/responses"):
				return OpenAIResponses, true
			}
		}
		if !strings.Contains(path, "%") {
			break
		}
		path = escape().ReplaceAllStringFunc(path, func(text string) string {
			decoded, _ := url.PathUnescape(text) // The pattern admits only good escapes.
			return decoded
		})
	}
	return 0, false
}

const maxDecodings = 6

var (
	escape = lazy.Regexp(`%[0-9a-fA-F]{2}`)
	query  = lazy.Regexp(`(?s)[?#].*`)
)

func lenient(path string) string {
	kept := []string{""}
	for segment := range strings.FieldsFuncSeq(strings.ToLower(path), func(r rune) bool { return r == '/' || r == '\\' }) {
		segment, _, _ = strings.Cut(segment, ";")
		switch segment = strings.TrimSpace(segment); segment {
		case "", ".":
		case "..":
			kept = kept[:max(1, len(kept)-1)]
		default:
			kept = append(kept, segment)
		}
	}
	return strings.Join(kept, "/")
}

// ErrorBody words a refusal as the provider would. With no format, it has the
// fields of both providers.
func ErrorBody(f Format, status int, why *problem.Problem) []byte {
	type detail struct {
		Type    string          `json:"type"`
		Message string          `json:"message"`
		Param   json.RawMessage `json:"param,omitempty"`
		Code    problem.Reason  `json:"code,omitempty"`
	}
	body := struct {
		Type  string `json:"type,omitempty"`
		Error detail `json:"error"`
	}{Type: "error"}
	why = why.Clipped()
	body.Error = detail{Type: errorType(status), Message: "bailey: " + why.Message}
	if why.Hint != "" {
		body.Error.Message += "; " + why.Hint
	}
	if f != AnthropicMessages {
		body.Error.Param, body.Error.Code = json.RawMessage("null"), why.Reason
	}
	if f == OpenAIChat || f == OpenAIResponses {
		body.Type = ""
		if status == http.StatusPaymentRequired {
			body.Error.Type = "insufficient_quota"
		}
	}
	text, _ := json.Marshal(body) // It holds only strings.
	return text
}

func errorType(status int) string {
	switch {
	case status == http.StatusUnauthorized:
		return "authentication_error"
	case status == http.StatusPaymentRequired:
		return "billing_error"
	case status == http.StatusForbidden:
		return "permission_error"
	case status == http.StatusNotFound:
		return "not_found_error"
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case status >= http.StatusInternalServerError:
		return "api_error"
	default:
		return "invalid_request_error"
	}
}
