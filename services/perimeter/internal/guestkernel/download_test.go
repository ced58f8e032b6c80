package guestkernel

import (
	"os"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// fakeApt knows a kernel that is split in two, as Ubuntu's is. get is the body of apt-get.
func fakeApt(t *testing.T, get string) {
	image, modules := files{}, distribution(t, testRelease, ".zst")
	name := "boot/vmlinuz-" + testRelease
	image[name] = modules[name]
	delete(modules, name)
	dir := files{
		"linux-image-6.1.deb":   image.deb(t, ".zst"),
		"linux-modules-6.1.deb": modules.deb(t, ""),
		"apt-get":               []byte("#!/bin/sh\n" + get),
		"apt-cache": []byte(`#!/bin/sh
case $2 in
linux-image-virtual) printf '%s\n  Depends: linux-image-6.1\n  Recommends: linux-image-7\n' $2 ;;
linux-image-6.1) printf '%s\n  Depends: kmod\n  Depends: linux-modules-6.1\n' $2 ;;
linux-modules-6.1) echo $2 ;;
*) echo 'E: No packages found' >&2; exit 100 ;;
esac`),
	}.write(t)
	must(t, os.Chmod(dir+"/apt-get", 0o755))
	must(t, os.Chmod(dir+"/apt-cache", 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestADownloadIsMadeOnce(t *testing.T) {
	fakeApt(t, `[ $1 = download ] || exit 1; for name; do case $name in linux-*) cp "${0%/*}/$name.deb" . ;; esac; done`)
	w := newWorld(t, "")
	before, _ := w.survey(w.Config)
	hasModules(t, w.kernel(), distributionOrder)

	t.Setenv("PATH", t.TempDir())
	if after, gap := w.survey(w.Config); gap != nil || after != before {
		t.Errorf("the survey went from %q to %q, %v", before, after, gap)
	}
	must(t, os.WriteFile(w.Guest, []byte("a newer guest"), 0o755))
	hasModules(t, w.kernel(), distributionOrder)
}

func TestAFailedDownloadSaysWhyAndLeavesNothing(t *testing.T) {
	for get, text := range map[string]string{
		`touch part.deb; echo 'E: Hash Sum mismatch' >&2; exit 100`: "Hash Sum mismatch",
		`exit 0`: "fetched 0",
	} {
		fakeApt(t, get)
		w := newWorld(t, "")
		w.fails(box.ReasonKernelMissing, text)
		if left := names(t, w.Cache+"/kernels"); strings.Join(left, " ") != ".lock" {
			t.Errorf("it left %v", left)
		}
	}
}
