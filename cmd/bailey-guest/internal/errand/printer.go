package errand

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// envelope has the shape of the bailey command's.
type envelope struct {
	OK      bool           `json:"ok"`
	Command helper.Request `json:"command"`
	Data    *wire.Report   `json:"data,omitempty"`
	Error   *failure       `json:"error,omitempty"`
}

type failure struct {
	problem.Problem
	// RunID is set if the child has a record of its own.
	RunID    string               `json:"run_id,omitempty"`
	Findings []lexicon.Finding    `json:"findings,omitempty"`
	Fix      *lexicon.GrantChange `json:"fix,omitempty"`
}

// printer says how an errand ended. As a writer, it is the child's stderr.
type printer struct {
	command helper.Request
	stderr  io.Writer
	// resultFile may be nil.
	resultFile io.Writer
	lexFile    string
	// midLine says that the child's stderr does not end in a newline.
	midLine bool
}

func (p *printer) Write(data []byte) (int, error) {
	if len(data) > 0 {
		p.midLine = data[len(data)-1] != '\n'
	}
	return p.stderr.Write(data)
}

// conclude returns the exit status. A child's label is the last line, so that the child cannot forge that.
func (p *printer) conclude(result wire.Result, err error) (status int) {
	if p.midLine {
		fmt.Fprintln(p.stderr)
	}
	report, told := result.Report, envelope{Command: p.command}
	switch {
	case err != nil:
		told.Error = &failure{Problem: *problem.From(err)}
		if found, ok := errors.AsType[*lexicon.Error](err); ok {
			told.Error.Findings = found.Findings
		}
	case report == nil:
		told.Error = p.failure(cmp.Or(result.Problem, problem.Failed("request_failed", "the host gave no result")), result.Findings)
	case report.Problem != nil && (report.Rung == "" || len(report.Findings) > 0):
		// As for `bailey run`, a run that never had a box is an error, and any other a result.
		told.Error = p.failure(report.Problem, report.Findings)
		told.Error.RunID = report.Run
	default:
		told.OK, told.Data = true, report
		p.explain(report.Problem)
	}
	if failed := told.Error; failed != nil {
		failed.Fix = lexicon.Report{Findings: failed.Findings}.Change()
		fmt.Fprint(p.stderr, lexicon.Text(failed.Findings))
		p.explain(&failed.Problem)
		status = failed.Code.ExitStatus()
	}
	unwritten := p.emit(told)
	if unwritten != nil {
		p.say("--result-file could not be written: " + unwritten.Error())
	}
	if report != nil {
		p.say(label(*report))
		status = int(report.Status)
	}
	if unwritten != nil {
		return max(status, 1)
	}
	return status
}

// failure names files as the caller would. The record names them from the main file's directory.
func (p *printer) failure(why *problem.Problem, findings []lexicon.Finding) *failure {
	failed := &failure{Problem: *why, Findings: lexicon.Within(filepath.Dir(p.lexFile), findings)}
	for i, finding := range findings {
		if rest, sumsUp := strings.CutPrefix(why.Message, fmt.Sprintf("%s: ", finding.Place)); sumsUp {
			failed.Message = fmt.Sprintf("%s: %s", failed.Findings[i].Place, rest)
		}
	}
	return failed
}

func (p *printer) say(text string) { fmt.Fprintln(p.stderr, "bailey-guest:", printable.Line(text)) }

func (p *printer) explain(why *problem.Problem) {
	if why == nil {
		return
	}
	if p.say(why.Message); why.Hint != "" {
		fmt.Fprintln(p.stderr, printable.Block(why.Hint))
	}
}

func (p *printer) emit(told envelope) error {
	if p.resultFile == nil {
		return nil
	}
	encoder := json.NewEncoder(p.resultFile)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(told)
}

// label says where the output before it came from.
func label(report wire.Report) string {
	text := fmt.Sprintf("run %s: %s", report.Run, report.Outcome)
	if report.Tool != "" {
		tool := report.Tool
		if !report.Digest.IsZero() {
			tool += " (" + report.Digest.String() + ")"
		}
		text = "tool " + tool + ", " + text
	}
	if report.Rung != "" {
		if text += " on " + report.Rung; !report.SecurityBoundary {
			text += ", with no security boundary"
		}
	}
	return text
}
