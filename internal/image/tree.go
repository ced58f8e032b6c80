package image

import (
	"archive/tar"
	"errors"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMark     = ".wh..wh..opq"
)

// tree is an image's files while its layers are applied. It lives in memory,
// with contents in numbered files, so no name or link that an image chooses is
// ever followed on the host.
type tree struct {
	dir   string
	root  *node
	layer int
	// content counts the bytes of files, which a sparse one has more of than its layer.
	content        allowance
	space          space
	entries, names int
	buffer         []byte
}

// node is a file, a link or a directory. Hard links share an inode.
type node struct {
	*inode
	children map[string]*node
	// layer is the last one that made the node or put something in it.
	layer int
}

type inode struct {
	attributes
	// stored is where a regular file's content is, and placed its first path in the root.
	stored, placed string
}

// attributes are what the image says of a file, whatever the host could store.
type attributes struct {
	Type     byte
	Mode     int64
	UID, GID int
	Size     int64
	Modified int64
	Target   string
}

func newTree(dir string, content allowance) *tree {
	t := &tree{dir: dir, content: content, space: space{dir: dir}, buffer: make([]byte, 128<<10)}
	t.root = t.newDir()
	return t
}

func (t *tree) newDir() *node {
	return &node{inode: &inode{attributes: attributes{Type: tar.TypeDir, Mode: 0o755}}, children: map[string]*node{}, layer: t.layer}
}

func (t *tree) count(text int) error {
	t.entries, t.names = t.entries+1, t.names+text
	if t.entries > t.content.limits.Entries {
		return tooLarge("it has over %d files", t.content.limits.Entries)
	}
	if t.names > maxNames {
		return tooLarge("the names of its files take over %d bytes", maxNames)
	}
	return nil
}

// inside cleans the name of an entry. One that starts with a slash starts at the image's root.
func inside(name string) (string, error) {
	clean := path.Clean(strings.TrimLeft(name, "/"))
	switch {
	case clean == ".." || strings.HasPrefix(clean, "../"):
		return "", escapes("it names %.200q", name)
	case len(clean) > maxPath:
		return "", tooLarge("a path has over %d bytes: %.200q", maxPath, name)
	}
	return clean, nil
}

// directory follows name as a process in the image would. With create it makes
// what is missing; without, it returns nil for that.
func (t *tree) directory(name string, create bool) (*node, error) {
	trail, links := []*node{t.root}, 0
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		here := trail[len(trail)-1]
		switch next := here.children[part]; {
		case part == "" || part == ".":
		case part == ".." && len(trail) == 1:
			return nil, escapes("%.200q leads through a link to above the root", name)
		case part == "..":
			trail = trail[:len(trail)-1]
		case next != nil && next.Type == tar.TypeSymlink:
			if links++; links > maxLinks {
				return nil, corrupt("%.200q leads through a loop of links", name)
			}
			if rest = next.Target + "/" + rest; path.IsAbs(rest) {
				trail = trail[:1]
			}
		case len(trail) > maxDepth:
			return nil, tooLarge("%.200q is over %d directories deep", name, maxDepth)
		case next != nil && next.Type == tar.TypeDir:
			trail = append(trail, next)
		case !create:
			return nil, nil
		case next != nil:
			return nil, corrupt("%.200q leads through a file", name)
		default:
			if err := t.count(len(part)); err != nil {
				return nil, err
			}
			// A part of a name would keep all of its header in memory.
			here.children[strings.Clone(part)] = t.newDir()
			trail = append(trail, here.children[part])
		}
	}
	if create {
		for _, dir := range trail {
			dir.layer = t.layer
		}
	}
	return trail[len(trail)-1], nil
}

// apply takes one entry of a layer, which may be a whiteout.
func (t *tree) apply(header *tar.Header, content io.Reader) error {
	name, err := inside(header.Name)
	if err != nil {
		return err
	}
	parent, base := path.Split(name)
	hidden, whiteout := strings.CutPrefix(base, whiteoutPrefix)
	switch {
	case header.Typeflag == tar.TypeXGlobalHeader:
		return t.count(0)
	case !whiteout:
		return t.add(header, content)
	case hidden == "" || hidden == "." || hidden == "..":
		return escapes("it has the whiteout %.200q", header.Name)
	}
	dir, err := t.directory(parent, base == opaqueMark)
	switch {
	case err != nil:
		return err
	case dir == nil:
	case base == opaqueMark:
		for child := range dir.children {
			t.hide(dir, child)
		}
	default:
		t.hide(dir, hidden)
	}
	return t.count(0)
}

