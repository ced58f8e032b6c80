package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// leakDescriptor opens a descriptor that a careless parent would pass on.
func leakDescriptor(r *rig) (closeIt func()) {
	null, err := os.Open(os.DevNull)
	r.must(err)
	defer null.Close()
	fd, err := unix.FcntlInt(null.Fd(), unix.F_DUPFD, 100)
	r.must(err)
	return func() { unix.Close(fd) }
}

func TestFilesystemLevels(t *testing.T) {
	const script = can + `can 'cat /workspace/file'; can 'echo changed >/workspace/file'; can 'touch /tmp/x ~/x /dev/shm/x'
		can 'touch /x'; can 'touch /etc/bailey-test'; can 'touch /usr/bin/bailey-test'; can 'touch /bailey/x || touch /bailey/bin/x'; pwd
		/capsule/tool; can 'touch /capsule/x || echo >/capsule/tool'`
	everyWalledRung(t, func(t *testing.T, r *rig) {
		for level, want := range map[grant.Filesystem]struct{ output, saved string }{
			grant.FilesystemNone:      {"no no yes no no no no /bailey/home", "original"},
			grant.FilesystemReadOnly:  {"yes no yes no no no no /workspace", "original"},
			grant.FilesystemReadWrite: {"yes yes yes no no no no /workspace", "changed\n"},
			grant.FilesystemFull:      {"yes yes yes yes yes yes no /workspace", "changed\n"},
		} {
			spec := r.shell(script)
			spec.Grant.Filesystem, spec.Files.Workspace = level, r.tree(map[string]string{"file": "original"})
			spec.Argv[0], spec.Capsule = "/bin/sh", r.tree(map[string]string{"tool": "#!/bin/sh\necho sealed"})
			files := r.run(spec).prints(want.output + " sealed no").save()
			if got := r.read(files.Workspace, "file"); got != want.saved || r.read(files.Home, "x") != "" {
				t.Errorf("%v saved %q, or lost $HOME", level, got)
			}
		}
		for _, path := range []string{"/etc/bailey-test", "/usr/bin/bailey-test"} {
			if os.Remove(path) == nil {
				t.Errorf("a box wrote the host's %s", path)
			}
		}
		r.run(r.shell(can + `can 'ls /tmp/x || ls ~/x || ls /x || ls /dev/shm/x || ls /capsule || test "$BAILEY_CAPSULE"'`)).prints("no")
	})
}

func TestAFullRootCanReplaceSystemFiles(t *testing.T) {
	everyWalledRung(t, func(_ *testing.T, r *rig) {
		spec := r.shell(`rm /usr/bin/env && echo mine >/usr/bin/env && echo more >>/etc/hosts && cat /usr/bin/env`)
		spec.Grant.Filesystem = grant.FilesystemFull
		r.run(spec).prints("mine")
		r.run(r.command("/usr/bin/env", "echo", "intact")).prints("intact")
	})
}

func TestTheHostIsOutOfSight(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	everyWalledRung(t, func(_ *testing.T, r *rig) {
		r.run(r.shell(`for path in "$1" /root /home /var /run /etc/shadow /etc/ssh /etc/ssl/private /etc/npmrc /etc/pip.conf \
			/etc/machine-id /sys/fs/*/* /sys/class/net/[!l]* /sys/block/* /usr/local/etc/* /bailey/sandbox /bundle; do [ -e "$path" ] && echo "$path"; done
			cat /proc/sys/kernel/hostname /proc/keys; set -- /proc/[0-9]*; echo $#`, secret)).prints("bailey 2")
		// gVisor's /dev and /sys are in its own memory, and none of their files is the host's.
		r.run(r.shell(can + `ls /dev; can 'touch /dev/x'; can 'ls /sys/fs || ls /sys/class'
			grep -v gvisor /proc/cmdline; cut -d: -f3 /proc/self/cgroup | grep -vx /; true`)).prints(by(r, map[kernel]string{
			hostKernel:   "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero no no",
			gvisorKernel: "fd full fuse net null ptmx pts random shm stderr stdin stdout tty urandom zero yes yes",
		}))
		r.run(r.shell(can + `can 'echo x >/dev/null'; can 'head -c1 /dev/urandom'; can 'true <>/dev/ptmx'; can 'echo x >/proc/sys/kernel/hostname'
			awk '$6 !~ /^ro/ { print $5 }' /proc/self/mountinfo | sort`)).prints("yes yes yes no " + by(r, map[kernel]string{
			hostKernel:   "/bailey/home /dev/pts /dev/shm /proc /tmp /workspace",
			gvisorKernel: "/bailey /bailey/home /dev /dev/pts /dev/shm /proc /sys /tmp /workspace",
		}))
	})
}

