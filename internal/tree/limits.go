package tree

import (
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The limits of every tree.
const (
	MaxBlobSize  = 1 << 20
	MaxFileSize  = int64(MaxBlobSize/digestSize) * MaxBlobSize // 32 GiB
	MaxTotalSize = int64(1) << 40
	MaxEntries   = 4_000_000
	MaxDepth     = 128
	MaxPath      = 4095
	maxName      = 255
	digestSize   = len(digest.Digest{})
)

// The reasons of this package's problems.
const (
	// ReasonDiskLimit is a tree over the caller's MaxBytes.
	ReasonDiskLimit problem.Reason = "disk_limit"
	// ReasonTooLarge is a tree over one of the fixed limits.
	ReasonTooLarge problem.Reason = "tree_too_large"
	// ReasonInvalid is a stored tree that breaks the format.
	ReasonInvalid problem.Reason = "tree_invalid"
	// ReasonUnreadable is a file or directory that a scan could not read.
	ReasonUnreadable problem.Reason = "file_unreadable"
	// ReasonMissing is a blob of which a Source has no sound copy.
	ReasonMissing problem.Reason = "blob_missing"
)

// Summary names a tree and says how much it holds.
type Summary struct {
	ID      digest.Digest
	Entries int64 // files, links and directories
	Files   int64 // files and links
	Bytes   int64 // the files' apparent sizes
}

// Within returns a problem with [ReasonDiskLimit] unless the tree fits a quota
// of maxBytes. Zero means no quota. Empty files and directories use disk too,
// so a quota also allows only 4096 entries plus one for each KiB.
func (s Summary) Within(maxBytes int64) error {
	const hint = "Raise --disk, or leave large files out with .baileyignore."
	if maxBytes == 0 {
		return nil
	}
	if s.Bytes > maxBytes {
		return problem.Refused(ReasonDiskLimit, "the files take at least %d bytes, over the disk limit of %d", s.Bytes, maxBytes).Fix(hint)
	}
	if allowed := 4096 + maxBytes/1024; s.Entries > allowed {
		return problem.Refused(ReasonDiskLimit, "there are more than the %d files and directories that a disk limit of %d bytes allows", allowed, maxBytes).Fix(hint)
	}
	return nil
}

func (s *Summary) count(e Entry) {
	s.Entries++
	if e.Kind != Dir {
		s.Files++
	}
	if e.Kind == File {
		s.Bytes += e.Size
	}
}

func (s Summary) checkLimits() error {
	switch {
	case s.Entries > MaxEntries:
		return tooLarge("there are more than %d files and directories", MaxEntries)
	case s.Bytes > MaxTotalSize:
		return tooLarge("the files take more than %d GiB", MaxTotalSize>>30)
	}
	return nil
}

func checkPlace(path string, depth int) error {
	switch {
	case depth > MaxDepth:
		return tooLarge("%s is more than %d levels deep", show(path), MaxDepth)
	case len(path) > MaxPath:
		return tooLarge("the path %s is longer than %d bytes", show(path), MaxPath)
	}
	return nil
}

// Missing is the error with which a Source says that it does not have a blob.
func Missing(id digest.Digest) error {
	return problem.Missing(ReasonMissing, "the stored content %s is missing or damaged", id.Short()).
		Fix("`bailey gc` removes the files of old runs. Start a new run with --workspace to upload them again.")
}

func tooLarge(format string, args ...any) error {
	return problem.Refused(ReasonTooLarge, format, args...).Fix("Remove what is not needed, or leave it out with .baileyignore.")
}

func invalid(format string, args ...any) error {
	return problem.Invalid(ReasonInvalid, "the stored workspace is not valid: "+format, args...).
		Fix("Upload it again, with the same version of Bailey as the server.")
}

func show(path string) string { return printable.Clip(printable.Line(path), 200) }
