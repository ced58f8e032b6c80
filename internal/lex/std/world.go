package std

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/needs"
	"github.com/bailey-runtime/bailey/internal/lex/value"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// World is all that one program's effects can reach, besides the files, network,
// clock and environment of its process. It serves one Machine, and buffers no output.
type World struct {
	// A nil Stdin is empty, and a nil Stdout or Stderr discards.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Argv           []string
	// Mediate is asked before each call that the grant governs, and an error
	// prevents the call. If it is nil, every such call is refused. The target is
	// a path, a program, or a URL with no credentials or query, of at most MaxTarget bytes.
	Mediate func(std, target string) error

	input *bufio.Reader
	log   logger
	// origin is where time.mono_ns counts from.
	origin time.Time
}

// MaxTarget is where a target is cut.
const MaxTarget = 1024

// exhausted is the one refusal that a program may not outlive.
const exhausted problem.Reason = "budget_exhausted"

// Library returns any function that Has reports, and otherwise nil.
func (w *World) Library(std string) eval.Builtin {
	f := w.find(std)
	need, known := needs.Of(std)
	switch {
	case f.run == nil || !known:
		return nil
	case need == grant.Grant{}:
		return f.run
	}
	return func(m machine, args []value.Value) value.Value {
		err := w.ask(std, f, args)
		if err == nil {
			return f.run(m, args)
		}
		if err = fmt.Errorf("%s was refused: %w", std, err); f.refused == nil || problem.Is(err, exhausted) {
			m.Fail("%v", err)
		}
		return f.refused(err)
	}
}

func (w *World) ask(std string, f function, args []value.Value) error {
	if w.Mediate == nil {
		return errors.New("there is no supervisor to ask")
	}
	var target string
	if f.target != nil {
		target = f.target(args)
	} else {
		target = string(value.As[value.Str](args[0]))
	}
	return w.Mediate(std, strings.ToValidUTF8(target[:min(len(target), MaxTarget)], ""))
}

func (w *World) find(std string) function {
	module, name, _ := strings.Cut(std, ".")
	if f, found := pureModule(module)[name]; found {
		return f
	}
	return w.module(module)[name]
}

func (w *World) module(module string) table {
	switch module {
	case "crypto":
		return table{"random": f1(randomBytes), "random_str_hex": f1(randomHex)}
	case "datetime":
		return table{"now": f0(func(machine) value.Int { return instant(now()) })}
	case "env":
		return table{"get": f1(getenv)}
	case "flow":
		return table{"retry_with_backoff": f3(retryWithBackoff)}
	case "fs":
		return fsModule()
	case "http":
		return httpClientModule()
	case "io":
		return w.ioModule()
	case "log":
		return w.logModule()
	case "net":
		return netModule()
	case "process":
		return processModule()
	case "rand":
		return table{"int_in": f2(randomInt)}
	case "stream":
		return streamModule()
	case "time":
		return w.timeModule()
	}
	return nil
}

// orErr is for a governed function whose Err holds a Str.
func (f function) orErr() function {
	f.refused = func(why error) value.Value { return failure("%v", why) }
	return f
}

func (f function) on(target func(args []value.Value) string) function {
	f.target = target
	return f
}

// cause words an error of the system as upstream does, since programs match on the text.
func cause(err error) string {
	var errno syscall.Errno
	if errors.Is(err, exec.ErrNotFound) {
		errno = syscall.ENOENT
	} else if !errors.As(err, &errno) {
		return err.Error()
	}
	text := errno.Error()
	return fmt.Sprintf("%s%s (os error %d)", strings.ToUpper(text[:1]), text[1:], int(errno))
}

func getenv(_ machine, name value.Str) value.Value {
	text, found := os.LookupEnv(string(name))
	return option(value.Str(text), found && utf8.ValidString(text))
}
