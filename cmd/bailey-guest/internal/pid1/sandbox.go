package pid1

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/rootfs"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// startSandbox builds the walls and starts their sandbox, with the channel as its stdin.
func startSandbox(channel *net.UnixConn, walls boot.Walls, files boot.Files) (pid int, err error) {
	if os.Getpid() != 1 {
		return 0, errors.New("a sandbox can be started only by the first process of new namespaces")
	}
	unix.Umask(0o022)
	if err := errors.Join(launch.CloseOnExecFrom(boot.ChannelFD), rootfs.Detach()); err != nil {
		return 0, err
	}
	if err := rootfs.Enter(walls, files, func() error { return nil }); err != nil {
		return 0, err
	}
	if err := stepBack(); err != nil {
		return 0, fmt.Errorf("making the sandbox's own root: %w", err)
	}
	if err := os.WriteFile(boot.SandboxConfig, []byte(walls.Sandbox.Config), 0o644); err != nil {
		return 0, err
	}
	stdin, err := channel.File()
	if err != nil {
		return 0, err
	}
	defer stdin.Close()
	// The one that the host gave is on the host's own, writable, mount.
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	program := wire.Program{Argv: wire.Convert[wire.Raw](walls.Sandbox.Argv), Dir: "/"}
	pid, err = launch.StartSandbox(program, [3]*os.File{stdin, null, os.Stderr}, walls.Jail, files)
	if failure, ok := errors.AsType[*launch.Error](err); ok {
		// Its status would be taken for the program's.
		return 0, fmt.Errorf("starting the sandbox: %s", failure.Text)
	}
	files.Close()
	return pid, err
}

// stepBack moves the present root to SandboxRoot in a new and nearly empty one,
// which takes over /proc and /dev.
func stepBack() error {
	const stage = "/dev/shm"
	root, err := boot.CloneTree("/")
	if err != nil {
		return err
	}
	defer root.Close()
	dev, err := boot.CloneTree("/dev")
	if err != nil {
		return err
	}
	defer dev.Close()
	if err := unix.Mount("tmpfs", stage, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755,size=16m"); err != nil {
		return os.NewSyscallError("mount", err)
	}
	for _, dir := range []string{boot.SandboxRoot, boot.SandboxBundle, "/proc", "/dev", "/tmp"} {
		if err := os.Mkdir(stage+dir, 0o755); err != nil {
			return err
		}
	}
	attach := func(mount *os.File, at string) error {
		return unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, stage+at, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	for _, step := range []func() error{
		func() error { return attach(root, boot.SandboxRoot) },
		func() error { return attach(dev, "/dev") },
		// The sandbox may mount a /proc of its own only if it can see the whole of one.
		func() error {
			return unix.Mount("proc", stage+"/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
		},
		func() error { return unix.Unmount(stage+boot.SandboxRoot+"/proc", unix.MNT_DETACH) },
		func() error { return unix.Unmount(stage+boot.SandboxRoot+"/dev", unix.MNT_DETACH) },
		func() error { return unix.Chdir(stage) },
		func() error { return unix.PivotRoot(".", ".") },
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
		func() error { return unix.Chdir("/") },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// awaitSandbox reaps orphans until the sandbox ends. The kernel kills what is left when this process does.
func awaitSandbox(channel *net.UnixConn, sandbox int) error {
	// The host learns of the end when the channel closes, and must find the last words written by then.
	defer runtime.KeepAlive(channel)
	var err error
	var status unix.WaitStatus
	for pid := 0; pid != sandbox; {
		if pid, err = unix.Wait4(-1, &status, unix.WALL, nil); err != nil && !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("wait4", err)
		}
	}
	if status.Signaled() {
		return fmt.Errorf("the sandbox was ended by %s", unix.SignalName(status.Signal()))
	}
	return fmt.Errorf("the sandbox ended with status %d", status.ExitStatus())
}

// standApart gives the guest a real user that the program is not, which puts it
// out of reach of the program's signals. It keeps its capabilities.
func standApart() error {
	return os.NewSyscallError("setresuid", syscall.Setresuid(boot.SandboxGuestID, 0, boot.SandboxGuestID))
}
