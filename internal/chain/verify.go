package chain

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Reasons for which a chain does not verify.
const (
	Broken     problem.Reason = "chain_broken"
	Incomplete problem.Reason = "chain_incomplete"
)

// maxLine is more than the bus can carry in one entry.
const maxLine = 1 << 20

// Verify reads an exported chain, one entry a line and the seal last, and
// returns its sealed head. Whose key sealed it is for the caller to judge.
// What a Windows shell does to a redirected file is undone: a byte order
// mark, UTF-16 and CRLF.
func Verify(log io.Reader) (Head, error) {
	lines := bufio.NewScanner(transform.NewReader(log, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	var head Head
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		var err error
		if head, err = head.nextExported(line); err != nil {
			return head, BrokenAt(fmt.Sprintf("line %d", number), err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return head, BrokenAt(fmt.Sprintf("line %d", number), errors.New("it is longer than any entry"))
	} else if err != nil {
		return head, fmt.Errorf("reading the log: %w", err)
	}
	return head, head.Complete()
}

// Complete reports a chain that has no seal.
func (h Head) Complete() error {
	if h.Signer == nil {
		return problem.Refused(Incomplete, "the chain is incomplete: it has %d entries and no seal", h.Entries).
			Fix("if the run has not ended, wait for it; otherwise the chain's tail was cut off")
	}
	return nil
}

// BrokenAt reports the place at which a chain stops verifying.
func BrokenAt(where string, err error) error {
	return problem.Refused(Broken, "the chain is broken at %s: %v", where, err).
		Fix("do not trust this copy; export the run again with `bailey audit export`, and compare")
}
