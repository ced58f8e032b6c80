// Command bailey-guest is the first process of every box, the interpreter of Lex, and
// the helper that a program in a box calls to reach its perimeter. It holds no key and decides nothing.
package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/demoagent"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/errand"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/files"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/interpret"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/pid1"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/vminit"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/demo"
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
  ` + errand.SpawnUsage + `
                            Run a child in a box of its own, under a manifest no wider
                            than this run's and on this run's budget. --workspace gives
                            it a copy of /workspace, --stdin this stdin, and --tool one
                            of this run's tools. --env and --tool may be repeated
  ` + errand.ToolUsage + `
                            Call one of the run's tools in a fresh box, from stdin to
                            stdout. Like spawn, it exits with the child's status, or 8
                            if refused, and --result-file gets the result as JSON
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
	if len(args) > 0 && (args[0] == string(helper.Spawn) || args[0] == string(helper.Tool)) {
		os.Exit(errand.Main(helper.Request(args[0]), args[1:]))
	}
	if len(args) > 0 && args[0] == wire.LexCommand {
		return exit(interpret.Main(args[1:]))
	}
	if len(args) == 2 && args[0] == wire.FilesCommand {
		os.Exit(files.Main(args[1]))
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
	case demo.Command:
		return demoagent.Main()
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
