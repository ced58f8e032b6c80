package meter_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
)

func TestOnlyTheUsageChunkIsConcealed(t *testing.T) {
	const usage = `data: {"choices":[],"usage":{"prompt_tokens":1}}` + "\n\n"
	before := `data: {"choices":[],"prompt_filter_results":[]}` + "\n\n: ping\n\n" +
		`data: {"choices":[{"delta":{"content":"` + strings.Repeat("a", 40_000) + `"}}],"usage":null}` + "\n\n" +
		`data: {"choices":[{"delta":{}}],"usage":{"prompt_tokens":1}}` + "\n\n"
	const after = "data: [DONE]\n"
	for _, lineEnd := range []string{"\n", "\r\n"} {
		for _, size := range []int{1, 2, 7, 4096, 1 << 20} {
			var got strings.Builder
			w := meter.ConcealUsage(&got)
			for chunk := range slices.Chunk([]byte(strings.ReplaceAll(before+usage+after, "\n", lineEnd)), size) {
				if _, err := w.Write(chunk); err != nil {
					t.Fatal(err)
				}
			}
			if sofar := got.String(); sofar != strings.ReplaceAll(before, "\n", lineEnd) || w.Close() != nil || got.String() != sofar+"data: [DONE]"+lineEnd {
				t.Errorf("in pieces of %d, the stream ends %q", size, got.String()[got.Len()-150:])
			}
		}
	}
}
