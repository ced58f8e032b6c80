package hostbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/scratch"
)

// The directories of a box's disk.
const (
	WorkspaceDir = "workspace"
	HomeDir      = "home"
	TempDir      = "tmp"
	CapsuleDir   = "capsule"
)

const sitePrefix = "box-"

// Site is all that one box holds on the host.
type Site struct {
	// Name is unique among the boxes of a host.
	Name string
	// Dir is the box's own directory, and Disk the one that holds what it can write.
	Dir, Disk string
	// Owner is the box's user on the host, if that is not this process's.
	Owner *tree.Owner
	undo  []func() error
	// What the two directories that are saved held when they were last restored or saved.
	homeStamps, workspaceStamps tree.Stamps
}

// Build makes a site under parent and has build put a box on it. If that
// fails, the site is cleared.
func Build[T any](parent string, build func(*Site) (T, error)) (built T, err error) {
	s := &Site{Name: strings.ToLower(rand.Text()[:16])}
	if err = s.create(parent); err == nil {
		built, err = build(s)
	}
	if err != nil {
		err = s.Abandon(err)
	}
	return built, err
}

// Abandon clears the site of a box that could not be built, and returns err as a problem.
func (s *Site) Abandon(err error) error {
	if left := s.Clear(); left != nil {
		err = fmt.Errorf("%w; %w", err, left)
	}
	if _, named := errors.AsType[*problem.Problem](err); named || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return problem.Failed(box.ReasonSetupFailed, "the box could not be built: %s", printable.Line(err.Error())).
		Fix("Run `bailey doctor` to see what this host supports.")
}

func (s *Site) create(parent string) error {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	parent, err := RealPath(parent)
	if err != nil {
		return err
	}
	s.Dir = filepath.Join(parent, sitePrefix+s.Name)
	s.Disk = filepath.Join(s.Dir, "disk")
	s.Undo(func() error { return scratch.Remove(s.Dir) })
	return os.Mkdir(s.Dir, 0o700)
}

// RealPath is the absolute path, with no links in it, of something that exists.
func RealPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// Undo adds a step to Clear, which takes the newest first.
func (s *Site) Undo(step func() error) { s.undo = append(s.undo, step) }

// Clear gives back everything. It stops at a step that fails, so that the
// directory remains for a later Clear or Sweep to find.
func (s *Site) Clear() error {
	for len(s.undo) > 0 {
		last := len(s.undo) - 1
		if err := s.undo[last](); err != nil {
			return problem.Failed("cleanup_failed", "clearing up after a box: %v", err).
				Fix("Run `bailey down`. The next start clears up what is left.")
		}
		s.undo = s.undo[:last]
	}
	return nil
}

// Mkdir makes a directory of the box's own on its disk, whatever the umask.
func (s *Site) Mkdir(name string, mode fs.FileMode) error {
	path := s.Disk + "/" + name
	if err := errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, mode)); err != nil || s.Owner == nil {
		return err
	}
	return os.Chown(path, s.Owner.UID, s.Owner.GID)
}

// Furnish puts on the disk the files that a box starts with.
func (s *Site) Furnish(ctx context.Context, spec box.Spec) error {
	err := errors.Join(s.Mkdir(".", 0o700), s.Mkdir(TempDir, 0o777|fs.ModeSticky))
	if err == nil {
		err = s.restore(ctx, spec, HomeDir, spec.Files.Home)
	}
	if err == nil && spec.Grant.Filesystem != grant.FilesystemNone {
		err = s.restore(ctx, spec, WorkspaceDir, spec.Files.Workspace)
	}
	if err == nil && !spec.Capsule.IsZero() {
		err = s.restore(ctx, spec, CapsuleDir, spec.Capsule)
	}
	return ExplainRoom(spec, err, errors.Is(err, unix.ENOSPC))
}

// ExplainRoom returns err, or a refusal in its place if the box's disk was too small for what it starts with.
func ExplainRoom(spec box.Spec, err error, diskFull bool) error {
	switch limit := spec.Resources.Disk; {
	case limit == 0:
		return err
	case !spec.Capsule.IsZero() && (diskFull || problem.Is(err, box.ReasonDiskLimit)):
		return problem.Refused(box.ReasonDiskLimit, "the capsule and the box's files do not fit in its disk of %s", limit).
			Fix("Raise the disk limit, which counts the capsule too.")
	case diskFull:
		return problem.Refused(box.ReasonDiskLimit, "the box's files do not fit in its disk of %s", limit).
			Fix("Raise --disk, or leave files out with .baileyignore.")
	default:
		return err
	}
}

func (s *Site) restore(ctx context.Context, spec box.Spec, name string, id digest.Digest) error {
	if err := s.Mkdir(name, 0o755); err != nil || id.IsZero() {
		return err
	}
	options := tree.RestoreOptions{Owner: s.Owner, MaxBytes: int64(spec.Resources.Disk), Stamps: s.stampsOf(name)}
	if err := tree.Restore(ctx, spec.Blobs, id, s.Disk+"/"+name, options); err != nil {
		return fmt.Errorf("restoring the %s: %w", name, err)
	}
	return nil
}

func (s *Site) stampsOf(name string) *tree.Stamps {
	switch name {
	case HomeDir:
		return &s.homeStamps
	case WorkspaceDir:
		return &s.workspaceStamps
	}
	return nil
}

// Sweep removes every box's directory under parent. It first calls release, if
// that is not nil, and keeps a directory for which that fails.
func Sweep(parent string, release func(dir string) error) error {
	entries, err := os.ReadDir(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	failures := []error{err}
	for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), sitePrefix) }) {
		s := &Site{Dir: filepath.Join(parent, entry.Name())}
		s.Undo(func() error { return scratch.Remove(s.Dir) })
		if release != nil {
			s.Undo(func() error { return release(s.Dir) })
		}
		failures = append(failures, s.Clear())
	}
	return errors.Join(failures...)
}
