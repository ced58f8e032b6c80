package capsule

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The limits on an archive. Sizes are in bytes.
const (
	MaxArchiveSize = 128 << 20
	// MaxExpandedSize bounds the tar stream, and also the files together, which holes and hard links make larger.
	MaxExpandedSize = 512 << 20
	MaxEntries      = 65_536
	MaxDepth        = 64
	MaxPathSize     = 1024
	maxNameSize     = 255
)

// unpack stores the files of a tar archive, gzipped or plain, as a tree. No
// name in it ever reaches a filesystem. An error that is no problem is the
// sink's or the reader's.
func unpack(ctx context.Context, archive io.Reader, sink tree.Sink) (digest.Digest, error) {
	source := &watched{Reader: archive}
	u := unpacker{sink: sink, entries: map[string]tree.Entry{}, room: MaxExpandedSize}
	if err := u.read(ctx, source); source.err != nil {
		return digest.Digest{}, source.err
	} else if err != nil {
		return digest.Digest{}, err
	}
	summary, err := tree.Assemble(ctx, sink, u.entries)
	return summary.ID, err
}

// watched remembers its failure, which whatever reads it may disguise.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

type unpacker struct {
	sink    tree.Sink
	entries map[string]tree.Entry
	// room is how many more bytes the files may take.
	room int64
}

func (u *unpacker) read(ctx context.Context, source io.Reader) error {
	buffered := bufio.NewReader(source)
	stream := &io.LimitedReader{R: buffered, N: MaxExpandedSize + 1}
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		expanded, err := gzip.NewReader(buffered)
		if err != nil {
			return damaged(err)
		}
		stream.R = expanded
	}
	err := u.members(ctx, tar.NewReader(stream))
	if err == nil {
		// gzip's checksum comes after tar's end. Tapes and pipes pad what follows that.
		if _, err = io.Copy(io.Discard, stream); errors.Is(err, gzip.ErrHeader) {
			err = nil
		} else if err != nil {
			err = damaged(err)
		}
	}
	switch {
	case stream.N == 0:
		return expands()
	case err == nil && len(u.entries) == 0:
		return problem.Refused(ReasonBadArchive, "the archive holds no files").Fix(repack)
	}
	return err
}

func (u *unpacker) members(ctx context.Context, in *tar.Reader) error {
	for count := 1; ; count++ {
		header, err := in.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // add says what is wrong with the path
			return damaged(err)
		case header.Typeflag != tar.TypeXGlobalHeader: // git archive notes its commit in one
			if err := u.add(ctx, header, in); err != nil {
				return err
			}
		}
		if max(count, len(u.entries)) > MaxEntries {
			return tooLarge("the archive has more than %d entries", MaxEntries)
		}
	}
}

func (u *unpacker) add(ctx context.Context, header *tar.Header, content io.Reader) error {
	name, err := place(header.Name)
	if err != nil || name == "." && header.Typeflag == tar.TypeDir {
		return err
	}
	if err := u.makeParents(name); err != nil {
		return err
	}
	if before, taken := u.entries[name]; name == "." || taken && (before.Kind != tree.Dir || header.Typeflag != tar.TypeDir) {
		return problem.Refused(ReasonBadArchive, "the archive holds %.200q twice", name).Fix(repack)
	}
	// The box's user is not the publisher's, and must be able to read it all.
	e := tree.Entry{Mode: 0o755, ModTime: min(max(header.ModTime.Unix(), 0), math.MaxUint32) * 1e9}
	switch header.Typeflag {
	case tar.TypeDir:
		e.Kind = tree.Dir
	case tar.TypeReg, tar.TypeGNUSparse:
		if e.Kind = tree.File; header.Mode&0o111 == 0 {
			e.Mode = 0o644
		}
		e.Content, err = u.store(ctx, header.Size, content)
	case tar.TypeSymlink:
		e.Kind, e.Mode, e.Target, err = tree.Link, fs.ModePerm, header.Linkname, checkLink(name, header.Linkname)
	case tar.TypeLink:
		e, err = u.hardLink(name, header.Linkname)
	default:
		err = irregular(name)
	}
	u.entries[name] = e
	return err
}

