package main

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/console"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const ttyUsage = "give the command a terminal; " + console.WayOut + " kills it"

// openConsole returns the keys for a program with a terminal. The signals that
// the caller leaves unhandled are the fatal ones; escape is called at the user's way out.
func (a *app) openConsole(escape func(), fatal ...os.Signal) (io.Reader, error) {
	switch {
	case a.json:
		return nil, problem.Invalid("bad_usage", "--tty prints to the terminal, and --output json allows only an envelope there").
			Fix("leave out one of them; --result-file writes the envelope to a file")
	case !isTerminal(os.Stdin):
		return nil, problem.Invalid("bad_usage", "--tty needs a terminal, and stdin is not one").Fix("leave out --tty; over ssh, use ssh -t")
	}
	a.console = console.Open(append(fatal, syscall.SIGHUP, syscall.SIGABRT)...)
	return a.console.Keys(stdin(), escape)
}

func (a *app) lendConsole() {
	a.note("if it hangs, press %s", console.WayOut)
	a.console.Lend()
}

// withTerm passes on the kind of the user's terminal, unless env names one.
func withTerm(env []string) []string {
	kind := os.Getenv("TERM")
	if kind == "" || slices.ContainsFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "TERM=") }) {
		return env
	}
	return append(slices.Clip(env), "TERM="+kind)
}

// passSizes keeps the terminal of a run's own program as large as the user's.
func (s *session) passSizes(ctx context.Context) {
	defer s.console.RestoreOnPanic()
	for window := range s.console.Sizes {
		_ = s.run.Resize(ctx, window) // It fails only for a run that has ended.
	}
}

// exit is for a goroutine that cannot wait for main to return.
func (a *app) exit(status int) {
	a.console.Restore()
	os.Exit(status)
}
