package hostbox

import (
	"context"
	"path"
	"slices"
	"sync"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

// Visit implements box.Box.
func (b *Box) Visit(ctx context.Context, v box.Visit) (box.End, error) {
	program, err := VisitProgram(b.parts.Spec, v.Exec, b.parts.Program)
	if err != nil {
		return box.End{}, err
	}
	end, err := b.link.Visit(ctx, program, v, b.freezer.awaitThaw)
	if err != nil {
		return end, err
	}
	b.mu.Lock()
	condemned := b.verdict != nil
	b.mu.Unlock()
	if condemned {
		return box.End{}, link.Interrupted()
	}
	if end.Status == statusKilled && b.parts.MemoryKills != nil {
		b.kills.Excuse(b.parts.MemoryKills())
	}
	return end, nil
}

// Resize implements box.Box.
func (b *Box) Resize(size visit.Window) { b.link.Resize(size) }

// VisitProgram is what a visit runs in the box of spec. programOf is how the rung makes the entry program.
func VisitProgram(spec box.Spec, command visit.Exec, programOf func(box.Spec) wire.Program) (wire.Program, error) {
	if err := CheckCommand(box.Spec{Argv: command.Argv, Env: command.Env}); err != nil {
		return wire.Program{}, err
	}
	size := len(command.Dir)
	for _, word := range slices.Concat(command.Argv, command.Env) {
		size += len(word) + 1
	}
	if size > maxVisitCommand {
		return wire.Program{}, problem.Invalid(box.ReasonBadCommand, "the command and its variables have %d bytes, where %d are allowed", size, maxVisitCommand).
			Fix("Pass long data on stdin or in a file.")
	}
	spec.Argv, spec.Env, spec.Terminal = command.Argv, slices.Concat(spec.Env, command.Env), command.Terminal
	program := programOf(spec)
	if !path.IsAbs(command.Argv[0]) {
		program.Argv[0] = wire.Raw(command.Argv[0]) // Only the entry point is inside a capsule.
	}
	if path.IsAbs(command.Dir) {
		program.Dir = wire.Raw(command.Dir)
	} else if command.Dir != "" {
		program.Dir += wire.Raw("/" + command.Dir)
	}
	return program, nil
}

// maxVisitCommand keeps a command within its chunk.
const maxVisitCommand = 1 << 20

// Kills tells the kills at the memory limit that ended visits from those that may have ended the program.
type Kills struct {
	mu      sync.Mutex
	excused int
}

// Excuse is told the count so far, when a visit has been killed.
func (k *Kills) Excuse(count int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if count > k.excused {
		k.excused++
	}
}

// Unexcused reports whether count has any other in it.
func (k *Kills) Unexcused(count int) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return count > k.excused
}
