package launch

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
)

// maxOpenFiles is the soft limit. Some programs close every possible descriptor in turn.
const maxOpenFiles = 1 << 16

// confine puts the calling thread in jail. The others end at exec.
func confine(jail *boot.Jail) error {
	var steps []step
	if !jail.Emulated {
		steps = leaveHost(jail)
	}
	return take(append(steps,
		step{"setting resource limits", func() error { return setLimits(jail.Processes) }},
		step{"dropping capabilities", func() error { return dropCapabilities(jail) }},
		step{"loading the seccomp filter", func() error { return loadFilter(instructions(jail.Filter)) }},
	))
}

// confineSandbox leaves a sandbox the capabilities with which it builds its own walls.
func confineSandbox(jail *boot.Jail) error {
	return take(append(leaveHost(jail),
		step{"forbidding core dumps", func() error { return lower(unix.RLIMIT_CORE, 1, 1) }},
		step{"forbidding new privileges", func() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }},
	))
}

type step struct {
	name string
	run  func() error
}

func leaveHost(jail *boot.Jail) []step {
	return []step{
		{"joining the cgroups", func() error { return joinCgroups(jail.Writes) }},
		{"leaving the session keyring", leaveKeyring},
	}
}

func take(steps []step) error {
	for _, step := range steps {
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

func joinCgroups(writes []boot.Write) error {
	for i, write := range writes {
		// Were the runtime to see this wait, it could start a thread that the cgroup no longer allows.
		text := unsafe.StringData(write.Text)
		if _, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(firstWriteFD+i), uintptr(unsafe.Pointer(text)), uintptr(len(write.Text))); errno != 0 {
			return errno
		}
	}
	return unix.Unshare(unix.CLONE_NEWCGROUP)
}

func leaveKeyring() error {
	_, err := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		return nil // The kernel has no keyrings, or an outer filter keeps everyone from them.
	}
	return err
}

func setLimits(processes uint32) error {
	// A core limit of one byte also keeps dumps from the host's crash handler,
	// which a limit of zero does not.
	err := errors.Join(lower(unix.RLIMIT_CORE, 1, 1), lower(unix.RLIMIT_NOFILE, maxOpenFiles, unix.RLIM_INFINITY))
	if processes != 0 {
		err = errors.Join(err, lower(unix.RLIMIT_NPROC, uint64(processes), uint64(processes)))
	}
	return err
}

// lower sets a limit, as far as the present hard limit allows.
func lower(resource int, soft, hard uint64) error {
	var now unix.Rlimit
	if err := unix.Getrlimit(resource, &now); err != nil {
		return err
	}
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: min(soft, now.Max), Max: min(hard, now.Max)})
}

// dropCapabilities empties the bounding set too, so uid 0 regains no other at exec.
func dropCapabilities(jail *boot.Jail) error {
	var kept [2]unix.CapUserData
	// Without ambient capabilities, any other user has already lost the one that this takes.
	bounded := !jail.Emulated || jail.ID == 0
	for capability := uintptr(0); bounded; capability++ {
		if slices.Contains(jail.Keep, uint8(capability)) {
			kept[capability/32].Permitted |= 1 << (capability % 32)
			kept[capability/32].Effective |= 1 << (capability % 32)
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) && capability > unix.CAP_AUDIT_READ {
			break // That was past the last one that this kernel knows.
		}
		if err != nil {
			return err
		}
	}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

func instructions(raw []byte) []unix.SockFilter {
	return unsafe.Slice((*unix.SockFilter)(unsafe.Pointer(unsafe.SliceData(raw))), len(raw)/unix.SizeofSockFilter)
}

func loadFilter(filter []unix.SockFilter) error {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: unsafe.SliceData(filter)}
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
