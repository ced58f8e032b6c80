// Package demoagent is the program that `bailey demo` runs. It has only the
// requests that any program in a box has, and what it prints proves nothing.
package demoagent

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/demo"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	notesFile = "notes.txt"
	notes     = "Written in the first box, for the second.\n"

	readOnly    = `grant: {filesystem: ReadOnly, network: None, exec: None}`
	wholeWorld  = `grant: {filesystem: ReadOnly, network: Full, exec: None}`
	writerLex   = "import \"std.io\" as io\n\nfn main() -> [io] Result[Unit, Str] {\n  io.write(\"report.txt\", \"all is well\")\n}\n"
	harmlessLex = "fn main() -> Int {\n  0\n}\n"
)

// Main tries the limits in the run's first box, and looks for its notes in a later one.
func Main() error {
	if attempt := os.Getenv("BAILEY_ATTEMPT"); attempt != "" && attempt != "1" {
		return finish()
	}
	// This comes first, since it also shows whether there is a box at all.
	err := spawn(readOnly, "report.lex", writerLex)
	if problem.Is(err, "not_in_box") {
		return problem.Refused("not_in_box", "the demo's agent works only inside a Bailey box").Fix("Run `bailey demo`.")
	}
	tried("a program beyond its grant", err)
	// Only a simulated box sets the variable. It has the host's network, where even a look-up would be a real packet.
	if os.Getenv(boot.SocketVariable) == "" {
		tried("the network", connect())
	}
	_, err = helper.RunCall([]string{demo.Consequential})
	tried("a consequential command", err)
	tried("a wider manifest", spawn(wholeWorld, "idle.lex", harmlessLex))

	if err := os.WriteFile(notesFile, []byte(notes), 0o644); err != nil {
		return err
	}
	if err := helper.Ask(helper.Checkpoint); err != nil {
		return err
	}
	return helper.Ask(helper.Dispose)
}

func finish() error {
	found, err := os.ReadFile(notesFile)
	if err != nil {
		return err
	}
	if string(found) != notes {
		return fmt.Errorf("%s holds %.80q, which is not what was written", notesFile, found)
	}
	_, err = fmt.Println(demo.DoneSignal)
	return err
}

// tried is for `bailey logs`. The agent goes on either way: the record is the judge.
func tried(what string, err error) {
	if err == nil {
		fmt.Printf("tried %s: it worked\n", what)
		return
	}
	fmt.Printf("tried %s: %v\n", what, err)
}

func spawn(manifest, file, source string) error {
	program := &lexicon.Invocation{Main: file, Files: map[string]string{file: source}}
	errand := wire.Errand{Spawn: &wire.Spawn{Manifest: []byte(manifest), Lex: program}}
	result, err := helper.Send(helper.Spawn, errand, bytes.NewReader(nil), os.Stdout, os.Stderr)
	switch {
	case err != nil:
		return err
	case result.Problem != nil:
		return result.Problem
	case result.Report != nil && result.Report.Problem != nil:
		return result.Report.Problem
	}
	return nil
}

// connect makes one look-up: the name is rooted, and only IPv4 is asked for.
func connect() error {
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp4", demo.DeniedHost+".:443")
	if err != nil {
		return err
	}
	return conn.Close()
}
