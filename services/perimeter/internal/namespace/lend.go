package namespace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// planRoot puts the box's filesystem into the plan.
func (b *build) planRoot(view hostView, mounts []boot.Node) error {
	plan := b.planHost
	if b.Spec.Root != nil {
		plan = func(hostView) ([]boot.Node, error) { return nil, b.planImage() }
	}
	nodes, err := plan(view)
	if err != nil {
		return err
	}
	if !b.Spec.Capsule.IsZero() {
		if err := b.Site.Mkdir(hostbox.CapsuleDir, 0o755); err != nil {
			return err
		}
	}
	guest := boot.Node{Kind: boot.Bind, Path: boot.GuestPath, Source: boot.Source{Path: wire.Raw(b.guestPath)}}
	if _, err := b.lend(&guest.Source, false); err != nil {
		return err
	}
	nodes = slices.Concat(nodes, ownNodes(b.Spec), []boot.Node{guest})
	for _, node := range mounts {
		if node.Source.Path != "" {
			if _, err := b.lend(&node.Source, true); err != nil && !node.Optional {
				return err
			}
		}
		nodes = append(nodes, node)
	}
	b.walls.Root.Nodes = nodes
	return b.lendDisk()
}

// planHost plans a root that is made of the host's own files.
func (b *build) planHost(view hostView) ([]boot.Node, error) {
	writable := b.Spec.Grant.Filesystem == grant.FilesystemFull
	system, err := view.systemDirs(writable)
	if err != nil {
		return nil, err
	}
	etc, err := view.etc(writable)
	if err != nil {
		return nil, err
	}
	nodes := slices.Concat(system, etc)
	if writable {
		if err := b.makeWritable(nodes, len(system)); err != nil {
			return nil, err
		}
	}
	return append(nodes, hostExtras()...), nil
}

// planImage makes the root one overlay on the image's files, which every box shares.
func (b *build) planImage() error {
	dir, err := filepath.EvalSymlinks(b.Spec.Root.Dir)
	if err != nil {
		return err
	}
	image := &boot.Node{
		Kind: boot.Overlay, Path: "/", Source: boot.Source{Path: wire.Raw(dir)},
		Omit: []wire.Raw{"dev", "proc", "sys", "tmp", wire.Raw(boot.Workspace[1:]), wire.Raw(boot.OwnDir[1:])},
	}
	if !b.Spec.Capsule.IsZero() {
		image.Omit = append(image.Omit, wire.Raw(boot.Capsule[1:]))
	}
	b.walls.Root.Image = image
	mapped, err := b.lend(&image.Source, true)
	if err != nil || b.Spec.Grant.Filesystem != grant.FilesystemFull {
		return err
	}
	// Rootless, the cache's files are the box's own already.
	return addLayer(b.Site, image, 0, mapped || b.Site.Owner == nil)
}

// makeWritable gives each overlay a layer. The first mappable nodes may be
// shown as the box's own; /etc never is, since root keeps secrets there.
func (b *build) makeWritable(nodes []boot.Node, mappable int) (err error) {
	for i := range nodes {
		node, mapped := &nodes[i], false
		if node.Kind != boot.Overlay {
			continue
		}
		if i < mappable {
			if mapped, err = b.lend(&node.Source, true); err != nil {
				return err
			}
		}
		if err := addLayer(b.Site, node, i, mapped); err != nil {
			return err
		}
	}
	b.walls.Root.Base = "root"
	return b.Site.Mkdir(b.walls.Root.Base, 0o755)
}

func (b *build) lendDisk() error {
	disk := &b.walls.Root.Disk
	if b.fixed == nil {
		disk.Path = wire.Raw(b.Site.Disk)
		_, err := b.lend(disk, false)
		return err
	}
	mount, err := b.fixed.Mount()
	if err == nil {
		disk.Mount = b.Files.Add(mount)
	}
	return err
}

// lend has root open a source for a guest whose own user may have no way to
// it. With asOwn, root's files in it become the box's, where the kernel and the
// filesystem can do that. Rootless, the guest opens its sources itself.
func (b *build) lend(source *boot.Source, asOwn bool) (mapped bool, err error) {
	if b.Site.Owner == nil {
		return false, nil
	}
	mount, err := boot.CloneTree(string(source.Path))
	if os.IsPermission(err) && !asOwn {
		return false, readBlockers().explain(err)
	}
	if err != nil {
		return false, err
	}
	source.Mount = b.Files.Add(mount)
	set := func(attr unix.MountAttr) error {
		return unix.MountSetattr(int(mount.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr)
	}
	// A copy of a shared mount would pass the box's mounts back to the host.
	if err := set(unix.MountAttr{Propagation: unix.MS_PRIVATE}); err != nil {
		return false, os.NewSyscallError("mount_setattr", err)
	}
	// Before 5.19 an overlay cannot stand on a mapped mount.
	if !asOwn || !kernelAtLeast(5, 19) {
		return false, nil
	}
	users, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", b.Guest.PID))
	if err != nil {
		return false, err
	}
	defer users.Close()
	return set(unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY, Userns_fd: uint64(users.Fd())}) == nil, nil
}
