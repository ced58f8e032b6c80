package pure

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// What the runner says shares a serial line with a boot loader and, in its debug build, a
// kernel. So each part of it starts with a mark. Numbers are 64 bits, little-endian.
//
//	host    nonce, length, input
//	runner  greeting
//	runner  nonce, ending, value, address, output, nonce
//
// On seL4 the tool never sees the nonce, so nothing that it can print passes for a result.
const (
	greeting  = "<<bailey-tool-1>>"
	nonceSize = 16
	// maxNoise bounds what may come before a mark, and maxKept how much of its end explains a failure.
	maxNoise = 1 << 20
	maxKept  = 300
)

type ending uint64

const (
	returned ending = 'r'
	faulted  ending = 'f'
	overran  ending = 'o'
)

// result is what a runner says. value is what the tool returned, or a kind of fault.
type result struct {
	head struct {
		Ending  ending
		Value   int64
		Address uint64
	}
	output []byte
}

func request(input []byte) (nonce, frame []byte) {
	nonce = make([]byte, nonceSize)
	_, _ = rand.Read(nonce) // It never fails.
	return nonce, append(binary.LittleEndian.AppendUint64(bytes.Clone(nonce), uint64(len(input))), input...)
}

// skipTo reads up to the end of a mark. If there is none, it returns the last that it read.
func skipTo(from *bufio.Reader, mark []byte) (noise []byte, found bool) {
	for range maxNoise {
		next, err := from.ReadByte()
		if err != nil {
			break
		}
		if noise = append(noise[max(len(noise)-maxKept, 0):], next); bytes.HasSuffix(noise, mark) {
			return nil, true
		}
	}
	return noise, false
}

// readResult reports whether the result is whole.
func readResult(from *bufio.Reader, nonce []byte) (r result, whole bool) {
	if _, found := skipTo(from, nonce); !found || binary.Read(from, binary.LittleEndian, &r.head) != nil {
		return r, false
	}
	var size int64
	switch head := r.head; {
	case head.Ending == returned && head.Value <= Limit:
		size = max(head.Value, 0)
	case head.Ending != faulted && head.Ending != overran:
		return r, false
	}
	rest := make([]byte, size+nonceSize)
	_, err := io.ReadFull(from, rest)
	r.output = rest[:size]
	return r, err == nil && bytes.Equal(rest[size:], nonce)
}

// The statuses of a tool that did not return. That of a fault is a shell's for SIGSEGV.
const (
	maxOwnStatus  = 123
	statusFaulted = 139
	statusOverran = 153
)

// faults are in the order of frame.h's.
var faults = map[int64]string{
	1: "reading the address %#x", 2: "writing to the address %#x", 3: "executing the address %#x", 4: "touching the address %#x",
	5: "the instruction at %#x", 6: "a system call that it has no right to%.0x",
}

func (r result) end() box.End {
	end := box.End{Kind: box.Exited}
	switch head := r.head; {
	case head.Ending == overran:
		end.Status = statusOverran
		end.Problem = problem.Failed(ReasonOverran, "the tool's output ran past its limit of %d bytes", Limit).
			Fix("have it check out_max, and give it less input at a time")
	case head.Ending == faulted:
		what := "a fault"
		if format, known := faults[head.Value]; known {
			what = fmt.Sprintf(format, head.Address)
		}
		end.Status = statusFaulted
		end.Problem = problem.Failed(ReasonFaulted, "the kernel stopped the tool for %s", what).
			Fix("a tool may read its input, write its output, and use its own static data and a stack of 1 MiB")
	case head.Value < 0:
		end.Status = -int(max(head.Value, -maxOwnStatus))
	}
	return end
}
