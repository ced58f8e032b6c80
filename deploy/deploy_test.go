package deploy_test

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/testneed"
)

func write(t *testing.T, root string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(name, "bin/") {
			mode = 0o755
		}
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
	}
}

func read(t *testing.T, root string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var text []byte
			text, err = os.ReadFile(filepath.Join(root, name))
			files[name] = string(text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestSystemdFindsNoFaultInTheUnits(t *testing.T) {
	t.Parallel()
	analyze, dir := testneed.Program(t, "systemd-analyze"), t.TempDir()
	// It wants the program to exist.
	installed := strings.NewReplacer("/usr/local/bin/bailey", testneed.Program(t, "true"))
	units, args := read(t, "systemd"), []string{"verify", "--man=no", "--recursive-errors=no"}
	units["typo.service"] = strings.Replace(units["bailey-nats.service"], "ProtectHome", "ProtectHoem", 1)
	for name, text := range units {
		write(t, dir, map[string]string{name: installed.Replace(text)})
		args = append(args, filepath.Join(dir, strings.Replace(name, "@", "@checker", 1)))
	}
	// Its status overlooks some faults, so its words decide. The typo shows that it looked.
	output, _ := exec.Command(analyze, args...).CombinedOutput()
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, "bailey") && !strings.Contains(line, "typo.service") {
			t.Error(line)
		}
	}
	if !strings.Contains(string(output), "ProtectHoem") {
		t.Errorf("the typo went unseen:\n%s", output)
	}
}

// host is a fake one that needs every change that prepare-host can make.
func host(t *testing.T) string {
	root := t.TempDir()
	write(t, root, map[string]string{
		"proc/sys/kernel/osrelease": "6.1.0-9\n", "proc/cpuinfo": "flags : fpu svm\n", "proc/swaps": "Filename\n",
		"proc/sys/user/max_user_namespaces": "0\n", "sys/fs/cgroup/cgroup.controllers": "cpuset cpu io memory pids\n",
		"sys/kernel/mm/ksm/run": "1\n", "sys/devices/system/cpu/smt/control": "on\n", "dev/kvm": "",
		"lib/modules/6.1.0-9/modules.builtin": "kernel/drivers/block/loop.ko\n",
		"bin/modprobe":                        "#!/bin/sh\nmkdir -p " + root + "/sys/module/$1 && echo $1 >>" + root + "/loaded\n",
		"bin/mke2fs":                          "", "bin/qemu-system-x86_64": "",
	})
	return root
}

func prepare(t *testing.T, root string, wantStatus int, args ...string) string {
	t.Helper()
	cmd := exec.Command("./prepare-host", append([]string{"--root", root}, args...)...)
	cmd.Env = []string{"PATH=" + root + "/bin:/usr/bin:/bin"}
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("%v: %v, want status %d\n%s", args, err, wantStatus, output)
	}
	return string(output)
}

func TestPreparingAHostChangesItOnceAndCheckingNever(t *testing.T) {
	t.Parallel()
	root := host(t)
	before := read(t, root)
	prepare(t, root, 1, "--check", "--no-smt")
	prepare(t, root, 2, "--chek")
	if !maps.Equal(before, read(t, root)) {
		t.Fatal("checking changed the host")
	}
	prepare(t, root, 0)
	after := read(t, root)
	for name, want := range map[string]string{
		"loaded": "overlay\nveth\ntun\nkvm_amd\n", "etc/modules-load.d/bailey.conf": "overlay\nloop\nveth\ntun\nkvm_amd\n",
		"proc/sys/user/max_user_namespaces": "16384\n", "sys/kernel/mm/ksm/run": "2\n", "sys/devices/system/cpu/smt/control": "on\n",
	} {
		if after[name] != want {
			t.Errorf("%s holds %q, want %q", name, after[name], want)
		}
	}
	if output := prepare(t, root, 0); strings.Contains(output, "changed") || !maps.Equal(after, read(t, root)) {
		t.Errorf("a second run changed the host:\n%s", output)
	}
	prepare(t, root, 1, "--check", "--no-smt")
	prepare(t, root, 0, "--no-smt")
	prepare(t, root, 0, "--check", "--no-smt")
}

func TestWhatAScriptCannotMendIsReported(t *testing.T) {
	t.Parallel()
	root := host(t)
	write(t, root, map[string]string{
		"proc/sys/kernel/osrelease": "5.4.0\n", "sys/fs/cgroup/cgroup.controllers": "cpuset memory pids\n", "bin/modprobe": "#!/bin/sh\n",
	})
	if err := os.Remove(filepath.Join(root, "dev/kvm")); err != nil {
		t.Fatal(err)
	}
	output := prepare(t, root, 1)
	for _, want := range []string{"Linux 5.12", "cgroup v2", "the module veth", "/dev/kvm"} {
		if !strings.Contains(output, "MISSING "+want) {
			t.Errorf("%s is not reported:\n%s", want, output)
		}
	}
}
