package launch

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// execKey opens execve once. It travels in two arguments that execve ignores,
// and is lost with the launcher's memory and registers.
type execKey [2]uint64

// forbidOthers lets this thread, and the program that it becomes, start threads
// but no process, and execute nothing without the key. The jail's main filter
// has already refused foreign ABIs and clone3.
func forbidOthers() (execKey, error) {
	var key execKey
	random := (*[unsafe.Sizeof(key)]byte)(unsafe.Pointer(&key))
	if _, err := unix.Getrandom(random[:], 0); err != nil {
		return key, fmt.Errorf("drawing the exec key: %w", err)
	}
	if err := loadFilter(aloneFilter(key)); err != nil {
		return key, fmt.Errorf("forbidding other programs: %w", err)
	}
	return key, nil
}

func aloneFilter(key execKey) []unix.SockFilter {
	const numberOffset, argsOffset = 0, 16
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	deny := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}

	filter := []unix.SockFilter{load(numberOffset)}
	for _, number := range append(forkCalls, unix.SYS_EXECVEAT) {
		filter = append(filter, skip(unix.BPF_JEQ, number, 0, 1), deny)
	}
	filter = append(filter,
		skip(unix.BPF_JEQ, unix.SYS_CLONE, 0, 4),
		load(argsOffset), skip(unix.BPF_JSET, unix.CLONE_THREAD, 0, 1), allow, deny,
		skip(unix.BPF_JEQ, unix.SYS_EXECVE, 1, 0), allow)
	for i, word := range []uint32{uint32(key[0]), uint32(key[0] >> 32), uint32(key[1]), uint32(key[1] >> 32)} {
		filter = append(filter, load(argsOffset+3*8+4*uint32(i)), skip(unix.BPF_JEQ, word, 1, 0), deny)
	}
	return append(filter, allow)
}
