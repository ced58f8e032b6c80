package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
)

const (
	imageLayer = stage + "/image"
	// roomLayer lies over the image and makes room for the nodes. Its whiteouts
	// and directories are the guest's, whoever owns the image's files.
	roomLayer = stage + "/room"
)

// mountImage makes the root an overlay on an image, in which all nodes can be added.
func (b *builder) mountImage(image boot.Node, source *os.File, nodes []boot.Node) error {
	if err := errors.Join(os.Mkdir(imageLayer, 0o755), os.Mkdir(roomLayer, 0o755)); err != nil {
		return err
	}
	if err := attachAs(source, imageLayer, readOnly); err != nil {
		return err
	}
	whiteouts, dirs, err := planRoom(imageLayer, image.Omit, nodes)
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		if err := os.MkdirAll(roomLayer+dir, 0o755); err != nil {
			return err
		}
	}
	for _, name := range whiteouts {
		if err := unix.Mknod(roomLayer+name, unix.S_IFCHR, 0); err != nil && !errors.Is(err, fs.ErrExist) {
			return os.NewSyscallError("mknod", err)
		}
	}
	changes := stageDisk + "/" + image.OnDisk
	if image.OnDisk == "" {
		changes = stage + "/changes"
		if err := errors.Join(os.MkdirAll(changes+"/upper", 0o755), os.Mkdir(changes+"/work", 0o700)); err != nil {
			return err
		}
	}
	options := fmt.Sprintf("userxattr,volatile,lowerdir=%s:%s,upperdir=%[3]s/upper,workdir=%[3]s/work", roomLayer, imageLayer, changes)
	if err := mountNew("overlay", newRoot, unix.MS_NODEV, options); err != nil || image.OnDisk != "" {
		return err
	}
	return b.sealLater(newRoot)
}

// planRoom says what to hide of the image in dir, and which directories to lay
// over it. No link of the image may move a node into a place that is the box's own.
func planRoom(dir string, own []wire.Raw, nodes []boot.Node) (whiteouts, dirs []string, err error) {
	for _, name := range own {
		whiteouts = append(whiteouts, "/"+string(name))
	}
	if etc, err := follow(dir, "/etc", whiteouts); err != nil || !isDir(dir+etc) {
		whiteouts = append(whiteouts, "/etc")
	}
	fresh := slices.Clone(whiteouts)
	for _, node := range nodes {
		name, last := string(node.Path), ""
		if under(fresh, name) {
			continue
		}
		// Bailey's own files replace a link, and do not go where it leads.
		if node.Kind == boot.Text || node.Kind == boot.Link {
			name, last = path.Split(name)
		}
		at, err := follow(dir, name, fresh)
		if err != nil {
			return nil, nil, fmt.Errorf("providing %s: %w", node.Path, err)
		}
		if at = path.Join(at, last); last != "" {
			whiteouts = append(whiteouts, at)
		}
		dirs = append(dirs, path.Dir(at))
	}
	return whiteouts, dirs, nil
}

// follow returns where name leads in the image in dir, unless that is its root or by way of a hidden path.
func follow(dir, name string, hidden []string) (string, error) {
	at, err := trace(dir, name, func(step string) bool { return !under(hidden, step) })
	if err == nil && at == "/" {
		err = errMisled
	}
	return at, err
}

func under(dirs []string, name string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") })
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
