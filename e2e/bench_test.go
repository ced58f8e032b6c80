package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// The targets, as multiples of `runc run` and of `runc exec`.
const (
	warmTarget = 2
	coldTarget = 10
	execTarget = 1
)

// timings are the times of whole commands, by name. Interleave them, so that all meet the same noise.
type timings map[string][]time.Duration

func (t timings) measure(name string, run func() result) {
	start := time.Now()
	r := run()
	t[name] = append(t[name], time.Since(start))
	r.exits(0)
	// Clean-up that outlasts one command must not be charged to the next.
	time.Sleep(100 * time.Millisecond)
}

// quantile is in milliseconds.
func (t timings) quantile(name string, q float64) float64 {
	sorted := slices.Sorted(slices.Values(t[name]))
	return sorted[int(q*float64(len(sorted)-1))].Seconds() * 1000
}

// contender is a row of a table. Its target is a multiple of the timing named runc.
type contender struct {
	name, what string
	target     float64
}

func (t timings) judge(b *testing.B, rows ...contender) {
	fmt.Printf("\n%-42s %9s %9s %7s %7s\n", "", "median", "p95", "ratio", "target")
	for _, row := range rows {
		ratio := t.quantile(row.name, 0.5) / t.quantile("runc", 0.5)
		fmt.Printf("%-42s %6.1f ms %6.1f ms %6.2fx %6.0fx\n", row.what, t.quantile(row.name, 0.5), t.quantile(row.name, 0.95), ratio, row.target)
		b.ReportMetric(ratio, row.name+"/runc")
		if ratio > row.target {
			b.Errorf("%s misses its target", row.what)
		}
	}
	b.ReportMetric(0, "ns/op")
}

func (w *world) runc(args ...string) *exec.Cmd {
	return w.command("runc", append([]string{"--root", w.dir + "/runc"}, args...)...)
}

func BenchmarkStart(b *testing.B) {
	needRoot(b)
	needProgram(b, "runc")
	w, cold := newWorld(b), newWorld(b)
	bundle(w, `["true"]`)
	w.bailey("run", "--", "true").exits(0)
	samples := timings{}
	for b.Loop() {
		for i := range 50 {
			samples.measure("runc", func() result { return w.spawn(w.runc("run", fmt.Sprint("bench-", os.Getpid(), "-", i))).wait() })
			samples.measure("warm", func() result { return w.bailey("run", "--", "true") })
			samples.measure("cold", func() result { return cold.bailey("run", "--", "true") })
			cold.sh("bailey down; rm -r " + cold.home)
		}
	}
	samples.judge(b,
		contender{"runc", "runc run", 1},
		contender{"warm", "bailey run -- true, warm", warmTarget},
		contender{"cold", "bailey run -- true, no daemon and no home", coldTarget},
	)
}

func BenchmarkExec(b *testing.B) {
	needRoot(b)
	needProgram(b, "runc")
	w, container := newWorld(b), fmt.Sprint("bench-exec-", os.Getpid())
	bundle(w, `["sh", "-c", "echo ready; exec sleep 3600"]`)
	open := w.spawn(w.runc("run", container))
	b.Cleanup(func() {
		w.spawn(w.runc("delete", "--force", container)).wait()
		open.wait()
	})
	open.printed("ready\n")
	// runc records the container a moment after it has let the program start.
	eventually(b, "runc can enter its container", func() bool { return w.spawn(w.runc("exec", container, "true")).wait().state.Success() })
	run := w.openBox()
	w.bailey("exec", run, "--", "true").exits(0)
	samples := timings{}
	for b.Loop() {
		for range 50 {
			samples.measure("runc", func() result { return w.spawn(w.runc("exec", container, "true")).wait() })
			samples.measure("exec", func() result { return w.bailey("exec", run, "--", "true") })
		}
	}
	samples.judge(b, contender{"runc", "runc exec", 1}, contender{"exec", "bailey exec RUN -- true, warm", execTarget})
}

// bundle makes runc's default container, with the host's system directories for a root, as a box has.
func bundle(w *world, args string) {
	w.sh("runc spec; mkdir rootfs")
	spec := parse[map[string]json.RawMessage](w.t, w.read("config.json"))
	process := parse[map[string]json.RawMessage](w.t, string(spec["process"]))
	process["terminal"], process["args"] = []byte("false"), []byte(args)
	mounts := parse[[]json.RawMessage](w.t, string(spec["mounts"]))
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			mounts = append(mounts, fmt.Appendf(nil, `{"destination": %q, "source": %[1]q, "type": "bind", "options": ["rbind", "ro"]}`, dir))
		}
	}
	var err error
	spec["process"], err = json.Marshal(process)
	must(w.t, err)
	spec["mounts"], err = json.Marshal(mounts)
	must(w.t, err)
	config, err := json.Marshal(spec)
	must(w.t, err)
	w.write("config.json", string(config))
}
