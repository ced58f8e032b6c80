package conformance

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/proctree"
	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/gvisor"
	ladder "github.com/bailey-runtime/bailey/services/perimeter/internal/rungs"
)

// kernel is what answers a program's system calls.
type kernel uint8

const (
	// hostKernel makes the program's processes the host's too.
	hostKernel kernel = iota
	// gvisorKernel has a /proc, /sys and /dev of its own making, and counts time in ticks.
	gvisorKernel
	// machineKernel is a Linux of the box's own. Unless a test says otherwise, it shows what the host's does.
	machineKernel
)

// traits are the ways in which rungs may differ. All else is the same on each.
type traits struct {
	kernel kernel
	// needs lists the reasons for a gap that are the host's fault and not the rung's.
	needs []problem.Reason
	// provide gives a box sh, the usual commands, and the subject at its path on the host.
	provide func(*box.Spec)
	// showsHost says that a box can have mounts and the host's system directories.
	showsHost bool
	// allowance, unless zero, says that the memory limit is on the box as a whole,
	// with this much added for its kernel. Passing it ends every process.
	allowance manifest.Bytes
	// guestThreads is how many of the guest's threads may count against the process limit.
	guestThreads int
}

// rungs are the rungs under test.
var rungs = map[manifest.Rung]traits{
	manifest.RungProcess: {provide: mountSubject, showsHost: true},
	manifest.RungNamespace: {
		provide: mountSubject, showsHost: true,
		needs: []problem.Reason{box.ReasonUsernsBlocked, box.ReasonKernelTooOld},
	},
	manifest.RungGvisor: {
		kernel: gvisorKernel, provide: mountSubject, showsHost: true,
		needs:     []problem.Reason{box.ReasonUsernsBlocked, box.ReasonKernelTooOld, box.ReasonToolMissing},
		allowance: gvisor.MemoryAllowance, guestThreads: 8,
	},
	manifest.RungFirecracker: machineTraits, manifest.RungQEMU: machineTraits, manifest.RungQEMUEmulated: machineTraits,
}

// made is a rung exactly as the perimeter has it.
var made = ladder.New

func mountSubject(spec *box.Spec) { spec.Mounts = []manifest.Mount{manifest.Mount(subject())} }

// by picks what is expected of the rig's kernel. A kernel that is left out fails the test.
func by[T any](r *rig, expected map[kernel]T) T {
	r.Helper()
	want, known := expected[r.kernel]
	if !known && r.kernel == machineKernel {
		want, known = expected[hostKernel]
	}
	if !known {
		r.Fatalf("this test does not say what to expect of the %s rung's kernel", r.name)
	}
	return want
}

// variants are cases that differ only within the guest's own code, which the
// other rungs run too. A machine takes seconds to boot, and gets the first.
func variants[T any](r *rig, cases ...T) []T {
	if r.kernel == machineKernel {
		return cases[:1]
	}
	return cases
}

// patience is how long a test waits for what must happen. Only a failure takes that long.
var patience = configIn("").BootTimeout

// rig is one rung with a directory of its own.
type rig struct {
	testing.TB
	box.Rung
	traits
	name   manifest.Rung
	config box.Config
	offer  host.RungOffer
	store  *treetest.Store
	// spoilt counts the spares that could not be used.
	spoilt *atomic.Int32
}

var probed = map[manifest.Rung]host.RungOffer{}

