package conformance

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// methodVariable, if set, is how memory, CPU and process limits must be enforced.
const methodVariable = "BAILEY_TEST_METHOD"

func limited(spec box.Spec, limits manifest.Resources) box.Spec {
	spec.Resources = limits
	return spec
}

// enforces reports whether the rung offers a limit. If not, it requires a refusal.
func (r *rig) enforces(how host.Enforcement, limits manifest.Resources) bool {
	r.Helper()
	if how.Gap == nil {
		return true
	}
	r.refuses(limited(r.command("true"), limits), box.ReasonLimitUnenforceable, "limit cannot be enforced")
	if r.walled() && os.Geteuid() == 0 {
		testneed.Missing(r, how.Gap.Message)
	}
	return false
}

func TestTheOfferSaysHowEachLimitIsEnforced(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		want := host.Method(os.Getenv(methodVariable))
		for resource, how := range r.offer.Limits.All() {
			if (how.Method == "") == (how.Gap == nil) || !r.walled() && how.Gap == nil {
				t.Errorf("%s: %+v", resource, how)
			}
			if want != "" && r.walled() && resource != "disk" && how.Method != want && how.Method != host.InGuest {
				t.Errorf("%s: %+v, want %s", resource, how, want)
			}
		}
	})
}

func TestMemoryLimit(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		limits := manifest.Resources{Memory: 48 << 20}
		if !r.enforces(r.offer.Limits.Memory, limits) {
			return
		}
		r.run(limited(r.command(subject(), "hog", "16"), limits)).prints("held")
		tooMuch := strconv.Itoa(max(96, int((limits.Memory+r.allowance)>>20)))
		r.run(limited(r.shell(`echo before; exec "$subject" hog $1`, tooMuch), limits)).fails(box.OutOfMemory, box.ReasonMemoryLimit).said("before")
		if child := r.run(limited(r.shell(`echo kept >file; "$subject" hog $1; echo survived; exit 3`, tooMuch), limits)); r.allowance == 0 {
			child.ends(box.Exited, 3).said("survived")
		} else if got := r.read(child.fails(box.OutOfMemory, box.ReasonMemoryLimit).save().Workspace, "file"); got != "kept\n" {
			r.Errorf("saved %q", got)
		}
		r.run(limited(r.shell(`kill -KILL $$`), limits)).ends(box.Exited, 137)
	})
}

func TestCPULimit(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		limits := manifest.Resources{CPUs: 200}
		if !r.enforces(r.offer.Limits.CPUs, limits) {
			return
		}
		// A busy machine can only make the share smaller.
		if r.kernel == gvisorKernel {
			// Another kernel cannot tell the time that it ran from the time that it was held back.
			r.run(limited(r.shell(`echo ready; while :; do :; done`), limits)).await("ready")
			if share := hostShare(t); share > 260 {
				t.Errorf("got %d thousandths of a core", share)
			}
			return
		}
		output := r.run(limited(r.command(subject(), "burn"), limits)).ends(box.Exited, 0).stdout.String()
		if share, err := strconv.Atoi(strings.TrimSpace(output)); err != nil || share > 260 {
			t.Errorf("got %q thousandths of a core", output)
		}
	})
}

// hostShare waits for the host's processes of the test's boxes to use half a
// second of processor time, and returns the thousandths of a core that they got.
func hostShare(t *testing.T) int {
	const tick = 10 * time.Millisecond
	pids := processesUnder(os.Getpid())
	used := func() (total time.Duration) {
		for _, pid := range pids {
			stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
			if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 12 {
				user, _ := strconv.Atoi(fields[11])
				system, _ := strconv.Atoi(fields[12])
				total += time.Duration(user+system) * tick
			}
		}
		return total
	}
	began, before := time.Now(), used()
	eventually(t, "the box to use the processor", func() bool { return used()-before >= 500*time.Millisecond })
	return int(1000 * (used() - before) / time.Since(began))
}

func TestProcessLimit(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		limits := manifest.Resources{Pids: 24}
		if !r.enforces(r.offer.Limits.Pids, limits) {
			return
		}
		for _, level := range []grant.Exec{grant.ExecSandboxed, grant.ExecFull} {
			spec := limited(r.command(subject(), "forks", "/bin/sleep"), limits)
			spec.Grant.Exec = level
			output, count := r.run(spec).ends(box.Exited, 0).stdout.String(), 0
			if _, err := fmt.Sscanf(output, "fork=EAGAIN\n%d", &count); err != nil || count > 24 || count < 24-r.guestThreads {
				r.Errorf("%v, with a limit of 24: %q", level, output)
			}
		}
		r.run(limited(r.command("echo", "alone"), manifest.Resources{Pids: 1})).prints("alone")

		// The guest goes on serving a program that has no process to spare.
		full := r.run(limited(r.shell(`trap 'echo stopped; exit 4' TERM; (while :; do sleep 600 & done) 2>/dev/null
			echo full; while :; do :; done`), limits)).await("full")
		full.save()
		full.Terminate()
		full.ends(box.Exited, 4).said("full stopped")
	})
}

