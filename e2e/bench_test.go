package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

// The targets, as multiples of `runc run`.
const (
	warmTarget = 2
	coldTarget = 10
)

// BenchmarkStart times whole commands, interleaved so that all meet the same noise.
func BenchmarkStart(b *testing.B) {
	needRoot(b)
	needProgram(b, "runc")
	w, cold := newWorld(b), newWorld(b)
	bundle(w)
	w.bailey("run", "--", "true").exits(0)
	samples := map[string][]time.Duration{}
	measure := func(name string, run func() result) {
		start := time.Now()
		r := run()
		samples[name] = append(samples[name], time.Since(start))
		r.exits(0)
		// Clean-up that outlasts one command must not be charged to the next.
		time.Sleep(100 * time.Millisecond)
	}
	for b.Loop() {
		for i := range 50 {
			measure("runc", func() result {
				return w.exec(nil, "runc", "--root", w.dir+"/runc", "run", fmt.Sprint("bench-", os.Getpid(), "-", i))
			})
			measure("warm", func() result { return w.bailey("run", "--", "true") })
			measure("cold", func() result { return cold.bailey("run", "--", "true") })
			cold.sh("bailey down; rm -r " + cold.home)
		}
	}
	quantile := func(name string, q float64) float64 {
		sorted := slices.Sorted(slices.Values(samples[name]))
		return sorted[int(q*float64(len(sorted)-1))].Seconds() * 1000
	}
	fmt.Printf("\n%-42s %9s %9s %7s %7s\n", "", "median", "p95", "ratio", "target")
	for _, row := range []struct {
		name, what string
		target     float64
	}{
		{"runc", "runc run", 1},
		{"warm", "bailey run -- true, warm", warmTarget},
		{"cold", "bailey run -- true, no daemon and no home", coldTarget},
	} {
		ratio := quantile(row.name, 0.5) / quantile("runc", 0.5)
		fmt.Printf("%-42s %6.1f ms %6.1f ms %6.2fx %6.0fx\n", row.what, quantile(row.name, 0.5), quantile(row.name, 0.95), ratio, row.target)
		b.ReportMetric(ratio, row.name+"/runc")
		if ratio > row.target {
			b.Errorf("%s misses its target", row.what)
		}
	}
	b.ReportMetric(0, "ns/op")
}

// bundle makes runc's default container, with the host's system directories for a root, as a box has.
func bundle(w *world) {
	w.sh("runc spec; mkdir rootfs")
	spec := parse[map[string]json.RawMessage](w.t, w.read("config.json"))
	process := parse[map[string]json.RawMessage](w.t, string(spec["process"]))
	process["terminal"], process["args"] = []byte("false"), []byte(`["true"]`)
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
