package std

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// finder gathers paths in order. It spells each as its caller spelt the start, so nothing is cleaned.
type finder struct {
	found []string
	// left is how many more directory entries it may look at.
	left int
}

func finding(name string, find func(f *finder, path string) error) function {
	return f1(func(m machine, path value.Str) value.Value {
		f := &finder{left: maxPaths}
		if err := find(f, string(path)); err != nil {
			return failure("%s `%s`: %s", name, path, cause(err))
		}
		return value.Ok(strList(m, f.found))
	}).orErr()
}

func under(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") {
		return dir + name
	}
	return dir + "/" + name
}

func (f *finder) entries(path string) ([]fs.DirEntry, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(f.left + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if f.left -= len(entries); f.left < 0 {
		return nil, fmt.Errorf("there are over %d directory entries to look at", maxPaths)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

func (f *finder) list(dir string) error {
	entries, err := f.entries(dir)
	for _, entry := range entries {
		f.found = append(f.found, under(dir, entry.Name()))
	}
	return err
}

// walk begins with root itself, and follows no link below it.
func (f *finder) walk(root string) error {
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	return f.visit(root, info.IsDir())
}

func (f *finder) visit(path string, isDir bool) error {
	if f.found = append(f.found, path); !isDir {
		return nil
	}
	entries, err := f.entries(path)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = f.visit(under(path, entries[i].Name()), entries[i].IsDir())
	}
	return err
}

func (f *finder) glob(pattern string) error {
	parts := strings.FieldsFunc(pattern, func(r rune) bool { return r == '/' })
	parts = slices.CompactFunc(parts, func(a, b string) bool { return a == "**" && b == "**" })
	for _, part := range parts {
		if _, err := path.Match(goPattern(part), ""); err != nil || part != "**" && strings.Contains(part, "**") {
			return fmt.Errorf("`%s` is not a pattern", part)
		}
	}
	if strings.HasSuffix(pattern, "/") {
		defer func() { f.found = slices.DeleteFunc(f.found, func(path string) bool { return !isDir(path) }) }()
	}
	return f.match(pick(strings.HasPrefix(pattern, "/"), "/", ""), parts)
}

// goPattern turns one part of a pattern, which has [!a] and no escapes, into one for path.Match.
func goPattern(part string) string {
	var out strings.Builder
	for {
		before, class, opens := strings.Cut(part, "[")
		if out.WriteString(strings.ReplaceAll(before, `\`, `\\`)); !opens {
			return out.String()
		}
		class, negated := strings.CutPrefix(class, "!")
		// The first member may be a bracket.
		end := strings.IndexByte(class[min(1, len(class)):], ']') + 1
		if out.WriteString(pick(negated, "[^", "[")); end == 0 {
			return out.String()
		}
		for i, r := range class[:end] {
			if r != '-' || i == 0 || i == end-1 {
				out.WriteByte('\\')
			}
			out.WriteRune(r)
		}
		out.WriteByte(']')
		part = class[end+1:]
	}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// match finds what parts name below at. The empty path is the working directory.
func (f *finder) match(at string, parts []string) error {
	switch {
	case len(parts) == 0:
		if _, err := os.Lstat(at); err == nil {
			f.found = append(f.found, at)
		}
		return nil
	case !strings.ContainsAny(parts[0], "*?["):
		if at == "" && parts[0] == "." && len(parts) > 1 {
			return f.match(at, parts[1:])
		}
		return f.match(under(at, parts[0]), parts[1:])
	case !isDir(cmp.Or(at, ".")):
		return nil
	}
	entries, err := f.entries(cmp.Or(at, "."))
	for i := 0; i < len(entries) && err == nil; i++ {
		err = f.matchEntry(under(at, entries[i].Name()), entries[i], parts)
	}
	return err
}

// matchEntry takes ** for any depth of directories, but not of links to them, which can form a cycle.
func (f *finder) matchEntry(at string, entry fs.DirEntry, parts []string) error {
	if parts[0] != "**" {
		if matched, _ := path.Match(goPattern(parts[0]), entry.Name()); !matched {
			return nil
		}
		return f.match(at, parts[1:])
	}
	if entry.IsDir() {
		if len(parts) == 1 {
			f.found = append(f.found, at)
		}
		if err := f.match(at, parts); err != nil {
			return err
		}
	}
	if len(parts) == 1 {
		return nil
	}
	return f.matchEntry(at, entry, parts[1:])
}
