package conformance

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// hostDir makes a directory of files that only their owner may read. Its path is short enough for a socket.
func hostDir(r *rig, names ...string) string {
	dir, err := os.MkdirTemp("", "m")
	r.must(err)
	r.Cleanup(func() { os.RemoveAll(dir) })
	for _, name := range names {
		path := filepath.Join(dir, name)
		r.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(filepath.Base(name)+"\n"), 0o600)))
	}
	return dir
}

func mounting(spec box.Spec, paths ...string) box.Spec {
	for _, path := range paths {
		spec.Mounts = append(spec.Mounts, manifest.Mount(path))
	}
	return spec
}

func TestMountsAreReadOnlyAtTheirOwnPath(t *testing.T) {
	everyRungThatShowsTheHost(t, func(_ *testing.T, r *rig) {
		dir := hostDir(r, "tools/a", "tools/inner/b", "single", "beside", "elsewhere/c", "odd,:\xff/d")
		r.must(os.Symlink("elsewhere", dir+"/link"))
		spec := mounting(r.shell(can+`cd "$1"; cat tools/a tools/inner/b single link/c odd*/d
			can 'ls beside || ls elsewhere'; can 'echo >>tools/a || echo >>single || touch tools/new || rm link/c'
			can 'chmod 777 single'`, dir),
			dir+"/tools/inner", dir+"/tools", dir+"/single", dir+"/link", dir+"/odd,:\xff")
		for _, level := range []grant.Filesystem{grant.FilesystemNone, grant.FilesystemFull} {
			spec.Grant = grant.Grant{Filesystem: level, Exec: grant.ExecFull}
			// gVisor reports success for a change of mode that the host has refused.
			r.run(spec).prints("a b single c d no no " + by(r, map[kernel]string{hostKernel: "no", gvisorKernel: "yes"}))
			if info, err := os.Stat(dir + "/single"); err != nil || info.Mode() != 0o600 {
				r.Errorf("the host's file is now %v (%v)", info, err)
			}
		}
	})
}

func TestMountsThatAreRefused(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		if !r.showsHost {
			r.refuses(mounting(r.command("true"), "/usr"), box.ReasonMountForbidden, "/usr")
			return
		}
		dir := hostDir(r, "home/keys/key")
		r.must(errors.Join(os.Symlink("nowhere", dir+"/dangling"), os.Symlink("/proc", dir+"/proc"),
			os.Symlink("home/keys", dir+"/alias"), unix.Mkfifo(dir+"/fifo", 0o600)))
		for _, path := range []string{dir + "/missing", dir + "/dangling", dir + "/home/keys/key/below"} {
			r.refuses(mounting(r.command("true"), path), box.ReasonMountMissing, path)
		}
		if !r.walled() {
			return
		}
		r = newRig(t, r.name, dir+"/home")
		r.must(os.MkdirAll(r.config.Dir, 0o700))
		for _, path := range []string{
			"/", "/proc", "/proc/self", "/sys", "/dev", "/dev/null", "/workspace", "/capsule", "/bailey/home", "/tmp", "relative", "/usr/../proc",
			dir + "/proc", dir + "/fifo", dir + "/home", dir + "/home/keys/key", dir + "/alias", r.config.Dir,
		} {
			r.refuses(mounting(r.command("true"), path), box.ReasonMountForbidden, path)
		}
	})
}

func TestPrivatePathsStayHiddenUnderAMount(t *testing.T) {
	everyRungThatShowsTheHost(t, func(t *testing.T, r *rig) {
		dir := hostDir(r, "public", "state/open", "state/bailey/key")
		r = newRig(t, r.name, dir+"/state/bailey", dir+"/state/bailey/key", dir+"/later")
		input, release, err := os.Pipe()
		r.must(err)
		defer input.Close()
		b := r.start(mounting(r.shell(can+`read go; cd "$1"; find . | sort; can 'ls state/bailey || ls later'; can "ls $2"`, dir, r.config.Dir),
			dir, filepath.Dir(r.config.Dir)), box.Ports{Stdin: input})
		r.must(errors.Join(os.Mkdir(dir+"/later", 0o755), release.Close()))
		b.prints(". ./public ./state ./state/open no no")
	})
}

func TestPrivatePathsStayHiddenInASystemDirectory(t *testing.T) {
	everyRungThatShowsTheHost(t, func(t *testing.T, r *rig) {
		spec := r.shell(can + `can 'ls /usr/bin/env'; can 'ls /usr/bin/sh'`)
		r.run(spec).prints("yes yes")
		r = newRig(t, r.name, "/usr/bin/env")
		r.run(spec).prints("no yes")
		spec.Grant.Filesystem = grant.FilesystemFull
		r.run(spec).prints("no yes")
	})
}

