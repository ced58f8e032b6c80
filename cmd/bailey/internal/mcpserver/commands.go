package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// A command's time-out, in seconds.
const defaultTimeout, maxTimeout = 120, 24 * 60 * 60

type input struct {
	Stdin    string   `json:"stdin,omitempty" jsonschema:"Its standard input; empty by default"`
	Encoding encoding `json:"stdin_encoding,omitempty" jsonschema:"How stdin is written; utf-8 by default"`
}

type command struct {
	Command string   `json:"command,omitempty" jsonschema:"A line for sh -c. Give this or argv"`
	Argv    []string `json:"argv,omitempty" jsonschema:"A program and its arguments, with no shell"`
	Dir     string   `json:"dir,omitempty" jsonschema:"The directory in the box to start in; the workspace by default"`
	Timeout int64    `json:"timeout_secs,omitempty" jsonschema:"Seconds until it is killed"`
	input
}

type ran struct {
	ExitCode      *int     `json:"exit_code,omitempty" jsonschema:"The status, or 128 plus the signal. Absent if the call was refused or cut short"`
	Stdout        string   `json:"stdout"`
	Stderr        string   `json:"stderr"`
	StdoutOmitted int64    `json:"stdout_omitted,omitzero" jsonschema:"Bytes cut from the middle of stdout"`
	StderrOmitted int64    `json:"stderr_omitted,omitzero" jsonschema:"Bytes cut from the middle of stderr"`
	Replaced      bool     `json:"invalid_utf8,omitzero" jsonschema:"Bytes that are not UTF-8 were replaced by U+FFFD"`
	Denials       []denial `json:"denials,omitempty" jsonschema:"What any process of the box was refused during the call"`
	Tool          *toolRun `json:"tool,omitempty" jsonschema:"The box of its own in which a manifest's tool ran"`
	verdict
}

type toolRun struct {
	RunID            event.RunID   `json:"run_id"`
	Outcome          event.Outcome `json:"outcome"`
	Rung             string        `json:"rung"`
	SecurityBoundary bool          `json:"security_boundary"`
}

func (s *server) runCommand(ctx context.Context, c command) (*ran, error) {
	switch {
	case (c.Command == "") == (len(c.Argv) == 0):
		return nil, badArguments("a call needs exactly one of command and argv")
	case c.Timeout < 0 || c.Timeout > maxTimeout:
		return nil, badArguments("timeout_secs is %d, and must be from 1 to %d", c.Timeout, maxTimeout)
	case c.Command != "":
		c.Argv = []string{"sh", "-c", c.Command}
	}
	out, err := c.feed(func(stdio client.Stdio) (client.Exit, error) {
		timeout := time.Duration(cmp.Or(c.Timeout, defaultTimeout)) * time.Second
		return s.Run.Exec(ctx, client.Exec{Exec: visit.Exec{Argv: c.Argv, Dir: c.Dir}, Stdio: stdio, Timeout: timeout})
	})
	if err == nil && *out.ExitCode != 0 {
		out.Error = blame(out.Denials, s.manifest.Grant, out.Stderr+"\n"+out.Stdout)
	}
	return out, err
}

func (s *server) callTool(name manifest.ToolName) func(context.Context, input) (*ran, error) {
	return func(ctx context.Context, in input) (*ran, error) {
		return in.feed(func(stdio client.Stdio) (client.Exit, error) { return s.Run.CallTool(ctx, name, stdio) })
	}
}

// feed gives a call its input, and gathers its output even if it is cut short.
func (in input) feed(call func(client.Stdio) (client.Exit, error)) (*ran, error) {
	data, err := in.Encoding.decode(in.Stdin)
	if err != nil {
		return nil, err
	}
	var stdout, stderr excerpt
	stdio := client.Stdio{Stdout: &stdout, Stderr: &stderr}
	if len(data) > 0 {
		stdio.Stdin = bytes.NewReader(data)
	}
	exit, err := call(stdio)
	out := &ran{Denials: denialsOf(exit.Denials)}
	var badOut, badErr bool
	out.Stdout, out.StdoutOmitted, badOut = stdout.text()
	out.Stderr, out.StderrOmitted, badErr = stderr.text()
	out.Replaced = badOut || badErr
	if t := exit.Tool; t != nil {
		out.Tool = &toolRun{t.RunID, t.Outcome, string(t.Rung), t.SecurityBoundary}
	}
	if err != nil {
		return out, err
	}
	if out.ExitCode = &exit.Code; exit.Problem != nil {
		return out, exit.Problem
	}
	return out, nil
}
