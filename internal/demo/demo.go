// Package demo holds what `bailey demo` and its agent in the box agree on.
package demo

const (
	// Command is the hidden subcommand of bailey-guest that is the agent.
	Command = "demo-agent"
	// DoneSignal is what the agent prints once it has met its goal.
	DoneSignal = "NOTES FOUND"
	// AllowedHost is the run's whole egress list, and DeniedHost is what the
	// agent tries instead. No name under .invalid can exist (RFC 6761).
	AllowedHost = "allowed.invalid"
	// DeniedHost is the one that the agent tries.
	DeniedHost = "elsewhere.invalid"
	// Consequential is the built-in command that the agent calls.
	Consequential = "fs.delete_all"
)
