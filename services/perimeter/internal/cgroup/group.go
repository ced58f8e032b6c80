package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// A box's version 2 cgroup has these two children.
const (
	guestLeaf   = "guest"
	programLeaf = "program"
)

// Group is the cgroups of one box.
type Group struct {
	limits manifest.Resources
	// unified is the box's version 2 cgroup, if it has one, and wanted is what that must pass down.
	unified string
	wanted  []Controller
	v1      map[Controller]string
}

// Group names the cgroups for a box, and makes nothing. Each limit must have a Method.
func (h Host) Group(name string, limits manifest.Resources) *Group {
	g := &Group{limits: limits, v1: map[Controller]string{}}
	if h.v2 != "" {
		g.unified = filepath.Join(h.v2, prefix+name)
	}
	limited := map[Controller]bool{Memory: limits.Memory != 0, CPU: limits.CPUs != 0, Pids: limits.Pids != 0}
	for _, controller := range controllers {
		switch {
		case !limited[controller]:
		case h.v1[controller] != "":
			g.v1[controller] = filepath.Join(h.v1[controller], prefix+name)
		default:
			g.wanted = append(g.wanted, controller)
		}
	}
	return g
}

// Dirs lists what Create makes at the top, for Remove.
func (g *Group) Dirs() (dirs []string) {
	for _, dir := range g.v1 {
		dirs = append(dirs, dir)
	}
	if g.unified != "" {
		dirs = append(dirs, g.unified)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs) // Two controllers can share a hierarchy.
}

// Create makes the cgroups and tells jail how to enter them. Owner is the
// guest's user, if that is not this process's.
//
// Moving a process between cgroups waits for the whole machine to pass an RCU
// grace period. So the program is born in its version 2 cgroup, and moves only
// its one thread in version 1, neither of which waits.
func (g *Group) Create(owner *tree.Owner, jail *boot.Jail, files *boot.Files) error {
	if g.unified == "" && len(g.wanted) > 0 {
		return fmt.Errorf("there is no cgroup for %v", g.wanted)
	}
	for _, dir := range g.Dirs() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	later := func(dir, file, text string) error {
		f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
		if err == nil {
			jail.Writes = append(jail.Writes, boot.Write{File: files.Add(f), Text: text})
		}
		return err
	}
	for controller, dir := range g.v1 {
		if err := errors.Join(apply(dir, settingsV1(controller, g.limits)), later(dir, "tasks", "0")); err != nil {
			return err
		}
	}
	if g.unified == "" {
		return nil
	}
	if err := g.createUnified(owner); err != nil {
		return err
	}
	program, err := os.Open(g.program())
	if err != nil {
		return err
	}
	jail.Cgroup = files.Add(program)
	if slices.Contains(g.wanted, Pids) {
		jail.Tasks = g.limits.Pids
		// The launcher is born with more threads than a small limit allows.
		return later(g.program(), "pids.max", pidsMax(g.limits))
	}
	return nil
}

// CreateWhole is Create for a box that is one tree of host processes, such as a
// virtual machine's monitor, all of which is held to the limits.
func (g *Group) CreateWhole() error {
	var unused boot.Files
	defer unused.Close()
	if err := g.Create(nil, &boot.Jail{}, &unused); err != nil || !slices.Contains(g.wanted, Pids) {
		return err
	}
	return write(g.program(), "pids.max", pidsMax(g.limits))
}

// Add moves a process into a group that CreateWhole made. Its later children follow.
func (g *Group) Add(pid int) (err error) {
	for _, dir := range g.Dirs() {
		if dir == g.unified {
			dir = g.program()
		}
		// One that has ended needs no limit, and its own last words explain more.
		if failed := write(dir, "cgroup.procs", strconv.Itoa(pid)); !errors.Is(failed, syscall.ESRCH) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (g *Group) createUnified(owner *tree.Owner) error {
	if err := errors.Join(passDown(g.unified, g.wanted), os.Mkdir(g.GuestDir(), 0o755), os.Mkdir(g.program(), 0o755)); err != nil {
		return err
	}
	for _, controller := range g.wanted {
		if err := apply(g.program(), settingsV2(controller, g.limits)); err != nil {
			return err
		}
	}
	if owner == nil {
		return nil
	}
	// To start a child in the sibling cgroup, the guest must be able to write these.
	return errors.Join(
		os.Chown(g.unified+"/cgroup.procs", owner.UID, owner.GID),
		os.Chown(g.program()+"/cgroup.procs", owner.UID, owner.GID))
}

func (g *Group) program() string { return filepath.Join(g.unified, programLeaf) }

// GuestDir is the version 2 cgroup in which to start the guest, if there is one.
func (g *Group) GuestDir() string {
	if g.unified == "" {
		return ""
	}
	return filepath.Join(g.unified, guestLeaf)
}

// Freeze stops the program. It needs a version 2 cgroup.
func (g *Group) Freeze(ctx context.Context) (thaw func(), err error) {
	thaw = func() { _ = write(g.program(), "cgroup.freeze", "0") } // It fails only once the box is gone.
	if err := write(g.program(), "cgroup.freeze", "1"); err != nil {
		return nil, err
	}
	for pause := 50 * time.Microsecond; counter(read(g.program(), "cgroup.events"), "frozen") == 0; pause = min(2*pause, 10*time.Millisecond) {
		if ctx.Err() != nil {
			thaw()
			return nil, fmt.Errorf("some process would not stop: %w", context.Cause(ctx))
		}
		time.Sleep(pause)
	}
	return thaw, nil
}

// MemoryKills is how many processes of the program the kernel has killed for memory.
func (g *Group) MemoryKills() int {
	if dir := g.v1[Memory]; dir != "" {
		return counter(read(dir, "memory.oom_control"), "oom_kill")
	}
	if !slices.Contains(g.wanted, Memory) {
		return 0
	}
	return counter(read(g.program(), "memory.events"), "oom_kill")
}

func counter(table, name string) int {
	for line := range strings.Lines(table) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			n, _ := strconv.Atoi(strings.TrimSpace(value))
			return n
		}
	}
	return 0
}

// Remove deletes cgroups that Dirs listed, waiting for their processes, which
// must have been killed, to be gone. It refuses any that Bailey did not make.
func Remove(ctx context.Context, dirs []string) error {
	var failures []error
	for _, dir := range dirs {
		if !strings.HasPrefix(filepath.Base(dir), prefix) {
			return fmt.Errorf("%q is not one of Bailey's cgroups", dir)
		}
		for _, each := range []string{filepath.Join(dir, programLeaf), filepath.Join(dir, guestLeaf), dir} {
			if err := removeOnceEmpty(ctx, each); err != nil && !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, fmt.Errorf("removing the cgroup %s: %w", each, err))
			}
		}
	}
	return errors.Join(failures...)
}
