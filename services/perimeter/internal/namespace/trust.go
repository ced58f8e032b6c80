package namespace

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

func bundlesOf(spec box.Spec) ([]hostbox.Bundle, error) {
	return hostbox.Bundles(spec, cmp.Or(hostbox.ImageDir(spec), "/"))
}

func pathsOf(bundles []hostbox.Bundle) (paths []string) {
	for _, bundle := range bundles {
		paths = append(paths, bundle.Paths...)
	}
	return paths
}

// planTrust has the guest make empty files, since the certificates are the run's.
func (b *build) planTrust() error {
	bundles, err := bundlesOf(b.Spec)
	b.walls.Root.Bundles = pathsOf(bundles)
	return err
}

// fillBundles writes the files that the guest handed back. No program has run, so they are what it says.
func (b *build) fillBundles(spec box.Spec) error {
	bundles, err := bundlesOf(spec)
	if err != nil {
		return err
	}
	if !slices.Equal(pathsOf(bundles), b.walls.Root.Bundles) {
		return errors.New("the root's certificates have just been moved")
	}
	for _, bundle := range bundles {
		for _, path := range bundle.Paths {
			if err := b.fill(bundle.Text); err != nil {
				return hostbox.ExplainRoom(spec, fmt.Errorf("providing %s: %w", path, err), errors.Is(err, unix.ENOSPC))
			}
		}
	}
	return nil
}

func (b *build) fill(text []byte) error {
	mount, err := boot.ReceiveFile(b.handback)
	if err != nil {
		return err
	}
	// To close a mount is slow, and can wait.
	b.Site.Undo(mount.Close)
	file, err := os.OpenFile(fmt.Sprint("/proc/self/fd/", mount.Fd()), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
