package event

import (
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

const traceAttribute = "traceparent"

// Trace is a W3C traceparent of version 00. The zero value is none.
type Trace string

var validTrace = lazy.Regexp(`^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// ParseTrace gives none for text that is no traceparent, as the standard asks.
func ParseTrace(text string) Trace {
	if !validTrace().MatchString(text) || strings.Trim(text[3:35], "0") == "" || strings.Trim(text[36:52], "0") == "" {
		return ""
	}
	return Trace(text)
}

// TraceOf starts the trace of a request that came with none.
func TraceOf(request digest.Digest) Trace {
	digits := request.String()
	return Trace("00-" + digits[:32] + "-" + digits[32:48] + "-00")
}

// span is the same trace and flags, for the event with this id.
func (t Trace) span(id string) Trace { return t[:36] + Trace(id) + t[52:] }