func TestEveryNamespaceIsTheBoxsOwn(t *testing.T) {
	everyWalledRung(t, func(t *testing.T, r *rig) {
		if r.kernel == machineKernel {
			t.Skip("a machine shares no kernel; see TestAMonitorIsConfinedOnTheHost")
		}
		for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
			outside, err := os.Readlink("/proc/self/ns/" + kind)
			r.must(err)
			if r.kernel == gvisorKernel {
				r.sandboxIsOutside(kind, outside)
				continue
			}
			inside := r.run(r.command("readlink", "/proc/self/ns/"+kind)).ends(box.Exited, 0).stdout.String()
			if strings.TrimSpace(inside) == outside {
				t.Errorf("the box shares %s", outside)
			}
		}
	})
}

// sandboxIsOutside requires that none of runsc's processes is in a namespace of the host's.
func (r *rig) sandboxIsOutside(kind, namespace string) {
	b := r.run(r.shell("echo ready; exec $subject idle")).await("ready")
	seen := 0
	for _, pid := range processesUnder(os.Getpid()) {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		inside, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		if err != nil || strings.HasPrefix(string(name), "bailey-guest") {
			continue
		}
		if seen++; inside == namespace {
			r.Errorf("%q shares %s", name, namespace)
		}
	}
	if seen == 0 {
		r.Error("the sandbox has no process on the host")
	}
	r.must(b.Destroy())
}

// The program of a box with a kernel of its own does not reach the host's.
func TestWhoseKernelAnswers(t *testing.T) {
	// A machine may boot the very release that its host runs.
	const bootID = "/proc/sys/kernel/random/boot_id"
	ours, err := os.ReadFile(bootID)
	if err != nil {
		t.Fatal(err)
	}
	everyRung(t, func(t *testing.T, r *rig) {
		inside := r.run(r.shell("cat "+bootID+" || cat /proc/version")).ends(box.Exited, 0).stdout.String()
		if (inside == string(ours)) != (r.kernel == hostKernel) {
			t.Errorf("the box runs on %s", inside)
		}
	})
}

func TestAProgramCannotMakeAUserNamespace(t *testing.T) {
	everyWalledRung(t, func(_ *testing.T, r *rig) {
		for _, level := range []grant.Exec{grant.ExecSandboxed, grant.ExecFull} {
			spec := r.command(subject(), "userns")
			spec.Grant.Exec = level
			r.run(spec).prints("plain=ok clone=EPERM unshare=EPERM")
		}
	})
}

func TestNetwork(t *testing.T) {
	everyWalledRung(t, func(_ *testing.T, r *rig) {
		var hosts []string
		for _, on := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", "@" + r.config.Dir}} {
			listener, err := net.Listen(on[0], on[1])
			r.must(err)
			defer listener.Close()
			hosts = append(hosts, listener.Addr().String())
		}
		// A gateway that is there gives nothing without the grant.
		unused := func(context.Context, io.ReadWriter) { r.Error("the gateway was used") }
		r.start(r.shell(`"$subject" loopback; "$subject" dial tcp "$1"; "$subject" dial unix "$2"
			wc -l </proc/net/route; cat /etc/resolv.conf; "$subject" devices`, hosts...), box.Ports{Network: unused}).
			prints("dial=ok dial=ECONNREFUSED dial=ECONNREFUSED 1 lo=false")

		spec := r.command("true")
		spec.Grant.Network = grant.NetworkFull
		if _, err := r.Start(r.Context(), spec, box.Ports{}); !problem.Is(err, box.ReasonNetworkUnavailable) {
			r.Errorf("with no gateway: %v", err)
		}
	})
}

func TestNoPrivilegeAtAnyExecLevel(t *testing.T) {
	everyWalledRung(t, func(_ *testing.T, r *rig) {
		for level, id := range map[grant.Exec]string{grant.ExecNone: "1000 ", grant.ExecSandboxed: "1000 ", grant.ExecFull: "0 "} {
			spec := r.command(subject(), "privileges")
			spec.Grant.Exec = level
			// In gVisor only uid 0 can empty its bounding set. With no_new_privs, nothing draws on that.
			bounded := r.kernel != gvisorKernel || level == grant.ExecFull
			capabilities := 0
			if r.kernel == machineKernel && level == grant.ExecFull {
				capabilities, bounded = 0xfb, false // Those over files, signals and users.
			}
			r.run(spec).prints(fmt.Sprintf("%s capabilities=%x bounded=%t no_new_privs=1 seccomp=2", id, capabilities, bounded))

			spec.Argv = []string{subject(), "calls"}
			r.run(spec).prints(`getpid=ok socket=ok family=EPERM unshare=EPERM clone=EPERM clone3=ENOSYS mount=EPERM
				keyctl=EPERM io_uring=EPERM bpf=EPERM tiocsti=EPERM tiocsti-high=EPERM ioctl=ENOTTY`)
		}
	})
}

