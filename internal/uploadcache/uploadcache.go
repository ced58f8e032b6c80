// Package uploadcache keeps, for each directory that a user uploads, what spares
// the next upload from reading it and the stored copy again. Any of its files
// may be lost, damaged or replaced by another process's at any time.
//
// A file holds, with no name or content of the user's in it:
//
//	"bailey-uploads 1\n"
//	32 bytes   which build wrote it
//	4 bytes    the number of seals, big-endian, and then 32 bytes for each
//	the stamps
//	32 bytes   the SHA-256 of all that is above
package uploadcache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

const (
	magic    = "bailey-uploads 1\n"
	sumSize  = len(digest.Digest{})
	maxSeals = 100_000
	// Beyond either of these, the files that were used longest ago go.
	maxFiles = 256
	maxBytes = 256 << 20
)

// header differs between builds, because another may look for other credentials. It is nil if the build cannot be told.
var header = sync.OnceValue(func() []byte {
	path, err := os.Executable()
	if err != nil {
		return nil
	}
	// The file at path may have been replaced since this process started.
	info, err := os.Stat("/proc/self/exe")
	if err != nil {
		if info, err = os.Stat(path); err != nil {
			return nil
		}
	}
	build := digest.Of(fmt.Append(nil, path, info.Size(), info.ModTime().UnixNano()))
	return append([]byte(magic), build[:]...)
})

// Known is what the last upload of a directory learned.
type Known struct {
	Stamps tree.Stamps
	Seals  []blob.Seal
	path   string
}

// Load returns what the directory cache holds about dir, which is nothing if
// anything is amiss. The parent of cache must be closed to other users. If
// cache is empty, nothing is kept.
func Load(cache, dir string) *Known {
	k := &Known{Stamps: tree.Stamps{Lenient: true}}
	dir, err := filepath.Abs(dir)
	if err != nil || cache == "" || header() == nil {
		return k
	}
	k.path = filepath.Join(cache, fmt.Sprintf("%x", [sumSize]byte(digest.Of([]byte(dir)))))
	if info, err := os.Lstat(k.path); err == nil && info.Mode().IsRegular() && info.Size() <= maxBytes {
		if data, err := os.ReadFile(k.path); err == nil {
			k.decode(data)
		}
	}
	return k
}

func (k *Known) decode(data []byte) {
	end := len(data) - sumSize
	if end < 0 || digest.Of(data[:end]) != digest.Digest(data[end:]) {
		return
	}
	data, ours := bytes.CutPrefix(data[:end], header())
	if !ours || len(data) < 4 {
		return
	}
	count, data := int64(binary.BigEndian.Uint32(data)), data[4:]
	size := count * int64(sumSize)
	if size > int64(len(data)) || k.Stamps.UnmarshalBinary(data[size:]) != nil {
		return
	}
	for seal := range slices.Chunk(data[:size], sumSize) {
		k.Seals = append(k.Seals, blob.Seal(seal))
	}
}

// Save keeps the stamps as they are now, with these seals. It does not sync.
func (k *Known) Save(seals []blob.Seal) error {
	if k.path == "" {
		return nil
	}
	seals = seals[:min(len(seals), maxSeals)]
	if !k.Stamps.Altered() && slices.Equal(seals, k.Seals) {
		return ignoreAbsent(os.Chtimes(k.path, time.Time{}, time.Now()))
	}
	data := binary.BigEndian.AppendUint32(slices.Clone(header()), uint32(len(seals)))
	for _, seal := range seals {
		data = append(data, seal[:]...)
	}
	data, err := k.Stamps.AppendBinary(data)
	if err != nil {
		return err
	}
	sum := digest.Of(data)
	return errors.Join(replace(k.path, append(data, sum[:]...)), Collect(filepath.Dir(k.path), time.Time{}))
}

func replace(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// Collect removes what was last used before the cutoff, and what is beyond the cache's limits.
func Collect(cache string, cutoff time.Time) error {
	entries, err := os.ReadDir(cache)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	err = ignoreAbsent(err)
	var total int64
	for i, info := range files {
		if total += info.Size(); i >= maxFiles || total > maxBytes || info.ModTime().Before(cutoff) {
			err = errors.Join(err, ignoreAbsent(os.Remove(filepath.Join(cache, info.Name()))))
		}
	}
	return err
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
