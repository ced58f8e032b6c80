package guestkernel

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/internal/machine"
)

// needed lists the drivers that a guest needs. A kernel that has one built in contains its mark.
var needed = []struct{ name, mark string }{
	{"virtio_mmio", "virtio-mmio"},
	{"virtio_blk", "virtio_blk"},
	{"virtio_console", "virtio_console"},
	{"vmw_vsock_virtio_transport", "vmw_vsock_virtio_transport"},
	{"ext4", "EXT4-fs"},
	{"overlay", "overlayfs"},
}

// checksumModule is what ext4 asks the crypto API for when it mounts, so it is
// not among ext4's dependencies. Newer kernels do without it.
const checksumModule = "crc32c_generic"

// networkModule is needed only by a box with a network, so a kernel may lack it.
const networkModule = "tun"

var moduleFile = lazy.Regexp(`^([\w-]+)\.ko(\.xz|\.zst|\.gz)?$`)

// moduleTree is a kernel's lib/modules/RELEASE.
type moduleTree struct {
	files map[string]string
	// builtIn is nil if the tree does not say.
	builtIn map[string]bool
}

// moduleName is the name that the kernel knows a module's file by, or "".
func moduleName(path string) string {
	match := moduleFile().FindStringSubmatch(filepath.Base(path))
	if match == nil {
		return ""
	}
	return strings.ReplaceAll(match[1], "-", "_")
}

// findModules returns the first tree under roots for release, or an empty one.
func findModules(release string, roots ...string) moduleTree {
	for _, root := range roots {
		for _, lib := range []string{"lib/modules", "usr/lib/modules"} {
			if dir := filepath.Join(root, lib, release); isDir(dir) {
				return readTree(dir)
			}
		}
	}
	return moduleTree{}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// readTree leaves out what it cannot read, which then counts as missing.
func readTree(dir string) moduleTree {
	tree := moduleTree{files: map[string]string{}}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if name := moduleName(path); name != "" {
			tree.files[name] = filepath.Join(dir, path)
		}
		return nil
	})
	if list, err := readFile(filepath.Join(dir, "modules.builtin"), maxModule); err == nil {
		tree.builtIn = map[string]bool{}
		for path := range strings.FieldsSeq(string(list)) {
			tree.builtIn[moduleName(path)] = true
		}
	}
	return tree
}

// complete reports whether the tree accounts for every needed driver.
func (t moduleTree) complete() bool {
	for _, driver := range needed {
		if !t.builtIn[driver.name] && t.files[driver.name] == "" {
			return false
		}
	}
	return true
}

// packModules returns the cpio entries of the modules that image needs.
func packModules(image []byte, release string, roots []string) ([]byte, error) {
	order := loadOrder{tree: findModules(release, roots...), release: release, dir: machine.ModulesDir, seen: map[string]bool{}}
	if order.tree.files[checksumModule] != "" {
		if err := order.add(checksumModule); err != nil {
			return nil, err
		}
	}
	for _, driver := range needed {
		unlisted := order.tree.builtIn == nil && order.tree.files[driver.name] == ""
		if unlisted && bytes.Contains(image, []byte(driver.mark)) {
			continue
		}
		if err := order.add(driver.name); err != nil {
			return nil, err
		}
	}
	if order.dir = machine.NetworkModulesDir; order.tree.files[networkModule] != "" {
		if err := order.add(networkModule); err != nil {
			return nil, err
		}
	}
	return order.packed.Bytes(), nil
}

// loadOrder packs each module after those that it depends on.
type loadOrder struct {
	tree    moduleTree
	release string
	dir     string
	seen    map[string]bool
	count   int
	packed  archive
}

func (o *loadOrder) add(name string) error {
	if o.seen[name] || o.tree.builtIn[name] {
		return nil
	}
	o.seen[name] = true
	path := o.tree.files[name]
	if path == "" {
		return incomplete(o.release, name)
	}
	if len(o.seen) > maxModules {
		return invalid(path, fmt.Errorf("it takes the kernel over the limit of %d modules", maxModules))
	}
	module, depends, err := readModule(path, o.release)
	if err != nil {
		return invalid(path, err)
	}
	for _, dependency := range depends {
		if err := o.add(dependency); err != nil {
			return err
		}
	}
	o.packed.file(fmt.Sprintf("%s/%02d-%s.ko", o.dir[1:], o.count, name), 0o644, module)
	o.count++
	return nil
}

// readModule returns a module, decompressed, and the names of those that it depends on.
func readModule(path, release string) (module []byte, depends []string, err error) {
	module, err = readFile(path, maxModule)
	if err == nil && filepath.Ext(path) != ".ko" {
		module, err = expand(module, maxModule)
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return nil, nil, fmt.Errorf("it is truncated or corrupt: %w", err)
	}
	section := file.Section(".modinfo")
	if file.Machine != elf.EM_X86_64 || section == nil || section.Size > maxModule {
		return nil, nil, errors.New("it is not an x86-64 kernel module")
	}
	info, err := section.Data()
	if err != nil {
		return nil, nil, err
	}
	for field := range strings.SplitSeq(string(info), "\x00") {
		key, value, _ := strings.Cut(field, "=")
		if builtFor, _, _ := strings.Cut(value, " "); key == "vermagic" && builtFor != release {
			return nil, nil, fmt.Errorf("it is built for kernel %q, not %s", builtFor, release)
		}
		if key == "depends" && value != "" {
			depends = strings.Split(strings.ReplaceAll(value, "-", "_"), ",")
		}
	}
	return module, depends, nil
}
