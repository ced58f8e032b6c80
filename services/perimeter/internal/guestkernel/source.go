package guestkernel

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// source is where a kernel comes from.
type source interface {
	// fingerprint is quick, and changes when the source does.
	fingerprint() string
	// key names the source's entry in the cache.
	key() (string, error)
	// open makes the kernel's files readable, if need be in the empty directory work.
	open(ctx context.Context, work string) (kernelFiles, error)
}

// kernelFiles is a vmlinux or bzImage, and the directory that has its
// lib/modules. That is empty where the modules are yet to be sought.
type kernelFiles struct{ image, root string }

func (k kernelFiles) fingerprint() string  { return fileFingerprint(k.image) }
func (k kernelFiles) key() (string, error) { return fileKey(k.image, maxImage) }

func (k kernelFiles) open(context.Context, string) (kernelFiles, error) { return k, nil }

func fileFingerprint(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s %v", path, stampOf(info))
}

// fileKey depends on content alone, so a cache may move between hosts.
func fileKey(path string, limit int64) (string, error) {
	sum, err := sumOf(path, limit)
	if err != nil {
		return "", invalid(path, err)
	}
	return sum[:keyLength], nil
}

func (h host) choose(c Config) (source, *problem.Problem) {
	if h.arch != "amd64" {
		return nil, problem.Refused(box.ReasonKernelMissing, "Bailey has guest kernels for x86-64 only, and this host is %s", h.arch).
			Fix("use a rung that is not a virtual machine, or an x86-64 host")
	}
	if c.Cache == "" {
		return nil, problem.Refused(ReasonCacheUnusable, "there is no cache directory to keep the guest kernel in").Fix("set BAILEY_CACHE to a directory")
	}
	if c.Own != "" {
		return own(c.Own)
	}
	if found, complete := bestKernel(h.root); complete {
		return found, nil
	}
	_, notKept := os.Stat(entryOf(c, downloadKey).path(imageFile))
	if _, noApt := exec.LookPath("apt-get"); noApt != nil && notKept != nil {
		return nil, missing("no kernel in /boot is readable and has the virtio, ext4 and overlay drivers, and there is no apt-get to download one")
	}
	return download{}, nil
}

func own(path string) (source, *problem.Problem) {
	if isDir(path) {
		found, _ := bestKernel(path)
		if found.image == "" {
			return nil, missing("the kernel directory %s has no readable boot/vmlinuz-RELEASE", path)
		}
		return found, nil
	}
	if _, err := os.Stat(path); err != nil {
		return nil, missing("the kernel cannot be found: %v", err)
	}
	file, _, err := openFile(path, maxPackage)
	if err != nil {
		return nil, invalid(path, err)
	}
	defer file.Close()
	if startsArchive(file) {
		return deb(path), nil
	}
	return kernelFiles{image: path}, nil
}

// bestKernel returns the preferred readable kernel under root among those that
// have every needed driver, or failing that among all.
func bestKernel(root string) (best kernelFiles, complete bool) {
	images := map[string]string{}
	var releases []string
	for _, place := range []struct{ dir, prefix, file string }{{"boot", "vmlinuz-", ""}, {"usr/lib/modules", "", "vmlinuz"}} {
		entries, _ := os.ReadDir(filepath.Join(root, place.dir))
		for _, entry := range entries {
			release, named := strings.CutPrefix(entry.Name(), place.prefix)
			image := filepath.Join(root, place.dir, entry.Name(), place.file)
			if named && images[release] == "" && readable(image) {
				releases, images[release] = append(releases, release), image
			}
		}
	}
	slices.SortFunc(releases, byPreference)
	for _, release := range releases {
		if findModules(release, root).complete() {
			return kernelFiles{images[release], root}, true
		}
	}
	if len(releases) == 0 {
		return kernelFiles{}, false
	}
	return kernelFiles{images[releases[0]], root}, false
}

func readable(path string) bool {
	file, _, err := openFile(path, maxImage)
	return err == nil && file.Close() == nil
}

var (
	cloudFlavour = lazy.Regexp(`cloud|kvm|virt`)
	number       = lazy.Regexp(`[0-9]+`)
)

// byPreference puts the flavours made for virtual machines first, as they boot sooner, and then the newest.
func byPreference(a, b string) int {
	if cloud := cloudFlavour().MatchString(a); cloud != cloudFlavour().MatchString(b) {
		if cloud {
			return -1
		}
		return 1
	}
	return slices.CompareFunc(number().FindAllString(b, -1), number().FindAllString(a, -1), func(x, y string) int {
		return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
	})
}