func newRig(t testing.TB, name manifest.Rung, private ...string) *rig {
	t.Helper()
	config := configIn(filepath.Join(t.TempDir(), "boxes"))
	config.Private = private
	r := &rig{TB: t, Rung: made(name, config), traits: rungs[name], name: name, config: config, store: treetest.New(), spoilt: &atomic.Int32{}}
	// Like the perimeter, the suite probes a costly rung only once.
	if r.offer = probed[name]; r.offer.Rung == "" {
		r.offer = r.Probe(t.Context())
	}
	if _, costly := r.Rung.(box.Costly); costly {
		probed[name] = r.offer
	}
	if r.offer.Gap != nil {
		if slices.Contains(r.needs, r.offer.Gap.Reason) {
			testneed.Missing(t, r.offer.Gap.Message)
		}
		t.Fatal(r.offer.Gap)
	}
	t.Cleanup(func() {
		if left, _ := os.ReadDir(config.Dir); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
	return r
}

// everyRung runs test on each rung.
func everyRung(t *testing.T, test func(*testing.T, *rig)) {
	for _, name := range chosen(t) {
		t.Run(string(name), func(t *testing.T) { test(t, newRig(t, name)) })
	}
}

// everyWalledRung runs test on each rung that puts walls around a program.
func everyWalledRung(t *testing.T, test func(*testing.T, *rig)) {
	for _, name := range chosen(t) {
		if name != manifest.RungProcess {
			t.Run(string(name), func(t *testing.T) { test(t, newRig(t, name)) })
		}
	}
}

// everyRungThatShowsTheHost runs test on each walled rung that has mounts and
// the host's system directories. The others must refuse a mount.
func everyRungThatShowsTheHost(t *testing.T, test func(*testing.T, *rig)) {
	everyWalledRung(t, func(t *testing.T, r *rig) {
		if r.showsHost {
			test(t, r)
		} else if r.Check(mounting(r.command("true"), subject())) == nil {
			t.Error("a mount is accepted by a rung that has none")
		}
	})
}

func (r *rig) walled() bool { return r.name != manifest.RungProcess }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// command is the default grant with a program.
func (r *rig) command(argv ...string) box.Spec {
	spec := box.Spec{
		Grant: grant.Grant{Filesystem: grant.FilesystemReadWrite, Exec: grant.ExecSandboxed},
		Argv:  argv,
		Env:   []string{"subject=" + subject()},
		Blobs: r.store,
	}
	r.provide(&spec)
	return spec
}

func (r *rig) shell(script string, args ...string) box.Spec {
	return r.command(append([]string{"sh", "-c", script, "sh"}, args...)...)
}

// tree stores files, all of them executable.
func (r *rig) tree(files map[string]string) digest.Digest {
	dir := r.TempDir()
	for name, content := range files {
		r.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	summary, err := tree.Scan(r.Context(), dir, r.store, tree.ScanOptions{})
	r.must(err)
	return summary.ID
}

// read returns a file of a stored tree, or "absent".
func (r *rig) read(id digest.Digest, name string) string {
	r.Helper()
	finder, err := tree.NewFinder(r.Context(), r.store, id)
	r.must(err)
	entry, err := finder.Find(r.Context(), name)
	r.must(err)
	if entry.Kind == tree.Absent {
		return "absent"
	}
	var content bytes.Buffer
	_, err = content.ReadFrom(tree.NewReader(r.Context(), r.store, entry.Content))
	r.must(err)
	return content.String()
}

// text is output that can be read while it is written.
type text struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (t *text) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.Write(p)
}

func (t *text) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.String()
}

// running is a box under test.
type running struct {
	box.Box
	rig            *rig
	stdout, stderr text
}

func (r *rig) start(spec box.Spec, ports box.Ports) *running {
	r.Helper()
	b := &running{rig: r}
	if ports.Stdout == nil {
		ports.Stdout = &b.stdout
	}
	ports.Stderr = &b.stderr
	var err error
	b.Box, err = r.Start(r.Context(), r.located(spec), ports)
	r.must(err)
	watchdog := time.AfterFunc(patience, b.Kill)
	r.Cleanup(func() {
		watchdog.Stop()
		if err := b.Destroy(); err != nil {
			r.Error(err)
		}
	})
	return b
}

func (r *rig) run(spec box.Spec) *running {
	r.Helper()
	return r.start(spec, box.Ports{})
}

// ends requires an end of that kind and status.
func (b *running) ends(kind box.EndKind, status int) *running {
	b.rig.Helper()
	if end := b.Wait(); end.Kind != kind || end.Status != status {
		b.rig.Fatalf("ended %+v, want kind %d and status %d\nstdout: %.2000s\nstderr: %.2000s", end, kind, status, &b.stdout, &b.stderr)
	}
	return b
}

// fails requires an end of that kind, with a problem that has the reason and a fix.
func (b *running) fails(kind box.EndKind, reason problem.Reason) *running {
	b.rig.Helper()
	if end := b.Wait(); end.Kind != kind || end.Problem == nil || end.Problem.Reason != reason || end.Problem.Hint == "" {
		b.rig.Fatalf("ended %+v, want kind %d for %s\nstdout: %.2000s\nstderr: %.2000s", end, kind, reason, &b.stdout, &b.stderr)
	}
	return b
}

// said requires that stdout holds these words, however they are spaced.
func (b *running) said(want string) *running {
	b.rig.Helper()
	if !slices.Equal(strings.Fields(b.stdout.String()), strings.Fields(want)) {
		b.rig.Fatalf("stdout: %.2000s\nwant: %s\nstderr: %.2000s", &b.stdout, want, &b.stderr)
	}
	return b
}

// prints requires success with these words.
func (b *running) prints(want string) *running {
	b.rig.Helper()
	return b.ends(box.Exited, 0).said(want)
}

func (b *running) await(word string) *running {
	b.rig.Helper()
	printed := func() bool { return strings.Contains(b.stdout.String(), word) }
	defer func() {
		if !printed() {
			b.rig.Logf("stdout: %.2000s\nstderr: %.2000s", &b.stdout, &b.stderr)
		}
	}()
	eventually(b.rig, "the program to print "+word, printed)
	return b
}

func (b *running) save() box.Files {
	b.rig.Helper()
	files, err := b.Save(b.rig.Context(), b.rig.store)
	b.rig.must(err)
	return files
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for poll := time.Tick(2 * time.Millisecond); !holds(); {
		select {
		case <-poll:
		case <-ctx.Done():
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// refuses requires that Check and Start both refuse spec, and that the message holds named.
func (r *rig) refuses(spec box.Spec, reason problem.Reason, named string) {
	r.Helper()
	started, startErr := r.Start(r.Context(), spec, box.Ports{})
	if startErr == nil {
		r.must(started.Destroy())
	}
	for _, err := range []error{r.Check(spec), startErr} {
		if !problem.Is(err, reason) || !strings.Contains(err.Error(), named) || problem.From(err).Hint == "" {
			r.Errorf("got %v, want %s naming %q, with a fix", err, reason, named)
		}
	}
}

// processesWith lists the host's processes that have marker in their command line.
func processesWith(marker string) (dirs []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(marker)) {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	return dirs
}

// processesUnder lists the host's live processes that descend from pid. Under
// this process, they are those of the running test's boxes, whatever their rung.
func processesUnder(pid int) (pids []int) {
	proctree.Walk(pid, func(each int) {
		if each != pid && isLive(each) {
			pids = append(pids, each)
		}
	})
	return pids
}

func isLive(pid int) bool {
	return slices.ContainsFunc(proctree.Threads(pid), func(tid int) bool {
		state := proctree.StatusOf(pid, tid).State
		return state != proctree.Gone && state != proctree.Zombie
	})
}

// nothingRuns requires that no process of a box is left on the host.
func (b *running) nothingRuns(marker string) {
	r := b.rig
	r.Helper()
	if r.kernel == machineKernel {
		// The machine stays up to be saved. What still ran in it would change its files.
		if first := b.save(); first != b.save() {
			r.Error("the files still change")
		}
		r.must(b.Destroy())
	}
	if marked, under := processesWith(marker), processesUnder(os.Getpid()); marked != nil || under != nil {
		r.Errorf("still running: %v %v", marked, under)
	}
}

// can is a shell function that prints whether a command worked.
const can = `can() { if (eval "$1") >/dev/null 2>&1; then echo yes; else echo no; fi; }; `
