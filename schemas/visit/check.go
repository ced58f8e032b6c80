package visit

import (
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Check refuses an order that is not well formed. A command's words and a file's place are judged apart.
func (o Order) Check() error {
	parts := 0
	for _, has := range []bool{o.Exec != nil, o.File != nil, o.Tool != "", o.Checkpoint} {
		if has {
			parts++
		}
	}
	switch {
	case parts != 1:
		return problem.Invalid(BadOrder, "the visit asks for %d things", parts).Fix("give exactly one of exec, file, tool and checkpoint")
	case o.Timeout < 0:
		return problem.Invalid(BadOrder, "the time-out %s is negative", o.Timeout).Fix("leave it out, or give a time such as 30s")
	case o.Exec != nil && (len(o.Exec.Dir) > MaxPath || !utf8.ValidString(o.Exec.Dir)):
		return problem.Invalid(BadOrder, "the directory's name is over %d bytes, or is not UTF-8", MaxPath).Fix("have the command change to it")
	case o.File != nil:
		return o.File.check()
	}
	return nil
}

func (f File) check() error {
	switch {
	case f.Verb != Read && f.Verb != Write && f.Verb != List:
		return problem.Invalid(BadOrder, "%.40q is nothing to do to a file", f.Verb).Fix("use %s, %s or %s", Read, Write, List)
	case f.Offset < 0 || f.Size < 0:
		return problem.Invalid(BadOrder, "a file's offset or size is negative").Fix("count bytes from zero")
	case f.Mode != f.Mode.Perm():
		return problem.Invalid(BadOrder, "the mode %s is more than permissions", f.Mode).Fix("use a mode up to 0777")
	case f.Size > MaxTransfer:
		return problem.Invalid(TooLarge, "%.200q has %d bytes, and one transfer may have %d", f.Path, f.Size, int64(MaxTransfer)).
			Fix("split it, or give it to the run with --workspace")
	}
	return nil
}
