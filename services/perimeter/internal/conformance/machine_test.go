package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/internal/proctree"
	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// These choose what one run of the suite covers. Machines are slow to boot,
// so each rung that has them is tested in a run of its own.
const (
	// rungsVariable lists rungs, with commas. The default is all that have no machine.
	rungsVariable = "BAILEY_TEST_RUNGS"
	// shardVariable, as in 1/2, takes one of so many parts of the tests.
	shardVariable   = "BAILEY_TEST_SHARD"
	cacheVariable   = "BAILEY_TEST_CACHE"
	timeoutVariable = "BAILEY_BOOT_TIMEOUT"
)

var machineTraits = traits{
	kernel: machineKernel, provide: provideImage,
	needs: []problem.Reason{box.ReasonToolMissing, box.ReasonKernelMissing, box.ReasonKVMUnusable, box.ReasonNeedsRoot},
}

// chosen lists the rungs on which to run a test.
func chosen(t testing.TB) (names []manifest.Rung) {
	var shard, shards uint32
	if _, err := fmt.Sscanf(os.Getenv(shardVariable), "%d/%d", &shard, &shards); err == nil && crc32.ChecksumIEEE([]byte(t.Name()))%shards != shard-1 {
		return nil
	}
	if !claim(t) {
		return nil
	}
	listed := os.Getenv(rungsVariable)
	for _, name := range manifest.Rungs() {
		traits, known := rungs[name]
		if slices.Contains(strings.Split(listed, ","), string(name)) || listed == "" && known && traits.kernel != machineKernel {
			names = append(names, name)
		}
	}
	return names
}

// only skips a test that is about one rung, in a run that is about others.
func only(t *testing.T, name manifest.Rung) {
	if !slices.Contains(chosen(t), name) {
		t.Skip("this run does not cover " + name)
	}
}

// everyMachine runs test on each rung whose box is a virtual machine.
func everyMachine(t *testing.T, test func(*testing.T, *rig)) {
	for _, name := range chosen(t) {
		if rungs[name].kernel == machineKernel {
			t.Run(string(name), func(t *testing.T) { test(t, newRig(t, name)) })
		}
	}
}

func cache() string { return cmp.Or(os.Getenv(cacheVariable), filepath.Join(bin, "cache")) }

func configIn(dir string) box.Config {
	timeout, _ := time.ParseDuration(os.Getenv(timeoutVariable))
	return box.Config{Dir: dir, Guest: guest(), Cache: cache(), Kernel: os.Getenv(kernelVariable), BootTimeout: cmp.Or(timeout, time.Minute)}
}

const subjectInImage = "/usr/bin/subject"

// busyboxRoot is an image with Busybox's commands and the subject.
var busyboxRoot = sync.OnceValues(func() (*box.Root, error) {
	return importBusybox(cache(), func(string) error { return nil })
})

// importBusybox lets furnish add to the image's directory.
func importBusybox(cache string, furnish func(dir string) error) (*box.Root, error) {
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	applets, err := exec.Command(busybox, "--list").Output()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "bailey-root")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	err = errors.Join(os.Chmod(dir, 0o755), os.MkdirAll(dir+"/usr/bin", 0o755), os.Mkdir(dir+"/etc", 0o755), os.Symlink("usr/bin", dir+"/bin"),
		copyFile(busybox, dir+"/usr/bin/busybox"), copyFile(subject(), dir+subjectInImage))
	for _, applet := range strings.Fields(string(applets)) {
		if applet != "busybox" {
			err = errors.Join(err, os.Symlink("busybox", dir+"/usr/bin/"+applet))
		}
	}
	if err := errors.Join(err, furnish(dir)); err != nil {
		return nil, err
	}
	made, err := image.Import(context.Background(), cache, dir)
	if err != nil {
		return nil, err
	}
	return &box.Root{Dir: made.Dir(), Disk: made.Disk}, nil
}

func provideImage(spec *box.Spec) {
	root, err := busyboxRoot()
	exitOn(err)
	spec.Root = root
}

// located gives the subject the path that it has in the box. It also makes a
// machine small, unless the test says how large, since that boots sooner.
func (t traits) located(spec box.Spec) box.Spec {
	if t.kernel == machineKernel {
		spec.Resources.Memory, spec.Resources.Disk = cmp.Or(spec.Resources.Memory, 128<<20), cmp.Or(spec.Resources.Disk, 64<<20)
		spec.Argv, spec.Env = slices.Clone(spec.Argv), slices.Clone(spec.Env)
		for _, words := range [][]string{spec.Argv, spec.Env} {
			for i := range words {
				words[i] = strings.ReplaceAll(words[i], subject(), subjectInImage)
			}
		}
	}
	return spec
}

// monitor is the host's process that runs the test's one machine.
func (r *rig) monitor() int {
	r.Helper()
	for _, pid := range processesUnder(os.Getpid()) {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); strings.HasPrefix(string(name), "qemu") || strings.HasPrefix(string(name), "firecracker") {
			return pid
		}
	}
	r.Fatal("no monitor is running")
	return 0
}

