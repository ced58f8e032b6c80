package namespace

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// kernelFilesystems show the host's processes, devices or settings.
var kernelFilesystems = []string{
	"proc", "sysfs", "devtmpfs", "devpts", "cgroup", "cgroup2", "nsfs", "bpf", "mqueue", "debugfs", "tracefs",
	"securityfs", "configfs", "pstore", "efivarfs", "binfmt_misc", "fusectl", "selinuxfs", "rpc_pipefs",
}

// maxSplit bounds the mounts that one directory with mounts below it may become.
const maxSplit = 4096

// hostView decides how parts of the host appear in a box.
type hostView struct {
	table []*mountinfo.Info
	// private holds every path that leads to something private.
	private []string
}

func newHostView(table []*mountinfo.Info, private []string) hostView {
	v := hostView{table: table}
	for _, path := range private {
		path = realPrefix(path)
		v.private = append(v.private, v.aliases(path)...)
		for _, mount := range table {
			if within(path, mount.Mountpoint) {
				v.private = append(v.private, v.aliases(mount.Mountpoint)...)
			}
		}
	}
	return v
}

// realPrefix resolves the links in as much of path as exists.
func realPrefix(path string) string {
	if resolved, err := hostbox.RealPath(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(realPrefix(filepath.Dir(path)), filepath.Base(path))
}

// below returns the path from dir to path, if path is dir or is inside it.
func below(dir, path string) (string, bool) {
	if path == dir {
		return ".", true
	}
	return strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func within(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}

// mountOf returns the mount that holds path. It is never nil.
func (v hostView) mountOf(path string) *mountinfo.Info {
	holder := &mountinfo.Info{Mountpoint: "/", Root: "/"}
	for _, mount := range v.table {
		if within(mount.Mountpoint, path) && len(mount.Mountpoint) >= len(holder.Mountpoint) {
			holder = mount
		}
	}
	return holder
}

// aliases returns path, and wherever else a bind mount shows it or a part of it.
func (v hostView) aliases(path string) []string {
	found := []string{path}
	holder := v.mountOf(path)
	rest, _ := below(holder.Mountpoint, path)
	inFilesystem := filepath.Join(holder.Root, rest)
	for _, other := range v.table {
		if other == holder || other.Major != holder.Major || other.Minor != holder.Minor {
			continue
		}
		if rest, ok := below(other.Root, inFilesystem); ok {
			found = append(found, filepath.Join(other.Mountpoint, rest))
		} else if within(inFilesystem, other.Root) {
			found = append(found, other.Mountpoint)
		}
	}
	return found
}

func (v hostView) isPrivate(path string) bool {
	return slices.ContainsFunc(v.private, func(private string) bool { return within(private, path) })
}

// privateBelow lists the private paths in dir, relative to it, and none that is inside another.
func (v hostView) privateBelow(dir string) (omit []wire.Raw) {
	for _, private := range slices.Sorted(slices.Values(v.private)) {
		rest, ok := below(dir, private)
		if ok && !slices.ContainsFunc(omit, func(outer wire.Raw) bool { return within(string(outer), rest) }) {
			omit = append(omit, wire.Raw(rest))
		}
	}
	return omit
}

func (v hostView) hasMountsBelow(dir string) bool {
	return slices.ContainsFunc(v.table, func(m *mountinfo.Info) bool { return m.Mountpoint != dir && within(dir, m.Mountpoint) })
}

func (v hostView) isKernel(path string) bool {
	return slices.Contains(kernelFilesystems, v.mountOf(path).FSType)
}

// sealed shows the host's source at path, with nothing private, no socket and
// no FIFO. An overlay cannot span mounts, so a directory with mounts below it
// is rebuilt from its entries.
func (v hostView) sealed(source, path string, optional bool) ([]boot.Node, error) {
	info, err := os.Lstat(source)
	if err != nil {
		return nil, err
	}
	node := boot.Node{Path: wire.Raw(path), Source: boot.Source{Path: wire.Raw(source)}, Optional: optional}
	switch {
	case v.isPrivate(source) || v.isKernel(source):
		return nil, nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(source)
		return []boot.Node{{Kind: boot.Link, Path: node.Path, Text: wire.Raw(target)}}, err
	case info.Mode().IsRegular():
		node.Kind = boot.Bind
	case !info.IsDir():
		return nil, nil
	case v.hasMountsBelow(source):
		return v.split(source, path)
	default:
		node.Kind, node.Omit = boot.Overlay, v.privateBelow(source)
	}
	return []boot.Node{node}, nil
}

func (v hostView) split(source, path string) ([]boot.Node, error) {
	entries, err := os.ReadDir(source)
	if err != nil {
		return nil, err
	}
	nodes := []boot.Node{{Kind: boot.Dir, Path: wire.Raw(path)}}
	for _, entry := range entries {
		more, err := v.sealed(filepath.Join(source, entry.Name()), filepath.Join(path, entry.Name()), true)
		if os.IsNotExist(err) || os.IsPermission(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if nodes = append(nodes, more...); len(nodes) > maxSplit {
			return nil, fmt.Errorf("%s has other filesystems mounted below it, and over %d entries beside them", source, maxSplit)
		}
	}
	return nodes, nil
}

// mounts plans the user's mounts, outer ones first, or refuses them.
func (v hostView) mounts(mounts []manifest.Mount) (nodes []boot.Node, err error) {
	for _, mount := range slices.Compact(slices.Sorted(slices.Values(mounts))) {
		path := string(mount)
		refuse := func(cause string) error {
			return problem.Refused(box.ReasonMountForbidden, "%s cannot be mounted: %s", printable.Line(path), printable.Line(cause)).
				Fix("Mount only the files or directories that the program needs.")
		}
		if cause := reserved(path); cause != "" {
			return nil, refuse(cause)
		}
		source, err := hostbox.FindMount(mount)
		if err != nil {
			return nil, err
		}
		switch {
		case reserved(source) != "":
			return nil, refuse("it leads to " + source + ", and " + reserved(source))
		case v.isPrivate(source):
			return nil, refuse("it holds Bailey's own keys, socket or records")
		case v.isKernel(source):
			return nil, refuse("it is one of the kernel's own filesystems")
		}
		more, err := v.sealed(source, path, false)
		if err != nil {
			return nil, refuse(err.Error())
		}
		if len(more) == 0 {
			return nil, refuse("it is a socket, a FIFO or a device, which would be a way out of the box")
		}
		nodes = append(nodes, more...)
	}
	return nodes, nil
}

// reserved says why no mount may be at path, if none may.
func reserved(path string) string {
	switch {
	case !filepath.IsAbs(path) || path != filepath.Clean(path):
		return "it is not a clean, absolute path"
	case path == "/" || path == "/tmp":
		return "a box has its own " + path
	}
	for _, own := range []string{"/proc", "/sys", "/dev", boot.Workspace, boot.Capsule, boot.OwnDir} {
		if within(own, path) {
			return "a box has its own " + own
		}
	}
	return ""
}
