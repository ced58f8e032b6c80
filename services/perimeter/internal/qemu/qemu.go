// Package qemu supplies virtual machines from QEMU's microvm board, on KVM or emulated.
package qemu

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

const program = "qemu-system-x86_64"

// Accelerator is what runs the guest's instructions.
type Accelerator string

// The accelerators.
const (
	KVM Accelerator = "kvm"
	// Emulator is no security boundary: QEMU's makers do not count its flaws as vulnerabilities.
	Emulator Accelerator = "tcg"
)

type monitor struct{ accelerator Accelerator }

// New returns QEMU from PATH as a monitor.
func New(accelerator Accelerator) vm.Monitor { return monitor{accelerator} }

func (m monitor) Survey() (string, *problem.Problem) {
	if runtime.GOARCH != "amd64" {
		return "", problem.Refused(box.ReasonToolMissing, "Bailey's virtual machines are x86-64 only").Fix("Use the gvisor or namespace rung.")
	}
	path, err := exec.LookPath(program)
	var info os.FileInfo
	if err == nil {
		info, err = os.Stat(path)
	}
	if err != nil {
		return "", problem.Refused(box.ReasonToolMissing, "%s is not on PATH", program).
			Fix("Install QEMU: `sudo apt install qemu-system-x86`, or `sudo dnf install qemu-system-x86-core`.")
	}
	if m.accelerator == KVM {
		if gap := vm.CheckKVM("/dev/kvm"); gap != nil {
			return "", gap
		}
	}
	return fmt.Sprint(path, info.Size(), info.ModTime().UnixNano()), nil
}

func (m monitor) Describe(ctx context.Context) (string, []*problem.Problem) {
	text, _ := exec.CommandContext(ctx, program, "--version").Output() // The boot says more if it is broken.
	version, _, _ := strings.Cut(strings.Replace(string(text), " emulator version", "", 1), "\n")
	version, _, _ = strings.Cut(version, " (")
	return printable.Line(printable.Clip(version, 80)), nil
}

type machine struct {
	*vm.Process
	channel io.ReadWriteCloser
}

// Channel is there from the start: it is a socket that QEMU was born with.
func (m machine) Channel(context.Context) (io.ReadWriteCloser, error) { return m.channel, nil }

func (m monitor) Boot(_ context.Context, site *hostbox.Site, plan vm.Plan) (vm.Machine, error) {
	ours, theirs, err := hostbox.SocketPair()
	if err != nil {
		return nil, err
	}
	site.Undo(func() error { ours.Close(); return nil })
	// QEMU gets its files by descriptor, because its user may have no way to their paths.
	files := boot.Files{theirs}
	defer files.Close()
	for _, path := range []*string{&plan.Kernel, &plan.Initramfs, &plan.Scratch, &plan.Root} {
		if *path == "" {
			continue
		}
		file, err := os.OpenFile(*path, unix.O_PATH, 0)
		if err != nil {
			return nil, err
		}
		*path = fmt.Sprint("/proc/self/fd/", channelFD-1+files.Add(file))
	}
	cmd := exec.Command(program, arguments(m.accelerator, plan)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{}, files
	var prepare func() error
	if owner := site.Owner; owner != nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
			Credential: &syscall.Credential{Uid: uint32(owner.UID), Gid: uint32(owner.GID)},
		}
		prepare = func() error { return enclose(m.accelerator, cmd.Path) }
	}
	process, err := vm.StartProcessAfter(prepare, cmd)
	if err != nil {
		return nil, problem.Failed(box.ReasonBootFailed, "%s did not start: %v", program, err).
			Fix("Install it where every user may run it, such as /usr/bin.")
	}
	site.Undo(process.Close)
	// The guest is given nothing, and runs nothing, until Boot has returned.
	return machine{Process: process, channel: ours}, plan.Confine(process.PID())
}