func TestEmulatedMachines(t *testing.T) {
	if rerun || testing.Short() || runtime.GOARCH != "amd64" || os.Getenv(rungsVariable) != "" {
		t.Skip("this runs once, on amd64, without -short")
	}
	testneed.Program(t, "busybox")
	if _, gap := made(manifest.RungQEMUEmulated, configIn(t.TempDir())).(box.Costly).Survey(); gap != nil {
		testneed.Missing(t, gap.Message)
	}
	t.Parallel()
	const shards = 2
	outputs, claims := make([]string, shards), t.TempDir()
	var runs sync.WaitGroup
	for i := range shards {
		cmd := again(t, "-test.v", "-test.timeout=20m")
		cmd.Env = append(cmd.Env, rungsVariable+"="+string(manifest.RungQEMUEmulated), fmt.Sprintf("%s=%s/%d", claimsVariable, claims, i))
		runs.Go(func() {
			output, err := cmd.CombinedOutput()
			if outputs[i] = string(output); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	if runs.Wait(); !strings.Contains(strings.Join(outputs, ""), "--- PASS: TestFilesystemLevels/qemu-emulated") {
		t.Errorf("the suite did not run:\n%s", outputs)
	}
}

func TestWithNoImageAMachineHoldsOnlyTheGuest(t *testing.T) {
	everyMachine(t, func(_ *testing.T, r *rig) {
		// A capsule needs no image either. The kernel runs this one as `bailey-guest call /capsule/tool`.
		spec := r.command("tool")
		spec.Root, spec.Capsule = nil, r.tree(map[string]string{"tool": "#!/bailey/bin/bailey-guest call\n"})
		r.start(spec, box.Ports{Call: func(_ context.Context, call box.Call) (box.Answer, error) {
			return box.Answer{Output: []byte(call.Command)}, nil
		}}).prints("/capsule/tool")
		spec = r.command("sh")
		spec.Root = nil
		r.run(spec).fails(box.NotStarted, box.ReasonProgramNotFound)
	})
}

func TestARunResumesAfterItsMonitorIsKilled(t *testing.T) {
	everyMachine(t, func(_ *testing.T, r *rig) {
		b := r.run(r.shell(`echo saved >file; echo note >~/note; echo ready; exec "$subject" idle`)).await("ready")
		files := b.save()
		r.must(syscall.Kill(r.monitor(), syscall.SIGKILL))
		b.fails(box.Died, box.ReasonChannelLost).said("ready")
		r.must(b.Destroy())
		resumed := r.shell("cat file ~/note")
		resumed.Files = files
		r.run(resumed).prints("saved note")
	})
}

func TestAFrozenMachineIsStoppedFromOutside(t *testing.T) {
	everyMachine(t, func(t *testing.T, r *rig) {
		b := r.run(r.shell(`: >ticks; "$subject" restless plain`)).await("ready")
		monitor := r.monitor()
		stopped := func() bool {
			return !slices.ContainsFunc(proctree.Threads(monitor), func(tid int) bool {
				name, _ := os.ReadFile(proctree.ThreadDir(monitor, tid) + "/comm")
				// KVM's own helper threads run no guest.
				return proctree.StatusOf(monitor, tid).State != 'T' && !strings.HasPrefix(string(name), "kvm-")
			})
		}
		before := len(r.read(b.save().Workspace, "ticks"))
		outer, err := b.Freeze()
		r.must(err)
		inner, err := b.Freeze()
		r.must(err)
		eventually(t, "the monitor to stop", stopped)
		inner()
		if inner(); !stopped() {
			t.Fatal("an inner thaw ended the outer freeze")
		}
		outer()
		eventually(t, "the program to go on", func() bool { return len(r.read(b.save().Workspace, "ticks")) > before })
		_, err = b.Freeze()
		r.must(err)
		b.Kill()
		b.ends(box.Killed, 137).save()
	})
}

func TestAMonitorIsConfinedOnTheHost(t *testing.T) {
	everyMachine(t, func(t *testing.T, r *rig) {
		r.run(r.shell(`echo ready; exec "$subject" idle`)).await("ready")
		proc := fmt.Sprint("/proc/", r.monitor())
		status, err := os.ReadFile(proc + "/status")
		r.must(err)
		for _, want := range []string{"Seccomp:\t2", "NoNewPrivs:\t1", "CapEff:\t0000000000000000"} {
			if !strings.Contains(string(status), want) {
				t.Errorf("the monitor lacks %q", want)
			}
		}
		if os.Geteuid() != 0 {
			return
		}
		for _, kind := range []string{"net", "mnt"} {
			inside, _ := os.Readlink(proc + "/ns/" + kind)
			if outside, _ := os.Readlink("/proc/self/ns/" + kind); inside == outside {
				t.Errorf("the monitor shares %s", outside)
			}
		}
		if groups, _ := os.ReadFile(proc + "/cgroup"); !strings.Contains(string(groups), "/bailey-") {
			t.Errorf("the monitor's cgroups: %s", groups)
		}
		if _, err := os.Stat(proc + "/root" + r.config.Dir); err == nil {
			t.Error("the monitor sees the perimeter's directory")
		}
	})
}

func TestRootInAMachineInstallsSoftwareAndReachesNoFurther(t *testing.T) {
	everyMachine(t, func(_ *testing.T, r *rig) {
		spec := r.shell(can + `can 'touch /usr/bin/new && chown 7:7 /usr/bin/new'; can 'mknod /tmp/disk b 254 0'; can 'mount -o remount,rw /bailey'
			can 'echo /usr/bin/new >/proc/sys/kernel/core_pattern'; can 'ls /proc/1/root/'; can 'chroot / true'`)
		spec.Grant = grant.Grant{Filesystem: grant.FilesystemFull, Exec: grant.ExecFull}
		r.run(spec).prints("yes no no no no no")
	})
}

func TestAMachineHasTheHostsTime(t *testing.T) {
	everyMachine(t, func(t *testing.T, r *rig) {
		before := time.Now().Unix()
		var inside int64
		if _, err := fmt.Sscan(r.run(r.command("date", "+%s")).ends(box.Exited, 0).stdout.String(), &inside); err != nil || inside < before-1 || inside > time.Now().Unix()+1 {
			t.Errorf("the machine's time is %d, from %d", inside, before)
		}
	})
}
