package guestkernel

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"sync"
	"syscall"
)

// stamp changes when a file is written or replaced.
type stamp struct {
	size, modified int64
	inode          uint64
}

func stampOf(info os.FileInfo) stamp {
	s := stamp{size: info.Size(), modified: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		s.inode = stat.Ino
	}
	return s
}

type stampedSum struct {
	stamp stamp
	sum   string
}

// sums remembers, by path, what this process has hashed.
var sums = struct {
	sync.Mutex
	byPath map[string]stampedSum
}{byPath: map[string]stampedSum{}}

// sumOf returns a file's SHA-256, and reads the file again only if its stamp has changed.
func sumOf(path string, limit int64) (string, error) {
	file, info, err := openFile(path, limit)
	if err != nil {
		return "", err
	}
	defer file.Close()
	// Held while hashing, so that boxes which start together read a file once.
	sums.Lock()
	defer sums.Unlock()
	if known := sums.byPath[path]; known.stamp == stampOf(info) {
		return known.sum, nil
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, info.Size()); err != nil {
		return "", err
	}
	known := stampedSum{stampOf(info), hex.EncodeToString(hash.Sum(nil))}
	sums.byPath[path] = known
	return known.sum, nil
}

// forgetSum is for a file that this process replaces, perhaps within one tick of the clock.
func forgetSum(path string) {
	sums.Lock()
	defer sums.Unlock()
	delete(sums.byPath, path)
}

func sum(data []byte) string {
	hash := sha256.Sum256(data)
	return hex.EncodeToString(hash[:])
}
