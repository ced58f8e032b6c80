package seccomp

import (
	"encoding/binary"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// interpret runs a filter. The interpreter loads big-endian words, so each half of an argument is written that way.
func interpret(t *testing.T, filter []bpf.Instruction, abi, number uint32, args ...uint64) uint32 {
	t.Helper()
	vm, err := bpf.NewVM(filter)
	if err != nil {
		t.Fatal(err)
	}
	call := make([]byte, 64)
	binary.BigEndian.PutUint32(call[numberOffset:], number)
	binary.BigEndian.PutUint32(call[archOffset:], abi)
	for i, arg := range args {
		binary.BigEndian.PutUint64(call[argsOffset+8*i:], arg<<32|arg>>32)
	}
	result, err := vm.Run(call)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(result)
}

func TestVerdicts(t *testing.T) {
	type call struct {
		name string
		args []uint64
	}
	with := func(name string, args ...uint64) call { return call{name, args} }
	cases := map[bpf.RetConstant][]call{
		allow: {
			with("read"), with("execve"), with("futex"), with("ptrace"), with("fchmodat2"), with("landlock_restrict_self"),
			with("clone", unix.CLONE_VM|unix.CLONE_THREAD), with("socket", unix.AF_INET6), with("socket", unix.AF_NETLINK),
			with("ioctl", 0, unix.TIOCGWINSZ), with("prlimit64", 0, 0, 1), with("prlimit64", 1, 0, 0),
		},
		deny: {
			with("mount"), with("fsopen"), with("open_tree"), with("pivot_root"), with("chroot"), with("setns"), with("unshare"),
			with("keyctl"), with("add_key"), with("request_key"), with("io_uring_setup"), with("io_uring_enter"), with("bpf"),
			with("perf_event_open"), with("userfaultfd"), with("open_by_handle_at"), with("kexec_load"), with("syslog"),
			with("clone", unix.CLONE_NEWUSER), with("clone", unix.CLONE_NEWNET),
			with("socket", unix.AF_VSOCK), with("socket", 1<<32|unix.AF_VSOCK), with("socket", unix.AF_ALG), with("socket", unix.AF_PACKET),
			with("socketpair", unix.AF_TIPC), with("ioctl", 0, unix.TIOCSTI), with("ioctl", 0, 1<<32|unix.TIOCLINUX),
			with("ioctl", 0, ext4MoveExtents), with("ioctl", 0, xfsSwapExtents), with("prlimit64", 1, 0, 1), with("prlimit64", 1, 0, 1<<32),
		},
		unknown: {with("clone3")},
	}
	for goarch, stat := range map[string]string{"amd64": "newfstatat", "arm64": "fstatat"} {
		filter, err := build(goarch)
		if err != nil {
			t.Fatal(err)
		}
		info, _ := arch.GetInfo(goarch)
		abi := uint32(info.ID)
		check := func(want bpf.RetConstant, c call) {
			number, known := info.SyscallNames[c.name]
			if got := interpret(t, filter, abi, uint32(number), c.args...); !known || got != want.Val {
				t.Errorf("%s %v: %#x, want %#x", goarch, c, got, want.Val)
			}
		}
		check(allow, with(stat))
		for want, calls := range cases {
			for _, c := range calls {
				check(want, c)
			}
		}
		const x32 = 0x4000_0000
		for _, number := range []uint32{999, x32, x32 | 41, 0xffff_ffff} {
			if got := interpret(t, filter, abi, number); got != unknown.Val {
				t.Errorf("%s call %#x: %#x", goarch, number, got)
			}
		}
		for _, foreign := range []uint32{unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_ARM} {
			if got := interpret(t, filter, foreign, 1); got != unix.SECCOMP_RET_KILL_PROCESS {
				t.Errorf("%s ABI %#x: %#x", goarch, foreign, got)
			}
		}
	}
}

func TestEveryNumberGetsItsOwnVerdict(t *testing.T) {
	verdicts := map[uint32]verdict{}
	for number := uint32(1); number < 600; number++ {
		if number%7 != 0 {
			verdicts[number] = verdict{bpf.RetConstant{Val: number / 2}}
		}
	}
	filter := assemble(1, verdicts)
	for number := range uint32(610) {
		want := unknown.Val
		if verdicts[number] != nil {
			want = number / 2
		}
		if got := interpret(t, filter, 1, number); got != want {
			t.Fatalf("call %d: %d, want %d", number, got, want)
		}
	}
}
