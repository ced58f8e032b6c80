package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// withMachines lets a world boot virtual machines.
func (w *world) withMachines() *world {
	w.t.Helper()
	needProgram(w.t, "qemu-system-x86_64")
	if runtime.GOARCH != "amd64" {
		w.t.Skip("virtual machines are x86-64 only")
	}
	kernel := os.Getenv("BAILEY_TEST_KERNEL")
	if installed, _ := filepath.Glob("/boot/vmlinuz-*"); kernel == "" && installed == nil {
		missing(w.t, "this test needs a kernel, installed or unpacked at $BAILEY_TEST_KERNEL")
	}
	w.env = append(w.env, "BAILEY_KERNEL="+kernel, "BAILEY_BOOT_TIMEOUT=2m")
	return w
}

func TestAFloorOfGvisorRunsUnderRunsc(t *testing.T) {
	needProgram(t, "runsc")
	bothUsers(t, func(t *testing.T, w *world) {
		w.box("true").exits(0)
		w.sh("test ! -e ../.cache/bailey/probes")
		host := w.sh("cat /proc/version").stdout
		run := w.box("cat /proc/version; echo x > f", "--floor", "gvisor", "--workspace", ".", asJSON).exits(0).ended("GoalMet", 0)
		if run.Rung != "gvisor" || !run.SecurityBoundary || run.Stdout == host {
			t.Fatalf("got %+v", run)
		}
		w.bailey("diff", "last").says("+x")
		w.sh("ls ../.cache/bailey/probes").prints("gvisor.json\n")
		w.bailey("doctor").exits(0).says("namespace     offered", "gvisor        offered; meets the floor Gvisor (runsc", "firecracker   not offered", "fix:")
	})
}

// Whether this host's KVM works is not for the test to know; that the answer is one of these two is.
func TestAFloorOfMicroVMGetsAMachineOrTheReason(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withMachines()
	w.env = append(w.env, "BAILEY_BOOT_TIMEOUT=10s")
	r := w.bailey(asJSON, "run", "--floor", "microvm", "--", "bailey-guest", "--version")
	if r.state.Success() {
		if run := r.ended("GoalMet", 0); run.Rung != "qemu" && run.Rung != "firecracker" {
			t.Fatalf("got %+v", run)
		}
		return
	}
	why := r.exits(8).says("MicroVm", "only namespace", "firecracker is not offered", "qemu is not offered").fails(refused, "floor_not_offered")
	if !strings.Contains(strings.ToLower(why.Message), "kvm") || w.accepted(why.RunID)["box.starting"] != 0 {
		t.Fatalf("got %+v", why)
	}
}

func TestAMonitorThatHangsOrCrashesIsARefusal(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withMachines()
	fake := w.dir + "/fake/qemu-system-x86_64"
	w.env = append(w.env, "BAILEY_BOOT_TIMEOUT=2s", "PATH="+w.dir+"/fake:"+w.bin+":/usr/bin:/bin")
	play := func(script string) {
		w.write(fake, "#!/bin/sh\n[ $1 = --version ] && exit\n"+script+"\n")
		w.sh("chmod 755 .. ../fake " + fake + "; bailey down")
	}
	refusal := func() result {
		r := w.box("echo ran", "--rung", "qemu-emulated", asJSON).exits(8)
		r.fails(refused, "rung_not_offered")
		return r
	}
	play("echo out of luck; exit 3")
	refusal().says("ended before its guest spoke", "out of luck")

	name := marker()
	play("exec /bin/sleep " + name)
	refusal().says("did not boot within 2s", "doctor --probe")
	remembered := func() string { return w.read("../.cache/bailey/probes/qemu-emulated.json") }
	first := remembered()
	w.bailey("down").exits(0)
	if refusal(); remembered() != first {
		t.Error("a new daemon probed again")
	}
	if w.bailey("doctor", "--probe").exits(0); remembered() == first {
		t.Error("--probe did not probe again")
	}
	if left := processesWith("sleep\x00" + name); left != nil {
		t.Errorf("processes %v are left", left)
	}
	w.sh("ls " + w.home + "/hosts/default/qemu-emulated").prints("")

	w.env = append(w.env, "BAILEY_KERNEL=/no/such/kernel")
	w.bailey("down").exits(0)
	refusal().says("/no/such/kernel")
}

func TestARunInAMachineSurvivesItsMonitor(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		ref, _ := startRegistry(t, "").push("app:1", shellImage(t, v1.Config{}))
		w.withMachines().write("given", "given\n")
		const script = `[ $BAILEY_ATTEMPT = 2 ] && exec cat given kept; echo kept > kept; bailey-guest checkpoint; echo ready; cat`
		cli, _ := w.held(boxed(script, "--rung", "qemu-emulated", "--image", ref, "--workspace", ".", "--memory", "128M")...)
		cli.printed("ready\n")
		w.killMonitor()
		cli.wait().exits(0).prints("ready\ngiven\nkept\n").says("no security boundary", "memory=128M cpus=1 pids=4096 disk=8G", "1 rebuild", "1 file changed")
		if w.uid == os.Geteuid() {
			w.copiesAlone("qemu-emulated", "--rung=qemu-emulated", "--memory=128M")
		}
	})
}

func (w *world) killMonitor() {
	w.t.Helper()
	w.sh(`for p in $(cat /proc/` + strconv.Itoa(w.daemonPID()) + `/task/*/children); do grep -q qemu /proc/$p/comm && kill -9 $p && exit; done; exit 1`)
}
