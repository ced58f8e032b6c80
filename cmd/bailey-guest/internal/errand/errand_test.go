package errand

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestCommandLines(t *testing.T) {
	const program = "fn main() -> Int { 1 }\n"
	var noise strings.Builder
	for noise.Len() < 2*wire.MaxProgram {
		noise.WriteString(rand.Text())
	}
	t.Chdir(t.TempDir())
	t.Setenv("BAILEY_TOOL_A_B", "handle")
	for name, text := range map[string]string{
		"m": "{}", "huge": strings.Repeat(" ", wire.MaxManifest+1), "p.lex": program,
		"long.lex": program + "#" + strings.Repeat("x", wire.MaxProgram), "noisy.lex": program + "#" + noise.String(),
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for typed, want := range map[string]string{
		"tool a-b":                     "{a-b handle} stdin",
		"tool other --result-file=r":   "{other } stdin >r",
		"spawn --manifest m -- p.lex":  "[p.lex] [] []",
		"spawn --manifest=m ls --tool": "[ls --tool] [] []",
		"spawn --stdin --env A=1 --env=B=2 --tool a-b --manifest m -- ls": "[ls] [A=1 B=2] [{a-b handle}] stdin",
		"spawn --manifest m p.lex f -1 {} -- -x":                          "[p.lex f -1 {} -- -x] plain",
		"spawn --manifest m long.lex":                                     "[long.lex] packed",

		"tool":                                   "bad_usage",
		"tool a b":                               "bad_usage",
		"tool --stdin a":                         "bad_usage",
		"spawn -- ls":                            "bad_usage",
		"spawn --manifest m":                     "bad_usage",
		"spawn --manifest -- ls":                 "bad_usage",
		"spawn --manifest m --manifest m ls":     "bad_usage",
		"spawn --manifest m --stdin=false ls":    "bad_usage",
		"spawn --fs none --result-file r -- ls":  "bad_usage >r",
		"spawn --manifest m p.lex --stdin":       "bad_usage",
		"spawn --manifest m p.lex main word":     "bad_usage",
		"spawn --manifest m p.lex main \"\xff\"": "bad_usage",
		"spawn --manifest m absent.lex":          "lex_program_missing",
		"spawn --manifest absent ls":             "manifest_unreadable",
		"spawn --manifest huge ls":               "errand_too_large",
		"spawn --manifest m noisy.lex":           "errand_too_large",
	} {
		if got := describe(strings.Split(typed, " ")); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func describe(args []string) (text string) {
	l, err := parse(helper.Request(args[0]), args[1:])
	var errand wire.Errand
	if err == nil {
		errand, err = l.errand()
	}
	switch spawn := errand.Spawn; {
	case err != nil:
		text = string(problem.From(err).Reason)
	case spawn == nil:
		text = fmt.Sprint(*errand.Tool)
	case spawn.Lex == nil:
		text = fmt.Sprint(spawn.Argv, spawn.Env, spawn.Tools)
	case spawn.Lex.Packed == "":
		text = fmt.Sprint(spawn.Lex.Words(), " plain")
	default:
		text = fmt.Sprint(spawn.Lex.Words(), " packed")
	}
	if err == nil && l.stdin {
		text += " stdin"
	}
	if l.resultFile != "" {
		text += " >" + l.resultFile
	}
	return text
}

func TestHowAnErrandIsConcluded(t *testing.T) {
	why := problem.Refused("why", "the cause").Fix("The fix.")
	const explained = "bailey-guest: the cause\nThe fix.\n"
	findings := []lexicon.Finding{{Rule: lexicon.RuleGrant, Message: "too much", Place: lexicon.Place{File: "p.lex", Line: 1, Column: 1}}}
	shown := lexicon.Text(lexicon.Within("dir", findings))
	for name, c := range map[string]struct {
		result       wire.Result
		status       int
		ok           bool
		stderr, told string
	}{
		"refused at once": {wire.Result{Problem: why}, 8, false, explained, `"error":{"code":"PRECONDITION_FAILED","reason":"why"`},
		"refused by the checker": {
			wire.Result{Report: &wire.Report{Run: "r", Outcome: "Failed", Status: 8, Problem: problem.Refused("why", "p.lex:1:1: too much"), Findings: findings}},
			8, false, shown + "bailey-guest: dir/p.lex:1:1: too much\nbailey-guest: run r: Failed\n", `"run_id":"r","findings":[`,
		},
		"ended by its budget": {
			wire.Result{Report: &wire.Report{Run: "r", Outcome: "BudgetExhausted", Status: 124, Problem: why, Rung: "gvisor", SecurityBoundary: true}},
			124, true, explained + "bailey-guest: run r: BudgetExhausted on gvisor\n", `"data":{"run_id":"r"`,
		},
	} {
		var stderr, file strings.Builder
		p := printer{command: helper.Spawn, stderr: &stderr, resultFile: &file, lexFile: "dir/p.lex"}
		if status := p.conclude(c.result, nil); status != c.status || stderr.String() != c.stderr {
			t.Errorf("%s: status %d, and on stderr:\n%s", name, status, &stderr)
		}
		var told envelope
		if err := json.Unmarshal([]byte(file.String()), &told); err != nil || told.OK != c.ok || !strings.Contains(file.String(), c.told) {
			t.Errorf("%s: the envelope is %s (%v)", name, &file, err)
		}
	}
}
