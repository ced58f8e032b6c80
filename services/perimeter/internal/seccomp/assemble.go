package seccomp

import (
	"maps"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The offsets in struct seccomp_data, on a little-endian machine.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

func low(arg uint32) bpf.Instruction  { return bpf.LoadAbsolute{Off: argsOffset + 8*arg, Size: 4} }
func high(arg uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: argsOffset + 8*arg + 4, Size: 4} }

// oneOf returns match if an argument has one of the values, and otherwise other.
func oneOf(arg uint32, match, other bpf.Instruction, values ...uint32) verdict {
	code := verdict{low(arg)}
	for i, value := range values {
		code = append(code, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(values) - i)})
	}
	return append(code, other, match)
}

// span gives one verdict to the numbers from first up to the next span's first.
type span struct {
	first   uint32
	verdict verdict
}

// assemble kills a process that uses another processor's ABI. A number with no
// verdict, which includes all of x32, looks like a call that the kernel lacks.
func assemble(abi uint32, verdicts map[uint32]verdict) []bpf.Instruction {
	var spans []span
	for number := range slices.Max(slices.Collect(maps.Keys(verdicts))) + 2 {
		code, known := verdicts[number]
		if !known {
			code = verdict{unknown}
		}
		if len(spans) == 0 || !slices.Equal(code, spans[len(spans)-1].verdict) {
			spans = append(spans, span{number, code})
		}
	}
	return append([]bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: abi, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
	}, search(spans)...)
}

// search is a binary search for the span that holds the loaded number.
func search(spans []span) []bpf.Instruction {
	if len(spans) == 1 {
		return spans[0].verdict
	}
	middle := len(spans) / 2
	below := search(spans[:middle])
	// A conditional jump reaches only 255 instructions, so a plain one does the travelling.
	return slices.Concat([]bpf.Instruction{
		bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: spans[middle].first, SkipFalse: 1},
		bpf.Jump{Skip: uint32(len(below))},
	}, below, search(spans[middle:]))
}
