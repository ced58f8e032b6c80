// Package seccomp builds the system call filter of a box: Moby's allowlist for
// a container with no capabilities, made narrower.
package seccomp

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"sync"

	"github.com/elastic/go-seccomp-bpf/arch"
	moby "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Filter is the program for this machine, as the kernel takes it.
var Filter = sync.OnceValues(func() ([]byte, error) {
	program, err := build(runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
})

// A verdict is code that decides one system call. Every path through it returns.
type verdict []bpf.Instruction

var (
	allow   = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	deny    = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	unknown = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
)

const newNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWUSER |
	unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWCGROUP

const ext4MoveExtents, xfsSwapExtents = 0xc028660f, 0xc0c0586d

// own holds the verdicts that replace Moby's. The kernel reads only the low
// half of each argument that they test, except for the pointer.
func own() map[string]verdict {
	const noAddressRandomization, queryPersonality = 0x40000, 0xffffffff
	return map[string]verdict{
		"clone": {low(0), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: newNamespaces, SkipTrue: 1}, allow, deny},
		// Its flags are behind a pointer. The C library falls back to clone.
		"clone3": {unknown},
		// Other families, such as vsock, reach past a network namespace or into rarely used code.
		"socket":     oneOf(0, allow, deny, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK),
		"socketpair": oneOf(0, allow, deny, unix.AF_UNIX),
		// Two type into a terminal. Two swap a file's blocks and leave its ctime, by which a checkpoint sees changes.
		"ioctl":       oneOf(1, deny, allow, unix.TIOCSTI, unix.TIOCLINUX, ext4MoveExtents, xfsSwapExtents),
		"personality": oneOf(0, allow, deny, 0, noAddressRandomization, queryPersonality),
		// A process may set only its own limits. The guest has the same user, and would be within reach.
		"prlimit64": {
			low(0), bpf.JumpIf{Cond: bpf.JumpEqual, SkipTrue: 4},
			low(2), bpf.JumpIf{Cond: bpf.JumpEqual, SkipFalse: 3},
			high(2), bpf.JumpIf{Cond: bpf.JumpEqual, SkipFalse: 1},
			allow, deny,
		},
		// Only 16- and 32-bit code needs it.
		"modify_ldt": {deny},
	}
}

// build returns the filter for a processor, named as in GOARCH.
func build(goarch string) ([]bpf.Instruction, error) {
	info, err := arch.GetInfo(goarch)
	if err != nil {
		return nil, err
	}
	profile, err := moby.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{}}})
	if err != nil {
		return nil, fmt.Errorf("reading the default seccomp profile: %w", err)
	}
	verdicts := own()
	for _, rule := range profile.Syscalls {
		// A rule with conditions has its own verdict above, or else stays denied.
		if rule.Action != specs.ActAllow || len(rule.Args) > 0 {
			continue
		}
		for _, name := range rule.Names {
			if verdicts[name] == nil {
				verdicts[name] = verdict{allow}
			}
		}
	}
	verdicts["fstatat"] = verdicts["newfstatat"] // The table has this name for it on arm64.

	byNumber := map[uint32]verdict{}
	for number, name := range info.SyscallNumbers {
		if byNumber[uint32(number)] = verdicts[name]; verdicts[name] == nil {
			byNumber[uint32(number)] = verdict{deny}
		}
	}
	return assemble(uint32(info.ID), byNumber), nil
}
