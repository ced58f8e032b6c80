package conformance

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// roles are what a copy of the suite can do in place of testing.
var roles = map[string]func(args []string) error{"perimeter": doomedPerimeter, "blocked": blockedProbe, "isolate": isolate}

// allLimits asks for every limit that is offered.
func allLimits(offer host.RungOffer) (limits manifest.Resources) {
	offered := offer.Limits
	if offered.Memory.Gap == nil {
		limits.Memory, limits.CPUs = 256<<20, 2000
	}
	if offered.Pids.Gap == nil {
		limits.Pids = 100
	}
	if offered.Disk.Gap == nil {
		limits.Disk = 64 << 20
	}
	return limits
}

// doomedPerimeter starts a running box and a frozen one, and waits to be killed.
func doomedPerimeter(args []string) error {
	ctx, name, dir := context.Background(), manifest.Rung(args[0]), args[1]
	rung := made(name, configIn(dir))
	spec := box.Spec{
		Grant:     grant.Grant{Filesystem: grant.FilesystemReadWrite, Exec: grant.ExecSandboxed},
		Resources: allLimits(rung.Probe(ctx)),
		Argv:      []string{"sh", "-c", `(setsid "$0" idle "$1" &); "$0" burrow ~ && echo ready; exec "$0" idle "$1"`, subject(), dir + "/marker"},
	}
	if rungs[name].kernel == machineKernel {
		// What it does to its files is inside one file of the host's.
		spec.Argv[2] = `echo ready; exec "$0" idle`
	}
	rungs[name].provide(&spec)
	spec = rungs[name].located(spec)
	for _, frozen := range []bool{false, true} {
		output, writer := io.Pipe()
		started := make(chan error)
		var b box.Box
		// The thread that starts the box ends at once, and the box must not end with it.
		go func() {
			runtime.LockOSThread()
			var err error
			b, err = rung.Start(ctx, spec, box.Ports{Stdout: writer, Stderr: writer})
			started <- err
		}()
		if err := <-started; err != nil {
			return err
		}
		if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
			return errors.New(line)
		}
		if frozen {
			if _, err := b.Freeze(); err != nil {
				return err
			}
		}
	}
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// holdings lists the cgroups and loop devices of the boxes under dir.
func holdings(dir string) (held []string) {
	records, _ := filepath.Glob(dir + "/*/cgroups")
	for _, record := range records {
		text, _ := os.ReadFile(record)
		held = append(held, strings.Fields(string(text))...)
	}
	return append(held, loopsUnder(dir)...)
}

func loopsUnder(dir string) (loops []string) {
	files, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
	for _, file := range files {
		if backing, _ := os.ReadFile(file); strings.HasPrefix(string(backing), dir) {
			loops = append(loops, file)
		}
	}
	return loops
}

func (r *rig) released(held []string) {
	r.Helper()
	eventually(r, "the loop devices to be freed", func() bool { return loopsUnder(r.config.Dir) == nil })
	for _, path := range held {
		if _, err := os.Stat(path); err == nil && !strings.HasPrefix(path, "/sys/block") {
			r.Errorf("the cgroup %s is left", path)
		}
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), r.config.Dir) {
		r.Errorf("mounts are left:\n%s", mounts)
	}
}

func TestBoxesDieWithTheirPerimeter(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		perimeter := again(t, string(r.name), r.config.Dir)
		perimeter.Env, perimeter.Stderr = append(perimeter.Env, roleVariable+"=perimeter"), os.Stderr
		_, err := perimeter.StdinPipe()
		r.must(err)
		output, err := perimeter.StdoutPipe()
		r.must(err)
		r.must(perimeter.Start())
		_, err = bufio.NewReader(output).ReadString('\n')
		r.must(err)
		marker := r.config.Dir + "/marker"
		if r.kernel == hostKernel {
			eventually(t, "both boxes' processes", func() bool { return len(processesWith(marker)) == 4 })
		}
		processes := processesUnder(perimeter.Process.Pid)
		if len(processes) < 2 {
			t.Errorf("two boxes have the processes %v", processes)
		}
		held := holdings(r.config.Dir)
		if r.offer.Limits.Memory.Gap == nil && len(held) == 0 {
			t.Error("the boxes hold no cgroup")
		}

		r.must(perimeter.Process.Kill())
		_ = perimeter.Wait()
		eventually(t, "the boxes to die", func() bool { return processesWith(marker) == nil && !slices.ContainsFunc(processes, isLive) })
		r.must(made(r.name, r.config).Sweep(t.Context()))
		r.released(held)
	})
}

