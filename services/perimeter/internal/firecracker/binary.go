package firecracker

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os"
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

// linksMusl reports whether a program is plainly built on musl. Firecracker has
// a seccomp policy only for musl targets. Others install a filter that allows
// everything, which /proc does not tell apart from a real one.
func linksMusl(path string) bool {
	loader, err := loaderOf(path)
	if err != nil || loader != "" {
		return strings.HasPrefix(filepath.Base(loader), "ld-musl-")
	}
	// A stripped static program is known by what its strerror says of an unknown number.
	program, err := os.ReadFile(path)
	return err == nil && bytes.Contains(program, []byte("No error information\x00")) && !bytes.Contains(program, []byte("GLIBC_"))
}
