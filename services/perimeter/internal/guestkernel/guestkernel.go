// Package guestkernel finds the Linux kernel that virtual machines boot, and
// keeps it in the user's cache with an initramfs that starts bailey-guest.
package guestkernel

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Config says where a kernel comes from and where it is kept.
type Config struct {
	// Cache is the user's cache directory.
	Cache string
	// Own, if set, is the operator's kernel: a .deb, a directory with an
	// unpacked package, a vmlinux or a bzImage. No other is then considered.
	Own string
	// Guest is the path of bailey-guest.
	Guest string
}

// Kernel is what a machine boots. Both files have mode 0644 and must not be changed.
type Kernel struct {
	// Image is an ELF vmlinux.
	Image string
	// Initramfs holds bailey-guest as /init and, in the directories that package
	// machine names, the modules that it must load.
	Initramfs string
	// Release is what uname -r prints in the guest.
	Release string
}

// Survey is quick, has no effect and uses no network. It returns what is
// plainly missing, or else a text that changes with the inputs of Prepare.
func Survey(c Config) (fingerprint string, gap *problem.Problem) {
	return thisHost.survey(c)
}

// Prepare returns the kernel, first making whatever the cache lacks or holds
// damaged. Any number of processes may call it at once. Its error is a *problem.Problem.
func Prepare(ctx context.Context, c Config) (Kernel, error) {
	kernel, err := thisHost.prepare(ctx, c)
	if err != nil {
		return Kernel{}, explain(ctx, c, err)
	}
	return kernel, nil
}

// host is the machine whose installed kernels are considered.
type host struct{ root, arch string }

var thisHost = host{root: "/", arch: runtime.GOARCH}

func (h host) survey(c Config) (string, *problem.Problem) {
	from, gap := h.choose(c)
	if gap != nil {
		return "", gap
	}
	guest, err := os.Stat(c.Guest)
	if err != nil {
		return "", guestMissing(err)
	}
	return fmt.Sprintf("%s; guest %v", from.fingerprint(), stampOf(guest)), nil
}

func (h host) prepare(ctx context.Context, c Config) (Kernel, error) {
	from, gap := h.choose(c)
	if gap != nil {
		return Kernel{}, gap
	}
	guestSum, err := sumOf(c.Guest, maxGuest)
	if err != nil {
		return Kernel{}, guestMissing(err)
	}
	key, err := from.key()
	if err != nil {
		return Kernel{}, err
	}
	kept := entryOf(c, key)
	initramfs := initramfsPrefix + guestSum[:keyLength]
	if kept.intact(imageFile, releaseFile, initramfs) {
		return kept.kernel(initramfs)
	}

	unlock, err := kept.lock(ctx)
	if err != nil {
		return Kernel{}, err
	}
	defer unlock()
	if !kept.intact(imageFile, releaseFile, modulesFile) {
		if err := h.build(ctx, from, kept); err != nil {
			return Kernel{}, err
		}
	}
	if !kept.intact(initramfs) {
		if err := kept.putInitramfs(initramfs, c.Guest, guestSum); err != nil {
			return Kernel{}, err
		}
	}
	kept.prune(initramfs)
	return kept.kernel(initramfs)
}

// build fills an entry with all that does not depend on the guest.
func (h host) build(ctx context.Context, from source, kept entry) error {
	work, err := kept.workDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	found, err := from.open(ctx, work)
	if err != nil {
		return err
	}
	image, release, err := readImage(found.image)
	if err != nil {
		return err
	}
	roots := []string{found.root}
	if found.root == "" {
		beside := filepath.Dir(found.image)
		roots = []string{beside, filepath.Dir(beside), h.root}
	}
	modules, err := packModules(image, release, roots)
	if err != nil {
		return err
	}
	return kept.replace(map[string][]byte{imageFile: image, releaseFile: []byte(release), modulesFile: modules})
}
