package e2e

import (
	"context"
	"encoding/json"
	"os"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpPeer is the official Go client, connected to a `bailey mcp`.
type mcpPeer struct {
	*mcp.ClientSession
	w      *world
	server *process
	// stdin is the server's.
	stdin *os.File
	tools map[string]*mcp.Tool
}

// mcpArgs are a call's arguments.
type mcpArgs = map[string]any

// mcpResult has the fields of every tool's result.
type mcpResult struct {
	IsError bool
	Error   struct {
		problem
		Inferred bool
	}
	Notice string

	ExitCode       *int `json:"exit_code"`
	Stdout, Stderr string
	StdoutOmitted  int  `json:"stdout_omitted"`
	InvalidUTF8    bool `json:"invalid_utf8"`
	Denials        []struct{ Host, Reason string }
	Tool           struct{ Rung string }

	Content, Encoding string
	Next              int `json:"next_offset"`
	Entries           []struct{ Name, Kind, Mode string }
	Total             int

	OK       bool
	Effects  []string
	Findings []struct{ Rule, File, Message string }

	Diff              string
	RunID             string `json:"run_id"`
	Outcome           string
	Commands, Dollars struct{ Used, Limit, Remaining float64 }
}

func (w *world) mcp(flags ...string) *mcpPeer {
	w.t.Helper()
	return w.mcpServer("bailey", append([]string{"mcp"}, flags...)...)
}

func (w *world) mcpServer(program string, args ...string) *mcpPeer {
	w.t.Helper()
	itsIn, in, err := os.Pipe()
	must(w.t, err)
	out, itsOut, err := os.Pipe()
	must(w.t, err)
	cmd := w.command(program, args...)
	cmd.Stdin, cmd.Stdout = itsIn, itsOut
	p := &mcpPeer{w: w, server: w.spawn(cmd), stdin: in, tools: map[string]*mcp.Tool{}}
	itsIn.Close()
	itsOut.Close()
	w.t.Cleanup(p.server.kill)
	p.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(w.t.Context(), &mcp.IOTransport{Reader: out, Writer: in}, nil)
	if err != nil {
		w.t.Fatalf("%v: %s", err, p.server.stderr.String())
	}
	for tool, err := range p.Tools(w.t.Context(), nil) {
		must(w.t, err)
		p.tools[tool.Name] = tool
	}
	return p
}

// begin makes a call. What it returns waits for the result, and holds that to the tool's schema, refusal or not.
func (p *mcpPeer) begin(ctx context.Context, name string, args mcpArgs) func() mcpResult {
	var got *mcp.CallToolResult
	done := make(chan error, 1)
	go func() {
		var err error
		got, err = p.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: args})
		done <- err
	}()
	return func() mcpResult {
		t := p.w.t
		t.Helper()
		must(t, <-done)
		text, err := json.Marshal(p.tools[name].OutputSchema)
		must(t, err)
		schema, err := parse[*jsonschema.Schema](t, string(text)).Resolve(nil)
		must(t, err)
		text, err = json.Marshal(got.StructuredContent)
		must(t, err)
		structured := parse[any](t, string(text))
		must(t, schema.Validate(structured))
		if shown := got.Content[0].(*mcp.TextContent).Text; !reflect.DeepEqual(parse[any](t, shown), structured) {
			t.Errorf("the text %.500s is not the structure %.500s", shown, text)
		}
		r := parse[mcpResult](t, string(text))
		r.IsError = got.IsError
		return r
	}
}

func (p *mcpPeer) does(name string, args mcpArgs) mcpResult {
	p.w.t.Helper()
	r := p.begin(p.w.t.Context(), name, args)()
	if r.IsError {
		p.w.t.Fatalf("%s %.200v: %+v", name, args, r)
	}
	return r
}

func (p *mcpPeer) sh(line string) mcpResult {
	p.w.t.Helper()
	return p.does("run_command", mcpArgs{"command": line})
}

func (p *mcpPeer) refuses(reason, name string, args mcpArgs) mcpResult {
	p.w.t.Helper()
	r := p.begin(p.w.t.Context(), name, args)()
	if why := r.Error; !r.IsError || why.Reason != reason || why.Code == "" || why.Message == "" || why.Hint == "" || strings.HasPrefix(why.Hint, "add --") {
		p.w.t.Fatalf("want %s, with a hint for a model, from %s %.200v: %+v", reason, name, args, r)
	}
	return r
}

// sleeping starts a command that lasts, and returns once it runs. The marker is in no command line but that one's.
func (p *mcpPeer) sleeping(ctx context.Context) (mark string, result func() mcpResult) {
	mark = marker()
	result = p.begin(ctx, "run_command", mcpArgs{"command": "read n; exec sleep $n", "stdin": mark + "\n"})
	eventually(p.w.t, "the command runs", func() bool { return processesWith(mark) != nil })
	return mark, result
}

// leave closes the connection as a client should, and waits for the server.
func (p *mcpPeer) leave() result {
	p.stdin.Close()
	return p.server.wait()
}
