package namespace

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/hostroot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// systemDirs plans the host's system directories.
func (v hostView) systemDirs(writable bool) (nodes []boot.Node, err error) {
	for _, dir := range hostroot.Dirs {
		more, err := v.system(dir, writable)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, more...)
	}
	return nodes, nil
}

// etc plans the harmless part of the host's /etc.
func (v hostView) etc(writable bool) (nodes []boot.Node, err error) {
	for _, path := range glob(hostroot.Etc) {
		more, err := v.system(path, writable)
		if err != nil {
			return nil, err
		}
		for _, node := range more {
			// These directories are many, and hold no sockets, so they get the cheaper mount.
			if node.OrBind {
				node.Kind = boot.Bind
			}
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

// system plans one path of the host's own, which need not exist.
func (v hostView) system(path string, writable bool) ([]boot.Node, error) {
	source, err := filepath.EvalSymlinks(path)
	if err != nil || v.isPrivate(source) {
		return nil, nil //nolint:nilerr // What this process cannot reach is not part of the box.
	}
	info, err := os.Stat(source)
	if err != nil {
		return nil, err
	}
	node := boot.Node{Path: wire.Raw(path), Source: boot.Source{Path: wire.Raw(source)}, Optional: within("/etc", path)}
	switch {
	case source != path && !within(path, source) && slices.ContainsFunc(hostroot.Dirs, func(dir string) bool { return within(dir, source) }):
		node = boot.Node{Kind: boot.Link, Path: node.Path, Text: wire.Raw(source)}
	case info.Mode().IsRegular() && writable:
		node.Kind = boot.Copy
	case info.Mode().IsRegular():
		node.Kind = boot.Bind
	case writable || len(v.privateBelow(source)) > 0:
		return v.sealed(source, path, node.Optional)
	case v.hasMountsBelow(source):
		node.Kind = boot.Bind
	default:
		node.Kind, node.OrBind = boot.Overlay, true
	}
	return []boot.Node{node}, nil
}

func glob(patterns []string) (paths []string) {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // It fails only for a malformed pattern.
		paths = append(paths, matches...)
	}
	return paths
}

func text(path, content string) boot.Node {
	return boot.Node{Kind: boot.Text, Path: wire.Raw(path), Text: wire.Raw(content)}
}

// hostExtras stand in for what a box is not shown of the host's system.
func hostExtras() []boot.Node {
	nodes := []boot.Node{
		text("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
		text("/etc/ssl/openssl.cnf", ""),
	}
	for _, path := range glob(hostroot.Covered) {
		nodes = append(nodes, boot.Node{Kind: boot.Cover, Path: wire.Raw(path)})
	}
	return nodes
}

// ownNodes plans what a box has that is neither the host's nor the image's.
func ownNodes(spec box.Spec) (nodes []boot.Node) {
	for _, file := range hostbox.EtcFiles(spec) {
		nodes = append(nodes, text(file.Path, file.Text))
	}
	// Runtimes size their thread pools from this one part of /sys.
	const processors = "/sys/devices/system/cpu"
	nodes = append(nodes, []boot.Node{
		{Kind: boot.Link, Path: "/etc/mtab", Text: "/proc/self/mounts"},
		{Kind: boot.Bind, Path: processors, Source: boot.Source{Path: processors}, Optional: true},
		{Kind: boot.Scratch, Path: "/tmp", OnDisk: hostbox.TempDir},
		// A mount of its own keeps bailey-guest in place even where the root is writable.
		{Kind: boot.Dir, Path: boot.OwnDir},
		{Kind: boot.Cover, Path: boot.OwnDir},
		{Kind: boot.Scratch, Path: boot.Home, OnDisk: hostbox.HomeDir},
	}...)
	if level := spec.Grant.Filesystem; level != grant.FilesystemNone {
		nodes = append(nodes, boot.Node{Kind: boot.Scratch, Path: boot.Workspace, OnDisk: hostbox.WorkspaceDir, ReadOnly: level == grant.FilesystemReadOnly})
	}
	if !spec.Capsule.IsZero() {
		nodes = append(nodes, boot.Node{Kind: boot.Scratch, Path: boot.Capsule, OnDisk: hostbox.CapsuleDir, ReadOnly: true})
	}
	return nodes
}
