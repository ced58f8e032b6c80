package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func (w *world) runc(args ...string) *exec.Cmd {
	return w.command("runc", append([]string{"--root", w.dir + "/runc"}, args...)...)
}

// BenchmarkStart times `true` in a fresh box. A peer that is not installed is left out.
func BenchmarkStart(b *testing.B) {
	needRoot(b)
	needProgram(b, "runc")
	w, unpooled, cold := newWorld(b), newWorld(b, "BAILEY_POOL=0"), newWorld(b)
	bundle(w, `["true"]`)
	containers := 0
	contain := func(program string, flags ...string) func() result {
		return func() result {
			containers++
			return w.exec(nil, program, append(flags, "--root", w.dir+"/"+program, "run", fmt.Sprint("bench-", os.Getpid(), "-", containers))...)
		}
	}
	start := func(w *world, flags ...string) func() result {
		return func() result { return w.bailey(slices.Concat([]string{"run"}, flags, []string{"--", "true"})...) }
	}
	const runc, runsc, gvisor = "runc run", "runsc run", "--rung=gvisor"
	const namespace, hurried = "bailey run, namespace", ", back to back"
	starters := []struct {
		needs string
		row   figure
		run   func() result
	}{
		{"bwrap", figure{What: "bubblewrap", Against: runc}, func() result {
			return w.exec(nil, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true")
		}},
		{"runc", figure{What: runc}, contain("runc")},
		{"runc", figure{What: namespace, Against: runc, AtMost: 1}, start(w)},
		{"runc", figure{What: "bailey run, namespace, no pool", Against: runc}, start(unpooled)},
		{"runc", figure{What: "bailey run, no daemon and no home", Against: runc, AtMost: 10}, start(cold)},
		{"srt", figure{What: "sandbox-runtime", Against: runc}, func() result { return w.exec(nil, "srt", "true") }},
		{"runsc", figure{What: runsc}, contain("runsc", "--platform=ptrace", "--network=none")},
		{"runsc", figure{What: "bailey run, gvisor", Against: runsc, AtMost: 0.5}, start(w, gvisor)},
		{"runsc", figure{What: "bailey run, gvisor, no pool", Against: runsc}, start(unpooled, gvisor)},
	}
	var rows []figure
	runs := map[string]func() result{}
	for _, s := range starters {
		if _, err := exec.LookPath(s.needs); err != nil {
			fmt.Printf("left out %s: %s is not on PATH\n", s.row.What, s.needs)
			continue
		}
		// The second run of a shape earns it a spare.
		for range 3 {
			s.run().exits(0)
		}
		rows, runs[s.row.What] = append(rows, s.row), s.run
	}
	took := samples{}
	for b.Loop() {
		for range 50 {
			cold.sh("bailey down; rm -r " + cold.home)
			for _, row := range rows {
				if took.time(row.What, runs[row.What]); strings.Contains(row.What, "gvisor") {
					time.Sleep(200 * time.Millisecond) // Its next spare is booting.
				}
			}
		}
		// With no pause, each run pays for the removal of the last box and the boot of the next.
		for range 10 {
			for _, name := range []string{runc, namespace} {
				for range 10 {
					began := time.Now()
					runs[name]().exits(0)
					took[name+hurried] = append(took[name+hurried], time.Since(began).Seconds()*1000)
				}
				time.Sleep(100 * time.Millisecond)
			}
		}
	}
	took.report(b, "ms", append(rows, figure{What: runc + hurried}, figure{What: namespace + hurried, Against: runc + hurried})...)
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
	took := samples{}
	for b.Loop() {
		for range 50 {
			took.time("runc exec", func() result { return w.spawn(w.runc("exec", container, "true")).wait() })
			took.time("bailey exec", func() result { return w.bailey("exec", run, "--", "true") })
		}
	}
	took.report(b, "ms", figure{What: "runc exec"}, figure{What: "bailey exec", Against: "runc exec", AtMost: 1})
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
