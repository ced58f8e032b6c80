package std

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func bytesModule() table {
	return table{
		"concat":     f2(concat[value.Bytes]),
		"concat_all": f1(func(m machine, parts *value.List) value.Bytes { return join[value.Bytes](m, parts, "") }),
		"eq":         f2(func(m machine, a, b value.Bytes) value.Bool { return value.Bool(value.Equal(m, a, b)) }),
		"from_str":   f1(func(_ machine, s value.Str) value.Bytes { return value.Bytes(s) }),
		"is_empty":   f1(func(_ machine, b value.Bytes) value.Bool { return b == "" }),
		"len":        f1(func(_ machine, b value.Bytes) value.Int { return value.Int(len(b)) }),
		"slice":      f3(sliceBytes),
		"to_str":     f1(bytesToStr),
		"u8":         packing(1), "u8_at": unpacking("u8_at", 1),
		"u16_le": packing(2), "u16_le_at": unpacking("u16_le_at", 2),
		"u32_le": packing(4), "u32_le_at": unpacking("u32_le_at", 4),
		"u64_le": packing(8), "u64_le_at": unpacking("u64_le_at", 8),
	}
}

func sliceBytes(m machine, b value.Bytes, from, to value.Int) value.Bytes {
	if from < 0 || from > to || to > value.Int(len(b)) {
		m.Fail("bytes.slice: out of range [%d..%d] of %d", from, to, len(b))
	}
	return b[from:to]
}

func bytesToStr(m machine, b value.Bytes) value.Value {
	s, err := asUTF8(m, b)
	if err != nil {
		return failure("%v", err)
	}
	return value.Ok(s)
}

func asUTF8(m machine, b value.Bytes) (value.Str, error) {
	payScan(m, len(b))
	for i, r := range string(b) {
		if r == utf8.RuneError && !strings.HasPrefix(string(b[i:]), "\uFFFD") {
			return "", fmt.Errorf("invalid utf-8 at byte %d", i)
		}
	}
	return value.Str(b), nil
}

func packing(width int) function {
	return f1(func(_ machine, n value.Int) value.Bytes {
		return value.Bytes(binary.LittleEndian.AppendUint64(nil, uint64(n))[:width])
	})
}

func unpacking(name string, width value.Int) function {
	return f2(func(_ machine, b value.Bytes, at value.Int) value.Value {
		if at < 0 || at > value.Int(len(b))-width {
			return failure("bytes.%s: offset %d out of range of %d bytes", name, at, len(b))
		}
		var word [8]byte
		copy(word[:], b[at:at+width])
		return value.Ok(value.Int(binary.LittleEndian.Uint64(word[:])))
	})
}
