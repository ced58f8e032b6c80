// Command bailey-guest is the first process of every box, the interpreter of Lex, and
// the helper that a program in a box calls to reach its perimeter. It holds no key and decides nothing.
package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/interpret"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/pid1"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/vminit"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/version"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const usage = `bailey-guest is the helper inside a Bailey box.

Usage:
  ` + helper.CallUsage + `
                            Have the host run a command that the run may use. The
                            arguments default to {}, and - reads them from stdin. A
                            call with the KEY of an earlier one gets that one's answer
  bailey-guest checkpoint   Save /workspace and $HOME; return once they are saved
  bailey-guest dispose      Destroy this box; the run resumes from its last checkpoint
  bailey-guest help         Show this text
  bailey-guest --version    Show the version
`

// The launcher confines one thread and executes the program from it. That must
// be the first thread, which only an init function can hold on to.
func init() {
	if len(os.Args) == 2 && os.Args[1] == launch.Command {
		runtime.LockOSThread()
	}
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		p := problem.From(err)
		fmt.Fprintln(os.Stderr, "bailey-guest:", p.Message)
		if p.Hint != "" {
			fmt.Fprintln(os.Stderr, p.Hint)
		}
		os.Exit(p.Code.ExitStatus())
	}
}

// exit returns only an error.
func exit(status int, err error) error {
	if err == nil {
		os.Exit(status)
	}
	return err
}

func run(args []string) error {
	if vminit.Booted() {
		return vminit.Boot()
	}
	if len(args) == 2 && (args[1] == "--help" || args[1] == "-h") {
		args = args[1:]
	}
	if len(args) > 0 && args[0] == string(helper.Call) {
		return exit(helper.RunCall(args[1:]))
	}
	if len(args) > 0 && args[0] == wire.LexCommand {
		return exit(interpret.Main(args[1:]))
	}
	if len(args) != 1 {
		return problem.Invalid("bad_usage", "expected one command and no arguments").Fix("\n%s", usage)
	}
	switch command := args[0]; command {
	case "help", "--help", "-h":
		_, err := fmt.Print(usage)
		return err
	case "version", "--version":
		_, err := fmt.Println("bailey-guest", version.String())
		return err
	case string(helper.Checkpoint), string(helper.Dispose):
		return helper.Ask(helper.Request(command))
	case boot.Command:
		return pid1.Main()
	case vminit.Command:
		return vminit.Main()
	case launch.Command:
		return launch.Main()
	default:
		return problem.Invalid("bad_usage", "unknown command %q", command).Fix("\n%s", usage)
	}
}