func TestManyBoxesLeaveNothing(t *testing.T) {
	count := func(pattern string) int {
		found, _ := filepath.Glob(pattern)
		return len(found)
	}
	everyRung(t, func(t *testing.T, r *rig) {
		good := limited(r.command("true"), allLimits(r.offer))
		missing, broken := good, good
		missing.Argv, broken.Files.Workspace = []string{"no-such-program"}, digest.Of([]byte("not in the store"))
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()

		descriptors, goroutines := count("/proc/self/fd/*"), runtime.NumGoroutine()
		var held []string
		for range by(r, map[kernel]int{hostKernel: 5, gvisorKernel: 5, machineKernel: 1}) {
			for _, spec := range []box.Spec{good, missing} {
				b, err := r.Start(t.Context(), spec, box.Ports{})
				r.must(err)
				held = append(held, holdings(r.config.Dir)...)
				r.must(errors.Join(b.Destroy(), b.Destroy()))
				if _, err := b.Save(t.Context(), r.store); err == nil {
					t.Error("a destroyed box was saved")
				}
			}
			if _, err := r.Start(t.Context(), broken, box.Ports{}); err == nil {
				t.Fatal("a box started without its files")
			}
			if _, err := r.Start(cancelled, good, box.Ports{}); !errors.Is(err, context.Canceled) {
				t.Fatalf("a cancelled start: %v", err)
			}
		}
		r.released(held)
		eventually(t, "descriptors and goroutines to return to baseline", func() bool {
			return count("/proc/self/fd/*") <= descriptors && runtime.NumGoroutine() <= goroutines
		})
	})
}

// blockedProbe takes user namespaces away from itself, and prints the gap and whether the process rung works.
func blockedProbe(args []string) error {
	block := denyNewUserNamespaces
	if args[0] == "sysctl" {
		// In a user namespace, this setting is that namespace's own.
		block = func() error { return os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0) }
		if ids, _ := os.ReadFile("/proc/self/uid_map"); !strings.HasSuffix(string(ids), " 1\n") {
			return errors.New("not in a user namespace of its own")
		}
	}
	if err := block(); err != nil {
		return err
	}
	config := box.Config{Dir: args[1], Guest: guest()}
	gap := made(manifest.RungNamespace, config).Probe(context.Background()).Gap
	if gap == nil {
		return errors.New("the namespace rung is offered")
	}
	fmt.Println(gap.Reason, gap.Code, gap.Message, gap.Hint)
	if gap := made(manifest.RungProcess, config).Probe(context.Background()).Gap; gap != nil {
		return gap
	}
	return nil
}

// denyNewUserNamespaces does to this process what Docker's filter does.
func denyNewUserNamespaces() error {
	const load, equal, bits = unix.BPF_LD | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
	filter := []unix.SockFilter{
		{Code: load},
		{Code: equal, K: unix.SYS_CLONE3, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: equal, K: unix.SYS_CLONE, Jf: 3},
		{Code: load, K: 16},
		{Code: bits, K: unix.CLONE_NEWUSER, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

func TestBlockedUserNamespacesAreARefusalWithTheFix(t *testing.T) {
	only(t, manifest.RungNamespace)
	newRig(t, manifest.RungNamespace)
	refusal := func(cmd *exec.Cmd, fix string) {
		t.Helper()
		cmd.Env = append(cmd.Env, roleVariable+"=blocked")
		output, err := cmd.CombinedOutput()
		if err != nil || !strings.HasPrefix(string(output), "userns_blocked PRECONDITION_FAILED") || !strings.Contains(string(output), fix) {
			t.Errorf("%v: %s\nwant a refusal with %q", err, output, fix)
		}
	}
	refusal(again(t, "seccomp", t.TempDir()), "seccomp=unconfined")

	cmd := again(t, "sysctl", t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 1, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 1, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_RESOURCE},
	}
	refusal(cmd, "user.max_user_namespaces=")
}
