package fold

import (
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Welcomes says why a run with this grant must refuse an order, or returns nil.
func (r Run) Welcomes(order visit.Order, given grant.Grant) *problem.Problem {
	closed := func(what string) *problem.Problem {
		return problem.Refused(visit.Closed, "run %s is %s, whose box nothing else may enter", r.Key.Run, what).
			Fix("once it has ended, open a box on its files with `bailey run --from %s --idle --detach`", r.Key.Run)
	}
	lacks := func(what, has, fix string) *problem.Problem {
		return problem.Refused(visit.NotGranted, "%s, and the run's grant has %s", what, has).Fix("open a box whose grant has %s", fix)
	}
	switch program := r.Request.Program; {
	case r.Request.Parent != nil:
		return closed("the child of another run")
	case program.Lex != nil:
		return closed("a checked Lex program")
	case program.Capsule != nil:
		return closed("a signed capsule")
	case order.Exec != nil && given.Exec == grant.ExecNone:
		return lacks("a command is a further program", "exec None", "exec Sandboxed")
	case order.File != nil && given.Filesystem == grant.FilesystemNone:
		return lacks("files are in the workspace", "filesystem None", "filesystem ReadOnly or ReadWrite")
	case order.File != nil && order.File.Verb == visit.Write && given.Filesystem < grant.FilesystemReadWrite:
		return lacks("writing a file changes the workspace", "filesystem ReadOnly", "filesystem ReadWrite")
	}
	return nil
}

// Interruption explains a visit whose box went away, for a reason that may be nil.
func (r Run) Interruption(why *problem.Problem) *problem.Problem {
	if why != nil && (why.Reason == visit.Exhausted || why.Reason == "wall_clock") {
		return problem.Failed(visit.Exhausted, "run %s ended during the call%s", r.Key.Run, because(why)).
			Fix("open a box on its files, with a new budget: `bailey run --from %s --idle --detach`", r.Key.Run)
	}
	return problem.Failed(visit.Interrupted, "the box of run %s went away during the call%s", r.Key.Run, because(why)).
		Fix("the call is not repeated, and a box that is rebuilt has the files of its last checkpoint; see `bailey show %s`", r.Key.Run)
}

// NotRunning explains a visit that came too late, for a reason that may be nil.
func (r Run) NotRunning(why *problem.Problem) *problem.Problem {
	return problem.Refused(visit.NotRunning, "run %s has ended%s", r.Key.Run, because(why)).
		Fix("open a box on its files with `bailey run --from %s --idle --detach`", r.Key.Run)
}

func because(why *problem.Problem) string {
	if why == nil {
		return ""
	}
	return ": " + why.Message
}
