package firecracker

import (
	"context"
	"debug/elf"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// libraries lists a program's loader and shared objects. A static program has none.
func libraries(ctx context.Context, path string) ([]string, error) {
	loader, err := loaderOf(path)
	if err != nil || loader == "" {
		return nil, err
	}
	listing, err := ask(ctx, loader, "--list", path)
	if err != nil {
		return nil, err
	}
	found := []string{loader}
	for word := range strings.FieldsSeq(listing) {
		if word = filepath.Clean(word); filepath.IsAbs(word) && !slices.Contains(found, word) {
			found = append(found, word)
		}
	}
	return found, nil
}

func loaderOf(path string) (string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return "", fmt.Errorf("%s is not an ELF program, so it cannot run in a jail: %w", path, err)
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(name), "\x00"), err
		}
	}
	return "", nil
}
