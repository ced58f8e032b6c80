package std

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// The limits on what a program takes in at once.
const (
	// maxText bounds a file, each output of process.run, and stream.collect.
	maxText = 64 << 20
	maxBody = 10 << 20
	maxLine = 16 << 20
	// maxPaths bounds the directory entries that one call looks at.
	maxPaths = 1_000_000
)

// tooLarge is the error for input that is over a limit of so many bytes.
type tooLarge int

func (limit tooLarge) Error() string { return fmt.Sprintf("it is over the limit of %d MiB", limit>>20) }

func readAll(r io.Reader, limit int) (string, error) {
	var all strings.Builder
	if _, err := io.Copy(&all, io.LimitReader(r, int64(limit)+1)); err != nil {
		return "", err
	}
	if all.Len() > limit {
		return "", tooLarge(limit)
	}
	return all.String(), nil
}

// readLine leaves out the line's ending. It reports false at the end of the input, however that came.
func readLine(m machine, r *bufio.Reader) (value.Str, bool) {
	var line []byte
	for err := bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = r.ReadSlice('\n')
		if line = append(line, part...); len(line) > maxLine {
			m.Fail("cannot read a line: %v", tooLarge(maxLine))
		}
	}
	payCopy(m, len(line))
	return lossy(strings.TrimSuffix(strings.TrimSuffix(string(line), "\n"), "\r")), len(line) > 0
}
