// Package problem is the one shape of every error that a user can act on: a
// class that decides the exit status, a stable reason, the cause and the fix.
package problem

import (
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/internal/printable"
)

// Code is the class of a problem. It decides the CLI's exit status.
type Code string

// The classes, with the exit status of each.
const (
	InvalidArgs        Code = "INVALID_ARGS"        // 2
	NotFound           Code = "NOT_FOUND"           // 3
	PreconditionFailed Code = "PRECONDITION_FAILED" // 8
	General            Code = "GENERAL_ERROR"       // 1
)

// ExitStatus is the status with which the CLI reports a problem of this class.
func (c Code) ExitStatus() int {
	switch c {
	case InvalidArgs:
		return 2
	case NotFound:
		return 3
	case PreconditionFailed:
		return 8
	default:
		return 1
	}
}

// Reason names one kind of problem in snake case, such as "mount_missing".
// Programs match on it; the wording of a message may change.
type Reason string

// Problem is an error with its cause and its fix.
type Problem struct {
	Code    Code   `json:"code"`
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

func (p *Problem) Error() string { return p.Message }

// Invalid reports bad flags, or a bad manifest, request or file.
func Invalid(reason Reason, format string, args ...any) *Problem {
	return &Problem{Code: InvalidArgs, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Missing reports that something the user named does not exist.
func Missing(reason Reason, format string, args ...any) *Problem {
	return &Problem{Code: NotFound, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Refused reports a well-formed request that Bailey will not carry out.
func Refused(reason Reason, format string, args ...any) *Problem {
	return &Problem{Code: PreconditionFailed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Failed reports that Bailey, or something it depends on, went wrong.
func Failed(reason Reason, format string, args ...any) *Problem {
	return &Problem{Code: General, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Fix returns a copy of p that tells the user what to do next.
func (p *Problem) Fix(format string, args ...any) *Problem {
	fixed := *p
	fixed.Hint = fmt.Sprintf(format, args...)
	return &fixed
}

// Clipped returns a copy of p that is small enough for the record, whatever
// input it quotes. It returns nil for nil.
func (p *Problem) Clipped() *Problem {
	if p == nil {
		return nil
	}
	const limit = 2048
	clipped := *p
	clipped.Message, clipped.Hint = printable.Clip(p.Message, limit), printable.Clip(p.Hint, limit)
	return &clipped
}

// From describes any error as a problem. A wrapped problem keeps its class,
// reason and hint, and gains the context that was wrapped around it.
func From(err error) *Problem {
	described := Problem{Code: General}
	if p, ok := errors.AsType[*Problem](err); ok {
		described = *p
	}
	described.Message = err.Error()
	return &described
}

// Is reports whether err is, or wraps, a problem with this reason.
func Is(err error, reason Reason) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Reason == reason
}