// hide removes what earlier layers put at name. A whiteout never applies to its own layer.
func (t *tree) hide(dir *node, name string) {
	n := dir.children[name]
	if n == nil || n.layer < t.layer {
		delete(dir.children, name)
		return
	}
	for child := range n.children {
		t.hide(n, child)
	}
}

// add puts a file in the tree, in place of any that is there.
func (t *tree) add(header *tar.Header, content io.Reader) error {
	name, err := inside(header.Name)
	if err != nil {
		return err
	}
	parent, base := path.Split(name)
	if err := t.count(len(base) + len(header.Linkname)); err != nil {
		return err
	}
	if header.Uid < 0 || header.Gid < 0 || int64(max(header.Uid, header.Gid)) >= math.MaxUint32 {
		return corrupt("%.200q has the owner %d:%d", name, header.Uid, header.Gid)
	}
	if name == "." {
		if header.Typeflag != tar.TypeDir {
			return escapes("its root is not a directory")
		}
		return nil // The root keeps a mode with which every user can enter it.
	}
	dir, err := t.directory(parent, true)
	if err != nil {
		return err
	}
	n := &node{layer: t.layer, inode: &inode{attributes: attributes{
		Type: header.Typeflag, Mode: header.Mode & 0o7777, UID: header.Uid, GID: header.Gid, Modified: seconds(header.ModTime),
	}}}
	switch header.Typeflag {
	case tar.TypeDir:
		n.children = map[string]*node{}
		if old := dir.children[base]; old != nil && old.Type == tar.TypeDir {
			n.children = old.children
		}
	case tar.TypeReg, tar.TypeGNUSparse:
		n.Type, n.Size = tar.TypeReg, header.Size
		n.stored, err = t.store(content, header.Size)
	case tar.TypeSymlink:
		if n.Mode, n.Target = 0o777, strings.Clone(header.Linkname); n.Target == "" || len(n.Target) > maxTarget {
			err = corrupt("the link %.200q has a target of %d bytes", name, len(n.Target))
		}
	case tar.TypeLink:
		n.inode, err = t.linked(header.Linkname)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		n.Type = dropped
	default:
		err = corrupt("%.200q is of the unknown type %q", name, header.Typeflag)
	}
	if err == nil {
		dir.children[strings.Clone(base)] = n
	}
	return err
}

// dropped is the type of a device or a FIFO. It replaces a file and takes hard links, but is never written.
const dropped = tar.TypeChar

// seconds keeps a time within what every filesystem can store.
func seconds(t time.Time) int64 { return min(max(t.Unix(), 0), math.MaxInt32) }

func (t *tree) linked(target string) (*inode, error) {
	name, err := inside(target)
	if err != nil {
		return nil, err
	}
	parent, base := path.Split(name)
	dir, err := t.directory(parent, false)
	if err != nil {
		return nil, err
	}
	if dir == nil || dir.children[base] == nil || dir.children[base].Type == tar.TypeDir {
		return nil, escapes("a hard link leads to %.200q, which is no file of the image", target)
	}
	return dir.children[base].inode, nil
}

func (t *tree) store(content io.Reader, size int64) (string, error) {
	if err := t.content.take(size); err != nil {
		return "", err
	}
	if err := t.space.take(size); err != nil {
		return "", err
	}
	name := strconv.Itoa(t.entries)
	file, err := os.OpenFile(filepath.Join(t.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", cacheFailed(err)
	}
	n, err := io.CopyBuffer(cacheWriter{file}, io.LimitReader(content, size), t.buffer)
	if err == nil && n < size {
		err = io.ErrUnexpectedEOF
	}
	return name, errors.Join(err, cacheFailed(file.Close()))
}

// cacheWriter keeps a full disk from being blamed on the image.
type cacheWriter struct{ to io.Writer }

func (w cacheWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	if err != nil {
		err = cacheFailed(err)
	}
	return n, err
}
