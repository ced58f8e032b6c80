package rootfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
)

func (b *builder) add(node boot.Node) error {
	if node.Kind == boot.Link {
		return addLink(node)
	}
	at, err := locate(newRoot, string(node.Path))
	if err != nil {
		return err
	}
	switch node.Kind {
	case boot.Dir:
		return os.MkdirAll(at, 0o755)
	case boot.Text:
		return writeFile(at, strings.NewReader(string(node.Text)))
	case boot.Copy:
		return addCopy(node, at)
	case boot.Scratch:
		return addScratch(node, at)
	case boot.Bind, boot.Overlay:
		return b.addView(node, at)
	case boot.Cover:
		return b.cover(at)
	default:
		return fmt.Errorf("unknown kind of node %q", node.Kind)
	}
}

// addLink leaves a link that an earlier view of the same directory provides.
func addLink(node boot.Node) error {
	parent, name := path.Split(string(node.Path))
	dir, err := locate(newRoot, parent)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.Symlink(string(node.Text), dir+"/"+name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func addCopy(node boot.Node, at string) error {
	from, err := os.OpenFile(string(node.Source.Path), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	return writeFile(at, from)
}

func addScratch(node boot.Node, at string) error {
	if err := os.MkdirAll(at, 0o755); err != nil {
		return err
	}
	if node.ReadOnly {
		return bind(stageDisk+"/"+node.OnDisk, at, readOnly)
	}
	return bind(stageDisk+"/"+node.OnDisk, at, inert)
}

func (b *builder) addView(node boot.Node, at string) error {
	source, err := b.open(node.Source)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = os.MkdirAll(at, 0o755)
	case !info.Mode().IsRegular() || node.Kind == boot.Overlay:
		err = errors.New("it is no longer the kind of file that was checked")
	case unix.Access(at, unix.F_OK) != nil:
		err = writeFile(at, strings.NewReader(""))
	}
	if err != nil {
		return err
	}
	if node.Kind == boot.Bind {
		return attachAs(source, at, readOnly)
	}
	return b.overlay(node, source, at)
}

// overlay shows source through overlayfs. That gives every file an inode of its
// own, and the kernel finds a socket's listener and a FIFO's buffer by inode.
func (b *builder) overlay(node boot.Node, source *os.File, at string) error {
	b.layers++
	layer := stage + "/" + strconv.Itoa(b.layers)
	lower, omissions := layer+"/lower", layer+"/omit"
	if err := errors.Join(os.MkdirAll(lower, 0o755), os.Mkdir(omissions, 0o755)); err != nil {
		return err
	}
	if err := attachAs(source, lower, readOnly); err != nil {
		return err
	}
	for _, omit := range node.Omit {
		// A whiteout hides a name whether or not anything has it yet.
		whiteout := omissions + "/" + string(omit)
		if err := errors.Join(os.MkdirAll(path.Dir(whiteout), 0o755), unix.Mknod(whiteout, unix.S_IFCHR, 0)); err != nil {
			return err
		}
	}
	flags, options := uintptr(unix.MS_NODEV), "userxattr,lowerdir="+omissions+":"+lower
	if node.OnDisk == "" {
		flags |= unix.MS_RDONLY
	} else {
		// The layer is thrown away, so unmounting need not sync the disk under it.
		options += fmt.Sprintf(",volatile,upperdir=%[1]s/upper,workdir=%[1]s/work", stageDisk+"/"+node.OnDisk)
	}
	err := mountNew("overlay", at, flags, options)
	if err != nil && node.OrBind {
		return bind(lower, at, readOnly)
	}
	return err
}

func (b *builder) cover(at string) error {
	switch info, err := os.Stat(at); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return nil // What the guest cannot reach, the program cannot.
	case err != nil:
		return err
	case info.IsDir():
		return b.mountEmpty(at)
	default:
		return bind(emptyFile, at, readOnly)
	}
}

func writeFile(at string, content io.Reader) error {
	if err := os.MkdirAll(path.Dir(at), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// locate follows the links in name as a process whose root is root would, and
// returns where it leads. The end of that path need not exist.
func locate(root, name string) (string, error) {
	reached, err := trace(root, name, func(string) bool { return true })
	if err != nil {
		return "", err
	}
	return root + reached, nil
}

var errMisled = errors.New("a link in the image leads from there to a place that is the box's own")

// trace is locate, by way of allowed paths only, for a result that is relative to root.
func trace(root, name string, allowed func(step string) bool) (string, error) {
	const maxLinks = 40
	reached, links := "/", 0
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(reached, part)
		if !allowed(next) {
			return "", errMisled
		}
		target, err := os.Readlink(root + next)
		if err != nil {
			reached = next
			continue
		}
		if links++; links > maxLinks {
			return "", unix.ELOOP
		}
		if path.IsAbs(target) {
			reached = "/"
		}
		rest = target + "/" + rest
	}
	return reached, nil
}
