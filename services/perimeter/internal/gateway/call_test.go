package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/commands"
)

// withCommands registers commands that note each time they run, and returns how often that was.
func withCommands(t *testing.T) (*rig, func() int) {
	r, dir := newRig(t, true, hello), t.TempDir()
	const notes = "\nrun: [sh, -c, 'echo >> ran; cat']\narguments: {properties: {to: {type: string}}}"
	for name, text := range map[string]string{
		"look":     "class: reversible-cheap" + notes,
		"unlisted": "class: reversible-cheap" + notes,
		"mail":     "class: irreversible-bounded\ncost: {money: 0.25, api_calls: 1}" + notes,
		"drop":     "class: irreversible-consequential" + notes,
		"fetch":    "class: reversible-cheap\nneeds: {network: Full}" + notes,
		"broken":   "class: irreversible-bounded\ncost: {money: 0.25}\nrun: [./absent]",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(text), 0o600))
	}
	r.config.Commands = commands.Registry{Dir: dir}
	return r, func() int {
		ran, _ := os.ReadFile(filepath.Join(dir, "ran"))
		return len(ran)
	}
}

const commanding = "grant: {filesystem: Full, exec: Full}\ncommands: [look, mail, drop, fetch, broken]\n"

func (r *rig) calls(command, key, arguments string) (box.Answer, error) {
	return r.Call(r.t.Context(), box.Call{Command: command, Key: key, Arguments: []byte(arguments)})
}

func TestACommandMeetsTheGatesInOrder(t *testing.T) {
	r, ran := withCommands(t)
	r.open(commanding + "budget: {max_commands: 1}")
	for _, c := range []struct {
		command, arguments string
		reason             problem.Reason
	}{
		{"drop", "not JSON", ReasonConsequential}, {"unlisted", "{}", ReasonNotGranted}, {"fetch", "{}", ReasonNotGranted},
		{"absent", "{}", commands.ReasonUnregistered}, {"../look", "{}", commands.ReasonUnregistered},
		{"look", `{"to": 1}`, commands.ReasonBadArguments},
	} {
		if _, err := r.calls(c.command, "", c.arguments); !problem.Is(err, c.reason) || r.denial(c.reason).Effect.Target != c.command {
			t.Errorf("%s: %v", c.command, err)
		}
	}
	if answer, err := r.calls("look", "", `{"to": 1, "to": "$(me)"}`); err != nil || string(answer.Output) != `{"to":"$(me)"}` {
		t.Errorf("got %q, %v", answer.Output, err)
	}
	if _, err := r.calls("look", "", "{}"); !problem.Is(err, ReasonExhausted) || ran() != 1 || r.used != (event.Usage{Commands: 1}) {
		t.Errorf("%v, after %d runs at %+v", err, ran(), r.used)
	}
}

func TestABoundedCommandIsSentOnce(t *testing.T) {
	r, ran := withCommands(t)
	r.open(commanding)
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			if answer, err := r.calls("mail", "", `{"to":`+strings.Repeat(" ", i)+`"a"}`); err != nil || string(answer.Output) != `{"to":"a"}` {
				t.Errorf("got %q, %v", answer.Output, err)
			}
		})
	}
	all.Wait()
	if _, err := r.calls("mail", "again", `{"to":"a"}`); err != nil || ran() != 2 || r.used != (event.Usage{Commands: 2, APICalls: 2, MoneyMillionths: 500_000}) {
		t.Fatalf("%v, after %d runs at %+v", err, ran(), r.used)
	}

	// The next box: the end of the first is on the record, and that of the second is not.
	r.config.Sent = fold.Sent{{Effect: r.allowed[0].Effect, Result: &r.charged[0].Result}, {Effect: r.allowed[1].Effect}}
	r.open(commanding)
	if answer, err := r.calls("mail", "", `{"to":"a"}`); err != nil || !answer.Repeated || string(answer.Output) != `{"to":"a"}` {
		t.Errorf("got %+v, %v", answer, err)
	}
	for arguments, reason := range map[string]problem.Reason{`{"to":"a"}`: ReasonOutcomeUnknown, `{"to":"b"}`: ReasonKeyReused} {
		if _, err := r.calls("mail", "again", arguments); !problem.Is(err, reason) {
			t.Errorf("%s: %v", arguments, err)
		}
	}
	if ran() != 2 {
		t.Errorf("it ran %d times", ran())
	}
}

func TestACommandThatNeverRanKeepsItsKeyAndItsMoney(t *testing.T) {
	r, ran := withCommands(t)
	r.open(commanding)
	for range 2 {
		if _, err := r.calls("broken", "k", "{}"); !problem.Is(err, commands.ReasonNotStarted) {
			t.Error(err)
		}
	}
	r.void.Store(true)
	if _, err := r.calls("mail", "k", "{}"); err == nil || ran() != 0 || r.used != (event.Usage{Commands: 2}) {
		t.Errorf("%v, after %d runs at %+v", err, ran(), r.used)
	}
	r.void.Store(false)
	if answer, err := r.calls("mail", "k", "{}"); err != nil || answer.Repeated || ran() != 1 {
		t.Errorf("got %+v, %v", answer, err)
	}
}
