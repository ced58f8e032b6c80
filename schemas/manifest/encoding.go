package manifest

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const saveAsUTF8 = "save the manifest as plain text in UTF-8"

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText turns a saved file into UTF-8 with "\n" line ends. It replaces
// nothing that it cannot decode, since that would change a path or an id unseen.
func decodeText(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", invalid("the manifest is larger than the limit of %d KiB", MaxSize>>10).
			Fix("check that this is the right file; long instructions belong in the workspace")
	}
	text, complete := string(data), true
	if order := utf16Order(data); order != nil {
		text, complete = decodeUTF16(data, order)
	}
	text = lineEnds.Replace(strings.TrimLeft(text, "\ufeff"))
	if !complete {
		return "", positionAfter(text).mark(invalid("the UTF-16 text is damaged or cut short").Fix(saveAsUTF8))
	}
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			return "", positionAfter(text[:i]).mark(invalid("byte 0x%02x is not UTF-8", text[i]).Fix(saveAsUTF8))
		}
		if r < ' ' && r != '\n' && r != '\t' {
			return "", positionAfter(text[:i]).mark(invalid("control character %U is not text", r).Fix(saveAsUTF8))
		}
	}
	return text, nil
}

// utf16Order is nil for UTF-8. Without a byte order mark it relies on the first
// character being ASCII, so that one of its two bytes is zero.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0:
		return binary.BigEndian
	}
	return nil
}

// decodeUTF16 returns the text up to the first damage.
func decodeUTF16(data []byte, order binary.ByteOrder) (text string, complete bool) {
	var out strings.Builder
	for len(data) >= 2 {
		r, size := rune(order.Uint16(data)), 2
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				break
			}
			r, size = utf16.DecodeRune(r, rune(order.Uint16(data[2:]))), 4
			if r == utf8.RuneError {
				break
			}
		}
		out.WriteRune(r)
		data = data[size:]
	}
	return out.String(), len(data) == 0
}
