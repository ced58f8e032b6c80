package hostbox

import (
	"context"
	"fmt"
	"os"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// scanner stores one directory, of which earlier is an older tree.
type scanner func(ctx context.Context, dir string, earlier digest.Digest, options tree.ScanOptions) (tree.Summary, error)

// Save implements box.Box.
func (b *Box) Save(ctx context.Context, sink tree.Sink) (box.Files, error) {
	return b.save(ctx, b.parts.Spec.Files, func(ctx context.Context, dir string, _ digest.Digest, options tree.ScanOptions) (tree.Summary, error) {
		return tree.Scan(ctx, dir, sink, options)
	})
}

// Salvage implements box.Box.
func (b *Box) Salvage(ctx context.Context, sink tree.Sink, last box.Files, unsaved func(path string)) (box.Files, error) {
	return b.save(ctx, last, func(ctx context.Context, dir string, earlier digest.Digest, options tree.ScanOptions) (tree.Summary, error) {
		return tree.Salvage(ctx, dir, sink, b.parts.Spec.Blobs, earlier, options, unsaved)
	})
}

func (b *Box) save(ctx context.Context, files box.Files, scan scanner) (box.Files, error) {
	err := b.still(ctx, func(ctx context.Context) (err error) {
		if files.Home, err = b.saveDir(ctx, HomeDir, files.Home, scan); err == nil && b.parts.Spec.Grant.Filesystem >= grant.FilesystemReadWrite {
			files.Workspace, err = b.saveDir(ctx, WorkspaceDir, files.Workspace, scan)
		}
		return err
	})
	if err != nil {
		return box.Files{}, err
	}
	return files, nil
}

// saveDir stores one directory of the disk. The box must be still.
func (b *Box) saveDir(ctx context.Context, name string, earlier digest.Digest, scan scanner) (digest.Digest, error) {
	// A box cannot replace these directories, but it can change their modes.
	dir := b.parts.Site.Disk + "/" + name
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o500 != 0o500 && os.Chmod(dir, info.Mode()|0o500) == nil {
		defer os.Chmod(dir, info.Mode()) //nolint:errcheck // The same call has just worked.
	}
	summary, err := scan(ctx, dir, earlier, tree.ScanOptions{MaxBytes: int64(b.parts.Spec.Resources.Disk), Unlock: true, Stamps: b.parts.Site.stampsOf(name)})
	if err != nil {
		return digest.Digest{}, fmt.Errorf("saving the %s: %w", name, err)
	}
	return summary.ID, nil
}
