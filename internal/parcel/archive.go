// Package parcel moves files into and out of a running box. Both ends use it,
// and neither trusts the other: what arrives is bounded, is put aside until it
// is whole, and only then takes the place of what was there.
//
// A tree travels as a tar archive of files, directories and symbolic links, with
// relative paths and permission bits. A directory is followed at once by all that
// it holds. A FIFO's entry stands for any file that cannot be copied. The archive
// is whole only with its two closing blocks.
package parcel

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// MaxNames bounds the paths and link targets of one tree or listing, together, in bytes.
const MaxNames = 64 << 20

var flags = map[visit.Kind]byte{visit.Regular: tar.TypeReg, visit.Directory: tar.TypeDir, visit.Link: tar.TypeSymlink, visit.Special: tar.TypeFifo}

// Totals counts what one transfer holds.
type Totals struct {
	// Files includes links.
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`

	entries, names int
}

// Add counts an entry, whose name is its path, unless that passes a limit.
func (t *Totals) Add(e visit.Entry) error {
	tooLarge := func(limit int64, of string) error {
		return problem.Invalid(visit.TooLarge, "with %.200q the transfer passes its limit of %d %s", e.Name, limit, of).
			Fix("copy it in parts, or use --workspace and `bailey apply`")
	}
	t.entries++
	t.names += len(e.Name) + len(e.Target)
	switch {
	case e.Size > visit.MaxTransfer-t.Bytes:
		return tooLarge(visit.MaxTransfer, "bytes")
	case t.entries > visit.MaxEntries:
		return tooLarge(visit.MaxEntries, "entries")
	case t.names > MaxNames:
		return tooLarge(MaxNames, "bytes of names")
	case len(e.Name) > tree.MaxPath:
		return tooLarge(tree.MaxPath, "bytes in a path")
	case strings.Count(e.Name, "/") >= tree.MaxDepth:
		return tooLarge(tree.MaxDepth, "levels")
	}
	if e.Kind == visit.Regular || e.Kind == visit.Link {
		t.Files++
	}
	t.Bytes += e.Size
	return nil
}

// Writer makes an archive.
type Writer struct {
	totals  Totals
	archive *tar.Writer
}

// NewWriter starts an archive. One that is not closed is refused by its reader.
func NewWriter(to io.Writer) *Writer { return &Writer{archive: tar.NewWriter(to)} }

// Add writes an entry, whose name is its path, and for a file that much of content.
func (w *Writer) Add(e visit.Entry, content io.Reader) error {
	if err := w.totals.Add(e); err != nil {
		return err
	}
	// GNU's is the one format that takes any bytes in a name.
	header := tar.Header{Format: tar.FormatGNU, Typeflag: flags[e.Kind], Name: e.Name, Linkname: e.Target, Size: e.Size, Mode: int64(e.Mode)}
	if err := w.archive.WriteHeader(&header); err != nil || e.Size == 0 {
		return err
	}
	_, err := io.CopyN(w.archive, content, e.Size)
	if errors.Is(err, io.EOF) {
		return broken("%.200q shrank while it was read", e.Name)
	}
	return err
}

// Close marks the archive as whole.
func (w *Writer) Close() error { return w.archive.Close() }

// unpacker fills an empty directory.
type unpacker struct {
	// open holds the top, and each directory down to the last entry. Entries are
	// made in these alone, and never over a name that is taken, so no link is followed.
	open    []*os.Root
	path    []string
	mask    fs.FileMode
	totals  Totals
	special []string
}

func (u *unpacker) unpack(from io.Reader) error {
	defer u.climb(0)
	for archive := tar.NewReader(endless{from}); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return atEnd(from, "the archive")
		}
		if err != nil {
			if _, described := errors.AsType[*problem.Problem](err); !described {
				err = broken("reading the archive: %v", err)
			}
			return err
		}
		if err := u.add(header, archive); err != nil {
			return Explain(header.Name, err)
		}
	}
}

func (u *unpacker) climb(depth int) {
	for _, dir := range u.open[depth+1:] {
		dir.Close()
	}
	u.open, u.path = u.open[:depth+1], u.path[:depth]
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	e := visit.Entry{Name: header.Name, Target: header.Linkname, Size: header.Size, Mode: fs.FileMode(header.Mode).Perm() &^ u.mask}
	for kind, flag := range flags {
		if flag == header.Typeflag {
			e.Kind = kind
		}
	}
	if e.Size < 0 || e.Kind == "" {
		return broken("the archive's entry %.200q is no file, directory or symbolic link", e.Name)
	}
	if err := u.totals.Add(e); err != nil {
		return err
	}
	parts := strings.Split(e.Name, "/")
	depth := len(parts) - 1
	name := parts[depth]
	if !ValidName(name) || depth > len(u.path) || !slices.Equal(parts[:depth], u.path[:depth]) {
		return broken("the archive's entry %.200q is in none of its directories", e.Name)
	}
	u.climb(depth)
	switch dir := u.open[depth]; e.Kind {
	case visit.Regular:
		file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, e.Mode|0o400)
		if err != nil {
			return err
		}
		return cmp.Or(fill(file, content, e.Size), file.Close())
	case visit.Link:
		return dir.Symlink(e.Target, name)
	case visit.Directory:
		made, err := makeDir(dir, name, e.Mode)
		if err == nil {
			u.open, u.path = append(u.open, made), append(u.path, name)
		}
		return err
	default:
		u.special = append(u.special, e.Name)
		return nil
	}
}

func makeDir(in *os.Root, name string, mode fs.FileMode) (*os.Root, error) {
	if err := in.Mkdir(name, mode|0o700); err != nil {
		return nil, err
	}
	return in.OpenRoot(name)
}

// ValidName reports whether a directory can hold this name.
func ValidName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

// endless makes the end of its input an error, as package tar takes an archive that is cut between entries for whole.
type endless struct{ io.Reader }

func (e endless) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		if err = nil; n == 0 {
			err = broken("the archive was cut short")
		}
	}
	return n, err
}

func atEnd(from io.Reader, what string) error {
	switch _, err := io.ReadFull(from, make([]byte, 1)); {
	case err == nil:
		return broken("%s is longer than was announced", what)
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}
