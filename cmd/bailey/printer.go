package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/console"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// envelope is all that stdout holds in JSON mode.
type envelope struct {
	OK      bool            `json:"ok"`
	Command string          `json:"command"`
	Data    json.RawMessage `json:"data,omitempty"`
	Error   *failure        `json:"error,omitempty"`
}

type failure struct {
	problem.Problem
	// RunID is set if the failure has a run, and so a record.
	RunID event.RunID `json:"run_id,omitzero"`
	// Findings are what is wrong in a Lex program, and Fix the change to the grant that they ask for together.
	Findings []lexicon.Finding    `json:"findings,omitempty"`
	Fix      *lexicon.GrantChange `json:"fix,omitempty"`
}

// printer says a command's result, as text or as one envelope.
type printer struct {
	json    bool
	command string
	// resultFile also gets the envelope, in either mode.
	resultFile string
	runID      event.RunID
	// partial is the data that goes with an error.
	partial json.RawMessage
	// console is nil without --tty.
	console *console.Console
}

// newPrinter looks for two flags itself, so that even a command line that
// cannot be parsed is answered in JSON, and leaves no earlier run's result.
func newPrinter(args []string) printer {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	value := func(flag string) (found string) {
		for i, arg := range args {
			if joined, ok := strings.CutPrefix(arg, flag+"="); ok {
				found = joined
			} else if i > 0 && args[i-1] == flag {
				found = arg
			}
		}
		return found
	}
	return printer{json: value("--output") == "json", resultFile: value("--result-file")}
}

func (p *printer) name(cmd *cobra.Command) {
	p.command = strings.Join(strings.Fields(cmd.CommandPath())[1:], ".")
}

// note prints one of Bailey's own lines. Nothing in it can steer the terminal.
func (p *printer) note(format string, args ...any) {
	p.console.Say("bailey: " + printable.Line(fmt.Sprintf(format, args...)))
}

// tell prints notices, which no envelope holds, in either mode.
func (p *printer) tell(notices []string) {
	for _, notice := range notices {
		p.note("%s", notice)
	}
}

// chat is note for what the envelope also says.
func (p *printer) chat(format string, args ...any) {
	if !p.json {
		p.note(format, args...)
	}
}

// result prints data as the envelope in JSON mode, and otherwise calls text,
// whose lines are made safe for a terminal.
func result[D any](p *printer, data D, text func(w io.Writer)) error {
	raw, err := encode(data)
	if err != nil {
		return err
	}
	if !p.json && text != nil {
		var lines strings.Builder
		text(&lines)
		if _, err := io.WriteString(os.Stdout, printable.Block(lines.String())); err != nil {
			return err
		}
	}
	return p.emit(envelope{OK: true, Command: p.command, Data: raw})
}

// fail reports err, and returns the exit status for it.
func (p *printer) fail(err error) int {
	why := problem.From(err)
	failed := &failure{Problem: *why, RunID: p.runID}
	if found, ok := errors.AsType[*lexicon.Error](err); ok {
		failed.Findings, failed.Fix = found.Findings, lexicon.Report{Findings: found.Findings}.Change()
	}
	if !p.json {
		fmt.Fprint(os.Stderr, lexicon.Text(failed.Findings))
		fmt.Fprintln(os.Stderr, "bailey: error: "+printable.Line(why.Message))
		p.hint(why)
	}
	if err := p.emit(envelope{Command: p.command, Data: p.partial, Error: failed}); err != nil {
		p.note("error: %v", err)
	}
	return why.Code.ExitStatus()
}

func (p *printer) hint(why *problem.Problem) {
	if why.Hint != "" && !p.json {
		fmt.Fprintln(os.Stderr, "bailey: hint: "+strings.ReplaceAll(printable.Block(why.Hint), "\n", "\nbailey:   "))
	}
}

func (p *printer) emit(e envelope) error {
	line, err := encode(e)
	if err != nil {
		return err
	}
	if path := p.resultFile; path != "" {
		p.resultFile = ""
		if err := os.WriteFile(path, line, 0o666); err != nil {
			return fmt.Errorf("writing --result-file: %w", err)
		}
	}
	if p.json {
		out := stdout(plainText)
		_, err = out.Write(line)
		err = errors.Join(err, out.Close())
	}
	return err
}

func encode[D any](data D) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(data)
	return line.Bytes(), err
}

func plural[N int | int64 | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// size is a rounded size, for people.
func size(bytes int64) string { return printable.Size(uint64(max(bytes, 0))) }
