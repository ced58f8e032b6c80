package firecracker

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

const instructionBytes = 8

// hasRealFilter reports whether a Firecracker binary holds a seccomp filter that
// traps a system call. Only release builds for musl do. The others install one
// that allows everything, which /proc does not tell apart from a real one.
//
// The filters are embedded as plain BPF, and each opens by loading the
// architecture and comparing it. One stored another way counts as empty.
func hasRealFilter(program []byte) bool {
	const archOffset = 4
	opening := binary.LittleEndian.AppendUint16(instruction(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, archOffset), unix.BPF_JMP|unix.BPF_JEQ|unix.BPF_K)
	trap := instruction(unix.BPF_RET|unix.BPF_K, unix.SECCOMP_RET_TRAP)
	for {
		start := bytes.Index(program, opening)
		if start < 0 {
			return false
		}
		// An opcode's high byte is zero, so the filter has ended where that is not so.
		for program = program[start:]; len(program) >= instructionBytes && program[1] == 0; program = program[instructionBytes:] {
			if bytes.HasPrefix(program, trap) {
				return true
			}
		}
	}
}

func instruction(opcode uint16, operand uint32) []byte {
	return binary.LittleEndian.AppendUint64(nil, uint64(operand)<<32|uint64(opcode))
}