// place returns the clean form of a member's name.
func place(written string) (string, error) {
	name := path.Clean(written)
	parts := strings.Split(name, "/")
	switch {
	case path.IsAbs(written) || slices.Contains(strings.Split(written, "/"), ".."):
		return "", escapes("the archive's %.200q leads out of its directory", written)
	case len(name) > MaxPathSize || slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxNameSize }):
		return "", tooLarge("the archive's %.80q is over the limit of %d bytes for a path, or %d for a name", name, MaxPathSize, maxNameSize)
	case len(parts) > MaxDepth:
		return "", tooLarge("the archive's %.80q is more than %d levels deep", name, MaxDepth)
	}
	return name, nil
}

func (u *unpacker) makeParents(name string) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		switch u.entries[dir].Kind {
		case tree.Absent:
			u.entries[dir] = tree.Entry{Kind: tree.Dir, Mode: 0o755}
		case tree.Dir:
			return nil
		case tree.Link:
			return escapes("the archive's %.200q would be written through the link %.200q", name, dir)
		default:
			return problem.Refused(ReasonBadArchive, "the archive holds %.200q both as a file and as a directory", dir).Fix(repack)
		}
	}
	return nil
}

func (u *unpacker) store(ctx context.Context, size int64, content io.Reader) (tree.Content, error) {
	if u.room -= size; u.room < 0 {
		return tree.Content{}, expands()
	}
	in := &watched{Reader: content}
	stored, err := tree.Write(ctx, u.sink, in)
	if in.err != nil {
		err = damaged(in.err)
	}
	return stored, err
}

func (u *unpacker) hardLink(name, written string) (tree.Entry, error) {
	target, err := place(written)
	original := u.entries[target]
	if err != nil || original.Kind != tree.File {
		return original, escapes("the archive's %.200q is a hard link to %.200q, which is none of its earlier files", name, written)
	}
	if u.room -= original.Size; u.room < 0 {
		return original, expands()
	}
	return original, nil
}

// checkLink lets a target climb only at its start, where it passes real
// directories. After a name, which may be another link, ".." could lead anywhere.
func checkLink(name, target string) error {
	if target == "" || len(target) > MaxPathSize {
		return problem.Refused(ReasonBadArchive, "the target of the archive's link %.200q is not 1 to %d bytes long", name, MaxPathSize).Fix(repack)
	}
	parts := strings.Split(target, "/")
	for len(parts) > 0 && (parts[0] == ".." || parts[0] == "." || parts[0] == "") {
		parts = parts[1:]
	}
	if path.IsAbs(target) || climbs(path.Join(path.Dir(name), target)) || slices.Contains(parts, "..") {
		return escapes("the archive's %.200q is a link to %.200q, which may lead out of its directory", name, target)
	}
	return nil
}

const repack = "its publisher must pack it again, as `bailey capsule sign --artifact-dir` or `tar czf FILE -C DIR .` does, and sign that"

func damaged(err error) error {
	return problem.Refused(ReasonBadArchive, "the archive is not a whole gzipped tar: %v", err).Fix(repack)
}

func irregular(name string) error {
	return problem.Refused(ReasonBadArchive, "the archive's %.200q is a device, a FIFO or the like", name).
		Fix("its publisher must pack only files, directories and links, and sign again")
}

func escapes(format string, args ...any) error {
	return problem.Refused(ReasonEscapes, format, args...).Fix("its publisher must keep every path and link relative and inside the archive, and sign again")
}

func expands() error {
	return tooLarge("the archive expands past the limit of %s", manifest.Bytes(MaxExpandedSize))
}

func tooLarge(format string, args ...any) error {
	return problem.Refused(ReasonTooLarge, format, args...).Fix("its publisher must make it smaller; a runtime belongs in an image, and data in the workspace")
}