func TestExecNoneRunsTheEntryProgramAlone(t *testing.T) {
	everyWalledRung(t, func(_ *testing.T, r *rig) {
		r.run(r.command(subject(), "alone")).prints("threads=ok spawn=ok execve=ENOENT execveat=EFAULT")
		files := r.tree(map[string]string{
			"direct":   "#!/bin/sh\necho direct $1",
			"indirect": "#!/usr/bin/env sh\necho indirect $1",
			"split":    "#!/usr/bin/env -S WORD=split sh -e\necho $WORD $1",
			"replace":  "#!/bin/sh\nexec /bin/echo replaced",
		})
		alone := func(argv ...string) *running {
			spec := r.command(argv...)
			spec.Grant.Exec, spec.Files.Workspace = grant.ExecNone, files
			return r.run(spec)
		}
		alone(subject(), "alone").prints("threads=ok spawn=EPERM execve=EPERM execveat=EPERM")
		for _, script := range variants(r, "split", "direct", "indirect") {
			// It is no different for a capsule's entry point.
			spec := r.command(script, "arg")
			spec.Grant, spec.Capsule = grant.Grant{Exec: grant.ExecNone}, files
			r.run(spec).prints(script + " arg")
		}
		alone("./replace").ends(box.Exited, 126).said("")
	})
}

func TestTheProgramCannotHarmItsGuest(t *testing.T) {
	everyWalledRung(t, func(_ *testing.T, r *rig) {
		for _, level := range []grant.Exec{grant.ExecSandboxed, grant.ExecFull} {
			spec := r.command(subject(), "pester")
			spec.Grant.Exec = level
			r.run(spec).ends(box.Exited, 9).said(by(r, map[kernel]string{
				hostKernel: "ptrace=EPERM mem=EACCES fd=closed getfd=EPERM prlimit=EPERM nice=EPERM",
				// gVisor records a priority and does not schedule by it.
				gvisorKernel: "ptrace=EPERM mem=EACCES fd=closed getfd=ENOSYS prlimit=EPERM nice=ok",
			}))
		}
	})
}

func TestABoxRunsAsNoUserOfTheHost(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("a rootless box runs as its perimeter's user")
	}
	everyWalledRung(t, func(t *testing.T, r *rig) {
		seen := map[string]bool{}
		for _, perimeter := range []*rig{r, r, newRig(t, r.name)} {
			earlier := processesUnder(os.Getpid())
			perimeter.run(r.shell("echo ready; exec $subject idle")).await("ready")
			var ids []string
			for _, pid := range processesUnder(os.Getpid()) {
				status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
				// Firecracker's warden is the perimeter's own, and stays root to hold the jail.
				line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
				if err != nil || slices.Contains(earlier, pid) || string(line) == "bailey-warden\x00" {
					continue
				}
				own := regexp.MustCompile(`(?s)Uid:\t(\d+).*Gid:\t(\d+).*Groups:([^\n]*)`).FindStringSubmatch(string(status))
				if ids != nil && !slices.Equal(own[1:], ids[1:]) {
					t.Errorf("one box has the users %q and %q", ids[1:], own[1:])
				}
				ids = own
			}
			if ids == nil {
				t.Fatal("the box has no process on the host")
			}
			number, _ := strconv.Atoi(ids[1])
			_, err := user.LookupId(ids[1])
			if _, unknown := errors.AsType[user.UnknownUserIdError](err); !unknown || number < 60000 || seen[ids[1]] || ids[2] != ids[1] || strings.TrimSpace(ids[3]) != "" {
				t.Errorf("a box has user, group and groups %q; others have %v", ids[1:], seen)
			}
			seen[ids[1]] = true
		}
	})
}

func TestEverydayToolsWork(t *testing.T) {
	for _, tool := range []string{"/usr/bin/git", "/usr/bin/make", "/usr/bin/gcc", "/usr/bin/perl"} {
		testneed.Program(t, tool)
	}
	everyRung(t, func(t *testing.T, r *rig) {
		if !r.showsHost {
			t.Skip("these tools are the host's")
		}
		r.run(r.shell(`echo four >file; ls; stat -c %s file; ls missing 2>&1 | grep -c 'No such file'`)).prints("file 5 1")
		spec := r.shell(`set -e; make -s hello; ./hello; perl -e 'print "perl\n"'
			git init -q; git add hello.c; git commit -qm one; git config user.name Own; git commit -qm two --allow-empty; git log --format=%an`)
		spec.Files.Workspace = r.tree(map[string]string{"hello.c": "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n"})
		r.run(spec).prints("hello perl Own Bailey")
	})
}
