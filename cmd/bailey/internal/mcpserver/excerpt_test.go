package mcpserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAnExcerptAccountsForEveryByteAndSplitsNoCharacter(t *testing.T) {
	for _, size := range []int{0, kept, 2*kept - 1, 2 * kept, 2*kept + 1, 2*kept + 2, 2*kept + 3, 20 * kept} {
		for _, chunk := range []int{1, 1000, kept + 1, 30 * kept} {
			whole := strings.Repeat("€", size/3) + "ab"[:size%3]
			var e excerpt
			for part := range slices.Chunk([]byte(whole), chunk) {
				fmt.Fprintf(&e, "%s", part)
			}
			text, omitted, replaced := e.text()
			head, tail, cut := strings.Cut(text, fmt.Sprintf("\n[bailey: %d bytes omitted]\n", omitted))
			if replaced || cut != (size > 2*kept) || len(head)+int(omitted)+len(tail) != size ||
				!strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) || cap(e.head)+cap(e.tail) > 6*kept {
				t.Errorf("%d bytes by %d: %d and %d around %d, replaced: %v", size, chunk, len(head), len(tail), omitted, replaced)
			}
		}
	}
}
