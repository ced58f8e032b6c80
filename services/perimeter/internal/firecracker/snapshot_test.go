package firecracker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// The ways in which a machine comes about, as requests that start or save one.
const (
	cold     = "actions "
	made     = "actions snapshot/create "
	restored = "snapshot/load "
)

// nursery is a monitor with a shelf.
type nursery struct {
	host
	vm.Monitor
	t *testing.T
}

func newNursery(t *testing.T, acts behaviour) nursery {
	n := nursery{newHost(t, acts), New(), t}
	t.Cleanup(func() { n.checkNothingLeft(t) })
	return n
}

// starts requires a machine that comes about in this way, and whose guest answers.
func (n nursery) starts(want string, edit func(*vm.Plan)) (*booted, []call) {
	n.t.Helper()
	before := len(n.calls(n.t))
	b, err := n.bootWith(n.t.Context(), n.Monitor, func(_ *hostbox.Site, plan *vm.Plan) {
		if plan.Snapshots = n.path("shelf"); edit != nil {
			edit(plan)
		}
	})
	must(n.t, err)
	n.t.Cleanup(func() { must(n.t, b.site.Clear()) })
	channel, err := b.machine.Channel(n.t.Context())
	must(n.t, err)
	defer channel.Close()
	_, err = io.ReadFull(channel, make([]byte, len(guestHello)))
	must(n.t, err)
	calls, got := n.calls(n.t)[before:], ""
	for _, c := range calls {
		if path := strings.TrimPrefix(c.Request, "PUT /"); path == "actions" || strings.HasPrefix(path, "snapshot/") || path == "SEED" {
			got += path + " "
		}
	}
	// Only the machine that is handed out is ever given a seed.
	if want += "SEED "; got != want {
		n.t.Fatalf("got %s, want %s", got, want)
	}
	return b, calls
}

func (n nursery) shelved() []string {
	found, _ := filepath.Glob(n.path("shelf/*"))
	return found
}

func (n nursery) warns(words string) {
	n.t.Helper()
	_, warnings := n.Describe(n.t.Context())
	if last := warnings[len(warnings)-1]; last.Reason != ReasonNoSnapshot || !strings.Contains(last.Message, words) {
		n.t.Errorf("the warnings are %v, want one that says %q", warnings, words)
	}
}

func TestMachinesOfOneShapeShareASnapshotThatNoneCanChange(t *testing.T) {
	n := newNursery(t, works)
	first, firstCalls := n.starts(made+restored, nil)
	n.Monitor = New()
	second, secondCalls := n.starts(restored, nil)

	var got strings.Builder
	for _, c := range firstCalls {
		fmt.Fprintf(&got, "%s %s\n", c.Request, c.Body)
	}
	for _, want := range []string{
		`PUT /machine-config {"mem_size_mib":192,"smt":false,"track_dirty_pages":true,"vcpu_count":2}`,
		`PATCH /vm {"state":"Paused"}` + "\n" + `PUT /snapshot/create {"mem_file_path":"/memory","snapshot_path":"/state","snapshot_type":"Diff"}`,
		`PUT /snapshot/load {"snapshot_path":"/state","mem_backend":{"backend_type":"File","backend_path":"/memory"},"resume_vm":true}`,
	} {
		if !strings.Contains(got.String(), want) {
			t.Errorf("the API got\n%swithout\n%s", &got, want)
		}
	}
	if a, b := firstCalls[len(firstCalls)-1].Body, secondCalls[len(secondCalls)-1].Body; slices.Equal(a, b) {
		t.Errorf("both were seeded with %s", a)
	}
	if running := n.processes(); len(running) != 2 || *first.site.Owner == *second.site.Owner {
		t.Errorf("the VMMs are %v, of %v and %v", running, first.site.Owner, second.site.Owner)
	}
	for _, b := range []*booted{first, second} {
		checkConfined(t, b.vmm, b.site)
		for _, name := range []string{stateFile, memoryFile} {
			var info unix.Stat_t
			path := fmt.Sprintf("/proc/%d/root/%s", b.vmm, name)
			must(t, unix.Stat(path, &info))
			if _, err := os.OpenFile(path, os.O_WRONLY, 0); !errors.Is(err, unix.EROFS) || info.Uid != 0 || info.Mode&0o222 != 0 {
				t.Errorf("the %s is user %d's with mode %o, and opening it to write gives %v", name, info.Uid, info.Mode, err)
			}
		}
	}
}

