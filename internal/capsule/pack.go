package capsule

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Pack returns dir as a gzipped tar that passes the gates. The bytes depend
// only on names, contents, link targets and which files are executable. Entries
// named .git are left out, and so is whatever keep declines.
func Pack(ctx context.Context, dir string, keep func(name string, info fs.FileInfo) (bool, error)) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var archive bounded
	compressed := gzip.NewWriter(&archive)
	p := packer{root: root, out: tar.NewWriter(compressed), room: MaxExpandedSize}
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git":
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if kept, err := keep(name, info); !kept || err != nil {
			return err
		}
		return p.add(name, info)
	})
	for _, writer := range []io.Closer{p.out, compressed} {
		if err == nil {
			err = writer.Close()
		}
	}
	if err == nil {
		// The publisher hears now what a consumer would be told.
		_, err = unpack(ctx, bytes.NewReader(archive.data), discard{})
	}
	return archive.data, err
}

type packer struct {
	root *os.Root
	out  *tar.Writer
	room int64
}

func (p *packer) add(name string, info fs.FileInfo) (err error) {
	header := &tar.Header{Name: name, Mode: 0o755, ModTime: time.Unix(0, 0)}
	switch mode := info.Mode(); {
	case mode.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	case mode&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = p.root.Readlink(name)
	case mode.IsRegular():
		if header.Typeflag, header.Size = tar.TypeReg, info.Size(); mode&0o111 == 0 {
			header.Mode = 0o644
		}
		if p.room -= header.Size; p.room < 0 {
			err = expands()
		}
	default:
		err = irregular(name)
	}
	if err == nil {
		err = p.out.WriteHeader(header)
	}
	if err != nil || header.Size == 0 {
		return err
	}
	file, err := p.root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(p.out, file)
	return err
}

// bounded holds an archive that is within the limit.
type bounded struct{ data []byte }

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > MaxArchiveSize {
		return 0, archiveTooLarge()
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

type discard struct{}

func (discard) Put(_ context.Context, data []byte) (digest.Digest, error) {
	return digest.Of(data), nil
}
