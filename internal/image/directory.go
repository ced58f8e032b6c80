package image

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// listing is a root directory as its metadata shows it.
type listing struct {
	root    string
	headers []*tar.Header
	size    int64
	// stamp changes whenever a file does, since no user can set a file's change time.
	stamp  digest.Digest
	newest time.Time
}

func (c *Cache) loadDirectory(ctx context.Context, path string, pin digest.Digest, progress Progress) (id digest.Digest, err error) {
	before, err := c.list(ctx, path)
	if err != nil {
		return id, err
	}
	known := func() bool {
		last := c.recall(path)
		id = last.Digest
		return last.Stamp == before.stamp && touch(c.entry(id)) == nil
	}
	if known() {
		return id, checkPin(id, pin)
	}
	err = c.stage(ctx, path, func(dir string) error {
		if known() {
			return checkPin(id, pin)
		}
		// A write in the same tick of the kernel's clock as the last would leave the stamp as it is.
		const tick = 20 * time.Millisecond
		time.Sleep(min(tick, time.Until(before.newest.Add(tick))))
		t := newTree(dir, allowance{limits: c.Limits})
		if id, err = before.read(ctx, t, progress); err != nil {
			return orElse(err, unreadable(err))
		}
		if after, err := c.list(ctx, path); err != nil || after.stamp != before.stamp {
			return orElse(cmp.Or(err, fs.ErrInvalid), problem.Refused(ReasonMismatch, "it changed while it was read").Fix("try again when nothing is writing to it"))
		}
		if err := checkPin(id, pin); err != nil {
			return err
		}
		if err := c.commit(ctx, id, t, Config{}); err != nil {
			return err
		}
		return c.remember(path, memo{Digest: id, Stamp: before.stamp})
	})
	return id, err
}

// list leaves out devices, sockets, FIFOs and whatever is mounted below path.
func (c *Cache) list(ctx context.Context, path string) (l listing, err error) {
	var top unix.Stat_t
	if l.root, err = filepath.EvalSymlinks(path); err == nil {
		err = unix.Stat(l.root+"/.", &top)
	}
	if err != nil {
		return l, unreadable(err)
	}
	private, stamp, first := c.private(), sha256.New(), map[[2]uint64]string{}
	err = filepath.WalkDir(l.root, func(at string, entry fs.DirEntry, err error) error {
		var stat unix.Stat_t
		if err := cmp.Or(err, ctx.Err(), unix.Lstat(at, &stat)); err != nil {
			return err
		}
		if slices.Contains(private, at) {
			return problem.Refused(ReasonBadReference, "it holds %s, which no box may see", line("%s", at)).Fix("name a directory that holds only a root filesystem")
		}
		name, err := filepath.Rel(l.root, at)
		header := &tar.Header{
			Name: name, Mode: int64(stat.Mode & 0o7777), ModTime: time.Unix(stat.Mtim.Unix()),
			Uid: owner(stat.Uid, os.Geteuid()), Gid: owner(stat.Gid, os.Getegid()),
		}
		switch file := [2]uint64{uint64(stat.Dev), stat.Ino}; { //nolint:unconvert // Its type differs between systems.
		case err != nil:
		case entry.IsDir() && stat.Dev != top.Dev:
			l.headers = append(l.headers, &tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o755})
			fmt.Fprintf(stamp, "%q\n", name)
			return fs.SkipDir
		case entry.IsDir():
			header.Typeflag = tar.TypeDir
		case entry.Type() == fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = os.Readlink(at)
		case !entry.Type().IsRegular():
			return nil
		case first[file] != "":
			header.Typeflag, header.Linkname = tar.TypeLink, first[file]
		default:
			header.Typeflag, header.Size, first[file] = tar.TypeReg, stat.Size, name
		}
		if changed := time.Unix(stat.Ctim.Unix()); changed.After(l.newest) {
			l.newest = changed
		}
		fmt.Fprintln(stamp, describe(header), stat.Ino, stat.Mtim, stat.Ctim)
		if l.headers = append(l.headers, header); len(l.headers) > c.Limits.Entries {
			return tooLarge("it has over %d files", c.Limits.Entries)
		}
		size := allowance{limits: c.Limits, used: l.size}
		l.size += header.Size
		return cmp.Or(err, size.take(header.Size))
	})
	l.stamp = digest.Digest(stamp.Sum(nil))
	return l, orElse(err, unreadable(err))
}

// private lists Bailey's own directories, by their real paths.
func (c *Cache) private() (paths []string) {
	state, _ := home.Find("") // Without one, there is nothing to protect.
	for _, path := range []string{c.base, string(state)} {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			paths = append(paths, resolved)
		}
	}
	return paths
}

// owner gives the user's own files to root, since only root could have made them root's.
func owner(id uint32, own int) int {
	if int(id) == own {
		return 0
	}
	return int(id)
}

// describe is all of a file but its content that counts toward a directory's digest.
func describe(h *tar.Header) string {
	return fmt.Sprintf("%q %c %o %d %d %d %q\n", h.Name, h.Typeflag, h.Mode, h.Uid, h.Gid, h.Size, h.Linkname)
}

// read copies the files into t, and returns the digest of what it copied.
func (l listing) read(ctx context.Context, t *tree, progress Progress) (id digest.Digest, err error) {
	root, err := os.OpenRoot(l.root)
	if err != nil {
		return id, err
	}
	defer root.Close()
	sum, done := sha256.New(), int64(0)
	fmt.Fprintln(sum, "bailey.directory.v1")
	for _, header := range l.headers {
		content := io.NopCloser(strings.NewReader(""))
		if header.Size > 0 {
			if content, err = openRegular(root.OpenFile, header.Name); err != nil {
				return id, err
			}
		}
		if header.Name != "." {
			fmt.Fprint(sum, describe(header))
		}
		err := t.add(header, metered{ctx, io.TeeReader(content, sum), func(n int64) error { done += n; progress(done, l.size); return nil }})
		if err := cmp.Or(err, content.Close()); err != nil {
			return id, err
		}
	}
	return digest.Digest(sum.Sum(nil)), nil
}