// deadEnds requires that a socket and a FIFO in dir, which work on the host, do not under a mount.
func deadEnds(r *rig, mount, dir string) {
	listener, err := net.Listen("unix", dir+"/socket")
	r.must(err)
	defer listener.Close()
	r.must(errors.Join(unix.Mkfifo(dir+"/fifo", 0o666), os.Chmod(dir+"/socket", 0o777), os.Chmod(dir+"/fifo", 0o666)))
	defer os.Remove(dir + "/fifo")
	conn, err := net.Dial("unix", dir+"/socket")
	r.must(err)
	conn.Close()
	fifo, err := unix.Open(dir+"/fifo", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	r.must(err)
	defer unix.Close(fifo)

	b := r.run(mounting(r.shell(`"$subject" dial unix "$1/socket"; (echo leak 1<>"$1/fifo"); true`, dir), mount)).ends(box.Exited, 0)
	refusals := by(r, map[kernel][]string{hostKernel: {"dial=ECONNREFUSED\n"}, gvisorKernel: {"dial=ECONNREFUSED\n", "dial=EPERM\n"}})
	if !slices.Contains(refusals, b.stdout.String()) {
		r.Errorf("stdout: %s", &b.stdout)
	}
	if n, _ := unix.Read(fifo, make([]byte, 16)); n > 0 {
		r.Error("the box wrote to the host's FIFO")
	}
}

func TestSocketsAndFIFOsUnderAMountLeadNowhere(t *testing.T) {
	everyRungThatShowsTheHost(t, func(_ *testing.T, r *rig) {
		dir := hostDir(r)
		deadEnds(r, dir, dir)
	})
}

// This test changes mounts, so it runs in a mount namespace of its own.
func TestMountsBelowAMount(t *testing.T) {
	const inside = "BAILEY_TEST_OWN_MOUNTS"
	if os.Geteuid() != 0 && os.Getenv(inside) == "" {
		t.Skip("root sets this up, and then runs it unprivileged too")
	}
	if os.Getenv(inside) == "" {
		cmd := again(t, "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.SysProcAttr.Unshareflags = append(cmd.Env, inside+"=root"), unix.CLONE_NEWNS
		passes(t, cmd, t.Name())
		return
	}
	everyRungThatShowsTheHost(t, func(t *testing.T, r *rig) {
		dir := os.Getenv(inside)
		if dir == "root" {
			dir = nestedMounts(r)
			defer func() {
				r.must(filepath.Walk(dir, func(path string, _ os.FileInfo, _ error) error { return os.Chown(path, unprivilegedID, unprivilegedID) }))
				cmd := again(t, "-test.run=^TestMountsBelowAMount$/^"+string(r.name)+"$")
				cmd.Env = append(cmd.Env, inside+"="+dir)
				cmd.SysProcAttr.Credential = &syscall.Credential{Uid: unprivilegedID, Gid: unprivilegedID}
				passes(t, cmd, t.Name())
			}()
		}
		r = newRig(t, r.name, dir+"/state/bailey")
		before, err := os.ReadFile("/proc/self/mountinfo")
		r.must(err)
		r.run(mounting(r.shell(can+`cd "$1"; cat file disk/inner alias/open; can 'touch disk/new || echo >>disk/inner'; can 'ls alias/bailey || ls part'`, dir+"/top"), dir+"/top")).
			prints("file inner open no no")
		deadEnds(r, dir+"/top", dir+"/top/disk")
		if after, _ := os.ReadFile("/proc/self/mountinfo"); string(after) != string(before) {
			t.Errorf("the box's mounts reached the host:\n%s", after)
		}
	})
}

// nestedMounts makes a shared directory that holds a filesystem, and two other ways to a private directory.
func nestedMounts(r *rig) string {
	dir := hostDir(r, "top/file", "top/disk/.keep", "top/alias/.keep", "top/part/.keep", "state/open", "state/bailey/keys/key")
	r.Cleanup(func() { r.must(unix.Unmount(dir, unix.MNT_DETACH)) })
	r.must(errors.Join(
		unix.Mount(dir, dir, "", unix.MS_BIND, ""),
		unix.Mount("tmpfs", dir+"/top/disk", "tmpfs", 0, ""),
		unix.Mount(dir+"/state", dir+"/top/alias", "", unix.MS_BIND, ""),
		unix.Mount(dir+"/state/bailey/keys", dir+"/top/part", "", unix.MS_BIND, ""),
		unix.Mount("", dir, "", unix.MS_REC|unix.MS_SHARED, ""),
		os.WriteFile(dir+"/top/disk/inner", []byte("inner\n"), 0o644),
	))
	return dir
}
