package link

import (
	"errors"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// maxText is the most of a guest's text that goes into a problem.
const maxText = 500

// Quote makes text from a box fit to be part of a message.
func Quote(text string) string {
	return printable.Clip(printable.Line(printable.Clip(text, maxText)), maxText)
}

func died(why *problem.Problem) box.End { return box.End{Kind: box.Died, Problem: why} }

func disposed() *problem.Problem {
	return problem.Failed(box.ReasonDisposed, "the program destroyed its box with `bailey-guest dispose`").
		Fix("The run resumes from its last checkpoint, if it may still be rebuilt.")
}

// Broke explains the end of a box whose guest broke the protocol.
func Broke(violation error) *problem.Problem {
	return problem.Failed(box.ReasonProtocol, "the box was ended for a %s", Quote(violation.Error())).
		Fix("Check that bailey and bailey-guest come from the same build. If they do, distrust the program that ran.")
}

// lost explains a failed read of the control stream.
func (l *Link) lost(err error) *problem.Problem {
	if breach := l.breach.Load(); breach != nil {
		return breach
	}
	if violation := l.session.Violation(); violation != nil {
		return Broke(violation)
	}
	if errors.Is(err, wire.ErrViolation) {
		return Broke(err)
	}
	return wentAway()
}

func wentAway() *problem.Problem {
	return problem.Failed(box.ReasonChannelLost, "the box went away without reporting a status").
		Fix("Look for something on the host that kills processes, such as the kernel's out-of-memory killer.")
}

// startProblem is nil if the guest's first message says that the program runs.
func startProblem(first wire.Message) error {
	switch {
	case first.Type == wire.Started && first.Version == wire.Version:
		return nil
	case first.Type == wire.Started:
		return Broke(wire.Violation("protocol %d, where %d is spoken", first.Version, wire.Version))
	default:
		return failure(first)
	}
}

// failure explains a first message that is not the one for success.
func failure(first wire.Message) error {
	switch {
	case first.Type != wire.Failed:
		return Broke(wire.Violation("a first message of type %.40q", first.Type))
	case first.Denied:
		return problem.Refused(box.ReasonUsernsBlocked, "%s", Quote(first.Error))
	default:
		return problem.Failed(box.ReasonSetupFailed, "the box could not be built: %s", Quote(first.Error)).
			Fix("Run `bailey doctor` to see what this host supports.")
	}
}

func notStarted(program wire.Program, first wire.Message) box.End {
	if first.BadDir {
		return box.End{Kind: box.NotStarted, Status: wire.StatusNotExecutable,
			Problem: problem.Missing(box.ReasonBadDirectory, "the command cannot start in %s: %s", Quote(string(program.Dir)), Quote(first.Error)).
				Fix("Name a directory that the box has, or make it first.")}
	}
	entry := string(program.Argv[0])
	if first.Status == wire.StatusNotFound {
		return box.End{Kind: box.NotStarted, Status: wire.StatusNotFound,
			Problem: problem.Missing(box.ReasonProgramNotFound, "%s was not found in the box: %s", Quote(entry), Quote(first.Error)).
				Fix("A box sees its workspace, and its --image or else the host's system directories; a virtual machine sees none of the host's. Add what is missing with --image or --mount-ro.")}
	}
	return box.End{Kind: box.NotStarted, Status: wire.StatusNotExecutable,
		Problem: problem.Failed(box.ReasonProgramNotExecutable, "%s cannot be executed: %s", Quote(entry), Quote(first.Error)).
			Fix("Make it executable with `chmod +x`, or name its interpreter first.")}
}
