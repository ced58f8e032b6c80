package workspace

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/gitfile"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/lines"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// MaxTextSize is the size of the largest file that is compared or merged by line.
const MaxTextSize = 4 << 20

// DiffOptions adjusts a diff.
type DiffOptions struct {
	// MaxTextBytes replaces [MaxTextSize], unless it is zero.
	MaxTextBytes int64
}

// Diff writes a unified diff in Git's style, which `git apply` and `patch -p1`
// accept. A binary or oversized file gets a one-line notice, which both pass
// over. Everything under .git is left out. Content is written byte for byte.
func Diff(ctx context.Context, w io.Writer, src tree.Source, base, result digest.Digest, opts DiffOptions) error {
	d := differ{out: bufio.NewWriter(w), src: src, limit: cmp.Or(opts.MaxTextBytes, MaxTextSize)}
	err := tree.Compare(ctx, src, base, result, func(c tree.Change) error {
		if gitfile.InDotGit(c.Path) {
			return fs.SkipDir
		}
		if c.Old.Kind == c.New.Kind {
			return d.file(ctx, c.Path, c.Old, c.New)
		}
		// A patch spells a change of kind as a deletion and an addition.
		if err := d.file(ctx, c.Path, c.Old, tree.Entry{}); err != nil {
			return err
		}
		return d.file(ctx, c.Path, tree.Entry{}, c.New)
	})
	return cmp.Or(err, d.out.Flush())
}

type differ struct {
	out   *bufio.Writer
	src   tree.Source
	limit int64
}

// side is one version of a file, in a patch's terms.
type side struct {
	name string
	mode string // empty if there is no file
	text []byte
}

func (d differ) file(ctx context.Context, path string, before, after tree.Entry) (err error) {
	a, b := sideOf("a/"+path, before), sideOf("b/"+path, after)
	edited := !sameContent(before, after)
	if a.mode == b.mode && (a.mode == "" || !edited) {
		return nil
	}
	// A notice has no header and follows an empty line: otherwise `git apply`
	// takes it for a binary patch that lacks its data, and applies nothing.
	if edited && max(before.Size, after.Size) > d.limit {
		_, err = fmt.Fprintf(d.out, "\nFiles %s and %s differ (not shown: over %d bytes)\n", a.name, b.name, d.limit)
		return err
	}
	if edited {
		if a.text, err = d.text(ctx, before); err != nil {
			return err
		}
		if b.text, err = d.text(ctx, after); err != nil {
			return err
		}
	}
	if isBinary(a.text) || isBinary(b.text) {
		_, err = fmt.Fprintf(d.out, "\nBinary files %s and %s differ\n", a.name, b.name)
		return err
	}
	_, err = d.out.Write(patch(path, a, b, edited))
	return err
}

func (d differ) text(ctx context.Context, e tree.Entry) ([]byte, error) {
	if e.Kind != tree.File {
		return []byte(e.Target), nil
	}
	return readEntry(ctx, d.src, e, d.limit)
}

func isBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 }

func sideOf(name string, e tree.Entry) side {
	switch {
	case e.Kind == tree.Link:
		return side{name: quote(name), mode: "120000"}
	case e.Kind != tree.File:
		return side{name: "/dev/null"}
	case e.Mode&0o100 != 0:
		return side{name: quote(name), mode: "100755"}
	}
	return side{name: quote(name), mode: "100644"}
}

func patch(path string, a, b side, edited bool) []byte {
	out := fmt.Appendf(nil, "diff --git %s %s\n", quote("a/"+path), quote("b/"+path))
	sharedMode := ""
	switch {
	case a.mode == "":
		out = fmt.Appendf(out, "new file mode %s\n", b.mode)
	case b.mode == "":
		out = fmt.Appendf(out, "deleted file mode %s\n", a.mode)
	case a.mode != b.mode:
		out = fmt.Appendf(out, "old mode %s\nnew mode %s\n", a.mode, b.mode)
	default:
		sharedMode = " " + a.mode
	}
	if edited {
		// Only this line tells patch of a changed link or a deleted empty file.
		out = fmt.Appendf(out, "index %s..%s%s\n", a.objectID(), b.objectID(), sharedMode)
	}
	if hunks := lines.Hunks(a.text, b.text); len(hunks) > 0 {
		out = fmt.Appendf(out, "--- %s\n+++ %s\n%s", a.name, b.name, hunks)
	}
	return out
}

// objectID is the start of the name that Git gives the content.
func (s side) objectID() string {
	if s.mode == "" {
		return "0000000"
	}
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(s.text), s.text)))[:7]
}

// quote writes a name as a C string if it needs it. Unlike Git it quotes for a
// space too, without which patch cannot split a header.
func quote(name string) string {
	var out strings.Builder
	for _, c := range []byte(name) {
		switch i := strings.IndexByte("\"\\\t\n\r", c); {
		case i >= 0:
			out.WriteString(`\` + `"\tnr`[i:i+1])
		case c < ' ' || c > '~':
			fmt.Fprintf(&out, `\%03o`, c)
		default:
			out.WriteByte(c)
		}
	}
	if out.Len() == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + out.String() + `"`
}
