package hint

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxRead is how much of a script or a settings file is looked at.
const maxRead = 4 << 10

// readStart is the start of a regular file, or "" if there is none to read. A
// pipe or a device is never opened, since that could block.
func readStart(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxRead))
	if err != nil {
		return ""
	}
	return string(data)
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func holdsAny(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	})
}

// entriesWithPrefix treats a directory that cannot be read as empty.
func entriesWithPrefix(dir, prefix string) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// ancestry is a clean path, then each directory above it.
func ancestry(path string) []string {
	paths := []string{path}
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		paths = append(paths, parent)
	}
	return paths
}

func within(path, dir string) bool { return slices.Contains(ancestry(path), dir) }