func TestAnotherShapeHasAnotherSnapshot(t *testing.T) {
	h := newHost(t, works)
	seen := map[digest.Digest]string{}
	b := berth{install: &install{}, plan: vm.Plan{Kernel: h.path("vmlinux"), Initramfs: h.path("initrd"), Scratch: h.path("record")}}
	grow := func(name string) func() { return func() { must(t, os.Truncate(h.path(name), 1)) } }
	for name, change := range map[string]func(){
		"kernel": grow("vmlinux"), "guest": grow("initrd"), "scratch": grow("record"), "image": func() { b.plan.Root = h.path("image") },
		"memory": func() { b.plan.MemoryMiB++ }, "processors": func() { b.plan.VCPUs++ },
		"arguments": func() { b.plan.Args = []string{"quiet"} }, "monitor": func() { b.install.stamp = "newer" },
	} {
		before, err := b.shape()
		must(t, err)
		seen[before] = name
		change()
		if after, err := b.shape(); err != nil || seen[after] != "" {
			t.Errorf("another %s makes no new shape (%v)", name, err)
		}
	}
}

func TestAMachineIsBootedIfItCannotBeRestored(t *testing.T) {
	t.Run("damaged", func(t *testing.T) {
		n := newNursery(t, works)
		n.starts(made+restored, nil)
		must(t, os.Truncate(filepath.Join(n.shelved()[0], stateFile), 1))
		n.starts(restored+cold, nil)
		n.warns("damaged")
		n.starts(cold, nil)
		n.Monitor.(*monitor).setbackAt = time.Now().Add(-setbackPause)
		n.starts(made+restored, nil)
	})
	for acts, c := range map[behaviour]struct{ way, says string }{refusesDump: {made + cold, "no room"}, diesOnRestore: {made + restored + cold, "exited"}} {
		t.Run(string(acts), func(t *testing.T) {
			n := newNursery(t, acts)
			n.starts(c.way, nil)
			if n.warns(c.says); n.shelved() != nil {
				t.Errorf("%v is kept", n.shelved())
			}
		})
	}
	t.Run("no shelf", func(t *testing.T) {
		n := newNursery(t, works)
		n.starts(cold, func(plan *vm.Plan) { plan.Snapshots = n.path("image/shelf") })
		n.warns("not a directory")
	})
	t.Run("another is being made", func(t *testing.T) {
		n := newNursery(t, works)
		must(t, slot{n.path("shelf"), "other"}.fill(tree.Owner{}, func([]boundFile) error {
			n.starts(cold, nil)
			return nil
		}))
		n.starts(made+restored, nil)
	})
}

func TestAKernelThatDoesNotBootIsTriedOnce(t *testing.T) {
	n := newNursery(t, guestPanics)
	_, err := n.boot(t.Context(), func(_ *hostbox.Site, plan *vm.Plan) { plan.Snapshots = n.path("shelf") })
	jailers := slices.DeleteFunc(n.calls(t), func(c call) bool { return c.Args == nil })
	if !problem.Is(err, box.ReasonBootFailed) || len(jailers) != 1 || n.shelved() != nil {
		t.Errorf("got %v after %d tries, and %v is kept", err, len(jailers), n.shelved())
	}
}

func TestAShelfKeepsWhatWasUsedLast(t *testing.T) {
	testneed.Root(t)
	shelf := t.TempDir()
	must(t, errors.Join(os.Mkdir(shelf+"/of-an-earlier-boot", 0o700), os.MkdirAll(shelf+"/"+workDir+"/left", 0o700)))
	var slots []slot
	kept := func(want ...slot) {
		t.Helper()
		entries, err := os.ReadDir(shelf)
		if err != nil || len(entries) != len(want) || slices.ContainsFunc(want, func(s slot) bool { return s.bytes() == 0 }) {
			t.Fatalf("the shelf has %v (%v), want %v", entries, err, want)
		}
	}
	for i := range maxSnapshots + 1 {
		s, err := slotOf(shelf, digest.Of([]byte{byte(i)}))
		must(t, err)
		must(t, s.fill(tree.Owner{}, func(files []boundFile) error { return os.WriteFile(files[1].Source, make([]byte, 8<<10), 0) }))
		must(t, os.Chtimes(s.dir(), time.Time{}, time.Unix(int64(i+1), 0)))
		slots = append(slots, s)
		slots[0].use()
	}
	kept(slices.Concat(slots[:1], slots[2:])...)
	prune(shelf, maxSnapshots, 2*slots[0].bytes())
	kept(slots[0], slots[maxSnapshots])
}