func TestOrphansAreReaped(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		spec := r.shell(`i=0; while [ $i -lt 300 ]; do (true &) || exit 1; i=$((i+1)); done
			while [ "$(cat /proc/[0-9]*/status 2>/dev/null | grep -c "^PPid:.$PPID\$")" != 1 ]; do :; done; exit 5`)
		if r.offer.Limits.Pids.Gap == nil {
			spec.Resources.Pids = 128
		}
		r.run(spec).ends(box.Exited, 5)
	})
}

func TestDiskLimit(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		limits := manifest.Resources{Disk: 8 << 20}
		if !r.enforces(r.offer.Limits.Disk, limits) {
			return
		}
		b := r.run(limited(r.shell(`head -c 4000000 /dev/zero >file && ln file same && echo fits`), limits)).prints("fits")
		if got := len(r.read(b.save().Workspace, "file")); got != 4000000 {
			t.Errorf("saved %d bytes", got)
		}
		for _, script := range []string{
			`for place in . ~ /tmp; do head -c 3500000 /dev/zero >$place/file || exit; done`,
			`head -c 12000000 /dev/zero >/usr/bin/bailey-test`,
			`"$subject" hoard locked 12`,
		} {
			spec := limited(r.shell(script), limits)
			if strings.Contains(script, "/usr") {
				spec.Grant.Filesystem, spec.Resources.Disk = grant.FilesystemFull, 11<<20
			}
			r.run(spec).fails(box.OutOfDisk, box.ReasonDiskLimit)
		}

		// A fixed disk refuses the write, and has room again once the file is closed.
		deleted := r.run(limited(r.command(subject(), "hoard", "deleted", "12"), limits))
		if r.offer.Limits.Disk.Method == host.Polled {
			deleted.fails(box.OutOfDisk, box.ReasonDiskLimit)
		} else if deleted.Wait(); !strings.Contains(deleted.stderr.String(), "no space left") {
			t.Errorf("stderr: %s", &deleted.stderr)
		}

		spec := limited(r.command("true"), limits)
		spec.Files.Workspace = r.tree(map[string]string{"large": strings.Repeat("x", 9<<20)})
		if _, err := r.Start(t.Context(), spec, box.Ports{}); !problem.Is(err, box.ReasonDiskLimit) {
			t.Errorf("a workspace over the limit: %v", err)
		}
		if r.kernel != machineKernel { // Its guest restores both alike, and is slow to boot.
			spec.Capsule, spec.Files = spec.Files.Workspace, box.Files{}
			if _, err := r.Start(t.Context(), spec, box.Ports{}); !problem.Is(err, box.ReasonDiskLimit) || !strings.Contains(err.Error(), "capsule") {
				t.Errorf("a capsule over the limit: %v", err)
			}
		}
	})
}

// BenchmarkTrue is the part of `bailey run -- true` that a rung is responsible for. Only start, wait and save hold up a pooled run.
func BenchmarkTrue(b *testing.B) {
	for _, name := range chosen(b) {
		b.Run(string(name), func(b *testing.B) {
			r := newRig(b, name)
			spec := r.command("true")
			spec.Mounts = nil
			if r.offer.Limits.Pids.Gap == nil {
				spec.Resources.Pids = 4096
			}
			if r.offer.Limits.Memory.Gap == nil {
				spec.Resources.Memory = 1 << 30
			}
			phases, last := map[string][]float64{}, time.Now()
			lap := func(phase string) {
				phases[phase], last = append(phases[phase], time.Since(last).Seconds()*1000), time.Now()
			}
			for b.Loop() {
				spares := r.newPool()
				r.must(spares.Stock(b.Context(), r.Rung, spec))
				lap("boot")
				// The launcher is still starting.
				time.Sleep(100 * time.Millisecond)
				last = time.Now()
				started, err := spares.Start(b.Context(), r.Rung, spec, box.Ports{})
				r.must(err)
				lap("start")
				ended := (&running{Box: started, rig: r}).ends(box.Exited, 0)
				lap("wait")
				ended.save()
				lap("save")
				r.must(started.Destroy())
				lap("destroy")
			}
			b.ReportMetric(0, "ns/op")
			for phase, took := range phases {
				b.ReportMetric(slices.Sorted(slices.Values(took))[len(took)/2], "ms/"+phase)
			}
		})
	}
}

func BenchmarkProbe(b *testing.B) {
	r := newRig(b, manifest.RungNamespace)
	for b.Loop() {
		if gap := r.Probe(b.Context()).Gap; gap != nil {
			b.Fatal(gap)
		}
	}
}
