package wire

import "github.com/bailey-runtime/bailey/schemas/problem"

// The limits of a call, in bytes.
const (
	MaxCommand   = 128
	MaxKey       = 128
	MaxArguments = 64 << 10
	MaxOutput    = 1 << 20
	// MaxCallFrame holds the largest Call.
	MaxCallFrame = 96 << 10
)

// MaxLanes is how many calls of one box the host serves at once.
const MaxLanes = 8

// Call asks the host to run a command.
type Call struct {
	Command   Raw    `json:"command"`
	Key       Raw    `json:"key,omitzero"`
	Arguments []byte `json:"arguments"`
}

// Check refuses a call that is over a limit.
func (c Call) Check() error {
	over := func(what string, limit int, fix string) error {
		return problem.Invalid("call_too_large", "a call's %s may have %d bytes at most", what, limit).Fix("%s", fix)
	}
	switch {
	case len(c.Command) > MaxCommand:
		return over("command", MaxCommand, "Give the command's name first, and its arguments after that.")
	case len(c.Key) > MaxKey:
		return over("key", MaxKey, "Use a hash of the key.")
	case len(c.Arguments) > MaxArguments:
		return over("arguments", MaxArguments, "Send less in one call.")
	default:
		return nil
	}
}

// Answer is how a call ended. With a Problem, no other field is set.
type Answer struct {
	Status   uint8            `json:"status,omitzero"`
	Output   []byte           `json:"output,omitzero"`
	Repeated bool             `json:"repeated,omitzero"`
	Problem  *problem.Problem `json:"problem,omitzero"`
}
