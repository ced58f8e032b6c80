package vminit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/machine"
)

// cgroup holds the program. The guest stays outside, and the program never sees it.
type cgroup struct{ dir *os.Root }

func makeCgroup(order *machine.Build, jail *boot.Jail, files *boot.Files) (*cgroup, error) {
	const top, program = "/cgroup", "/cgroup/program"
	if err := mount("cgroup2", top, inert, ""); err != nil {
		return nil, err
	}
	if err := errors.Join(os.WriteFile(top+"/cgroup.subtree_control", []byte("+memory +cpu +pids"), 0), os.Mkdir(program, 0o755)); err != nil {
		return nil, fmt.Errorf("the kernel lacks the memory, cpu or pids controller: %w", err)
	}
	dir, err := os.OpenRoot(program)
	if err != nil {
		return nil, err
	}
	g := &cgroup{dir}
	for _, limit := range order.Limits {
		if err := g.write(limit.Path, limit.Text); err != nil {
			return nil, err
		}
	}
	self, err := os.Open(program)
	if err != nil {
		return nil, err
	}
	jail.Cgroup = files.Add(self)
	if order.MaxPids == "" {
		return g, nil
	}
	if _, err := fmt.Sscan(order.MaxPids, &jail.Tasks); err != nil {
		return nil, err
	}
	// The launcher is born with more threads than a small limit allows.
	pids, err := dir.OpenFile("pids.max", os.O_WRONLY, 0)
	jail.Writes = []boot.Write{{File: files.Add(pids), Text: order.MaxPids}}
	return g, err
}

func (g *cgroup) write(name, text string) error { return g.dir.WriteFile(name, []byte(text), 0) }

func (g *cgroup) shows(name, line string) bool {
	text, _ := g.dir.ReadFile(name)
	return strings.Contains("\n"+string(text), "\n"+line+"\n")
}

func (g *cgroup) await(ctx context.Context, event string) error {
	for !g.shows("cgroup.events", event) {
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

// still calls work while no process of the program runs.
func (g *cgroup) still(ctx context.Context, work func() error) error {
	if err := g.write("cgroup.freeze", "1"); err != nil {
		return err
	}
	err := g.await(ctx, "frozen 1")
	if err == nil {
		err = work()
	}
	return errors.Join(err, g.write("cgroup.freeze", "0"))
}

func (g *cgroup) kill(ctx context.Context) error {
	if err := g.write("cgroup.kill", "1"); err != nil {
		return err
	}
	return g.await(ctx, "populated 0")
}

func (g *cgroup) memoryKills() (count int) {
	text, _ := g.dir.ReadFile("memory.events")
	_, rest, _ := strings.Cut(string(text), "\noom_kill ")
	_, _ = fmt.Sscan(rest, &count) // With no count there is nothing to blame.
	return count
}
