package helper

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// CallUsage is the command line that RunCall takes.
const CallUsage = "bailey-guest call [--key KEY] COMMAND [JSON | -]"

// RunCall has the host run a command, prints its output and returns its status.
func RunCall(args []string) (status int, err error) {
	call, err := parseCall(args, os.Stdin)
	if err != nil {
		return 0, err
	}
	answer, err := exchange(Call, &call)
	if err != nil {
		return 0, err
	}
	if answer.Repeated {
		fmt.Fprintln(os.Stderr, "bailey-guest: the command was not run again; this is the answer to an earlier call with the same key")
	}
	_, err = os.Stdout.Write(answer.Output)
	return int(answer.Status), err
}

func parseCall(args []string, stdin io.Reader) (call wire.Call, err error) {
	misuse := func(format string, args ...any) error {
		return problem.Invalid("bad_usage", format, args...).Fix("Usage: %s", CallUsage)
	}
	var words []string
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		switch flag, key, joined := strings.Cut(word, "="); {
		case flag == "--key":
			if !joined && len(args) > 0 {
				key, args = args[0], args[1:]
			}
			// An unset variable must not quietly turn into a call with no key.
			if key == "" || call.Key != "" {
				return call, misuse("--key needs one value that is not empty")
			}
			call.Key = wire.Raw(key)
		case strings.HasPrefix(word, "-") && word != "-":
			return call, misuse("unknown flag %.40q", flag)
		default:
			words = append(words, word)
		}
	}
	if len(words) == 0 || len(words) > 2 {
		return call, misuse("call takes a command, and at most one JSON object")
	}
	call.Command, call.Arguments = wire.Raw(words[0]), []byte(append(words, "{}")[1])
	if string(call.Arguments) == "-" {
		if call.Arguments, err = io.ReadAll(io.LimitReader(stdin, wire.MaxArguments+1)); err != nil {
			return call, fmt.Errorf("reading the arguments: %w", err)
		}
	}
	return call, call.Check()
}
