package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
)

// result is a command that has ended. Its checks stop the test, and can be chained.
type result struct {
	t              testing.TB
	args           []string
	stdout, stderr string
	state          *os.ProcessState
}

func (r result) String() string {
	return fmt.Sprintf("%.300q: %v\nstdout: %.2000s\nstderr: %.2000s", r.args, r.state, r.stdout, r.stderr)
}

func (r result) exits(status int) result {
	r.t.Helper()
	if r.state.ExitCode() != status {
		r.t.Fatalf("want status %d from %s", status, r)
	}
	return r
}

func (r result) prints(stdout string) result {
	r.t.Helper()
	if r.stdout != stdout {
		r.t.Fatalf("want exactly %.300q from %s", stdout, r)
	}
	return r
}

func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.t.Fatalf("want %q from %s", text, r)
		}
	}
	return r
}

func (r result) omits(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.stdout+r.stderr, text) {
			r.t.Fatalf("want no %q from %s", text, r)
		}
	}
}

type problem struct {
	Code, Reason, Message, Hint string
	RunID                       string `json:"run_id"`
}

type envelope[D any] struct {
	OK      bool
	Command string
	Data    D
	Error   problem
}

type runData struct {
	RunID            string `json:"run_id"`
	Phase, Outcome   string
	ExitCode         *int `json:"exit_code"`
	Rung             string
	SecurityBoundary bool `json:"security_boundary"`
	Reprovisions     int
	Checkpoints      int
	AuditEntries     int  `json:"audit_entries"`
	AuditVerified    bool `json:"audit_verified"`
	Authenticated    bool `json:"audit_authenticated"`
	Stdout, Stderr   string
	Problem          problem
}

func parse[D any](t testing.TB, text string) (value D) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.2000q", err, text)
	}
	return value
}

func (r result) run() runData {
	r.t.Helper()
	e := parse[envelope[runData]](r.t, r.stdout)
	if !e.OK {
		r.t.Fatalf("want data from %s", r)
	}
	return e.Data
}

// ended checks a run's outcome, and that its chain verifies.
func (r result) ended(outcome string, reprovisions int) runData {
	r.t.Helper()
	run := r.run()
	if run.Outcome != outcome || run.Reprovisions != reprovisions || !run.AuditVerified {
		r.t.Fatalf("want %s after %d reprovisions, verified, from %s", outcome, reprovisions, r)
	}
	return run
}

// fails checks an error envelope, which always has a message and a fix.
func (r result) fails(code, reason string) problem {
	r.t.Helper()
	e := parse[envelope[json.RawMessage]](r.t, r.stdout)
	if e.OK || e.Error.Code != code || e.Error.Reason != reason || e.Error.Message == "" || e.Error.Hint == "" {
		r.t.Fatalf("want %s (%s) with a hint from %s", code, reason, r)
	}
	return e.Error
}

const (
	asJSON  = "--output=json"
	refused = "PRECONDITION_FAILED"
	invalid = "INVALID_ARGS"
)

// entry is a line of a chain.
type entry struct {
	Seq             int
	Verdict, Reason string
	Seal            string
	Event           struct {
		Type string
		Data json.RawMessage
	}
}

func entries(t testing.TB, log string) (all []entry) {
	t.Helper()
	for line := range strings.Lines(log) {
		all = append(all, parse[entry](t, line))
	}
	return all
}

// accepted counts a run's accepted events by type, without the prefix and version.
func (w *world) accepted(run string) map[string]int {
	w.t.Helper()
	counts := map[string]int{}
	for _, e := range entries(w.t, w.bailey("audit", "export", run).exits(0).stdout) {
		if e.Verdict == "accepted" {
			counts[strings.TrimSuffix(strings.TrimPrefix(e.Event.Type, "bailey."), ".v1")]++
		}
	}
	return counts
}
