package e2e

import (
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// sites are the directories of a world's boxes, spare or not.
func (w *world) sites() []string {
	found, _ := filepath.Glob(w.home + "/hosts/*/*/box-*")
	return found
}

// awaitSpare runs a command until the daemon keeps a spare for it, and returns that spare's guest.
func (w *world) awaitSpare() (guest int) {
	w.t.Helper()
	for range 2 {
		w.box("true").exits(0)
	}
	eventually(w.t, "a spare waits with its launcher", func() bool {
		guests := childrenOf(w.daemonPID())
		i := slices.IndexFunc(guests, func(pid int) bool { return len(childrenOf(pid)) == 1 })
		if i >= 0 {
			guest = guests[i]
		}
		return i >= 0 && len(guests) == 1 && len(w.sites()) == 1
	})
	return guest
}

func TestARunTakesASpareOnce(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		w.env = append(w.env, "BAILEY_POOL=1")
		w.write("file", "given\n")
		spare := w.awaitSpare()
		run, release := w.held(boxed("cat file; cat", "--workspace", ".")...)
		run.printed("given\n")
		if !slices.ContainsFunc(processesWith("cat file; cat"), func(pid int) bool { return slices.Contains(childrenOf(spare), pid) }) {
			t.Error("the program is not in the spare")
		}
		release()
		run.wait().exits(0)
		eventually(t, "the used box is gone", func() bool { return !alive(spare) })

		spare = w.awaitSpare()
		must(t, syscall.Kill(spare, syscall.SIGKILL))
		eventually(t, "the spare is dead", func() bool { return !alive(spare) && len(ofThreads(spare, "stat")) == 1 })
		w.box("echo $BAILEY_ATTEMPT").exits(0).prints("1\n")

		spare = w.awaitSpare()
		w.killDaemon()
		eventually(t, "the spare has died with its daemon", func() bool { return !alive(spare) })
		w.awaitSpare()
		w.bailey("down").exits(0)
		if left := w.sites(); left != nil {
			t.Errorf("left behind: %v", left)
		}
	})
}

func TestSparesDoNotKeepADaemonUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "BAILEY_POOL=1", "BAILEY_IDLE=3s")
	spare, daemon := w.awaitSpare(), w.daemonPID()
	eventually(t, "the daemon and its spare are gone", func() bool { return !alive(daemon) && !alive(spare) && w.sites() == nil })
}

func TestADrainedHostKeepsNoSpare(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "BAILEY_POOL=1")
	spare := w.awaitSpare()
	for name := range w.hosts() {
		w.bailey("hosts", "drain", name).exits(0)
	}
	eventually(t, "the spare is gone", func() bool { return !alive(spare) && w.sites() == nil })
}
