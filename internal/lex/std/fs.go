package std

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func fsModule() table {
	return table{
		"copy":     f2(copyFile).orErr().on(func(args []value.Value) string { return string(value.As[value.Str](args[1])) }),
		"exists":   probing(func(fs.FileMode) bool { return true }),
		"glob":     finding("fs.glob", (*finder).glob),
		"is_dir":   probing(fs.FileMode.IsDir),
		"is_file":  probing(fs.FileMode.IsRegular),
		"list_dir": finding("fs.list_dir", (*finder).list),
		"mkdir_p":  changing("fs.mkdir_p", func(path string) error { return os.MkdirAll(cmp.Or(path, "."), 0o777) }),
		"remove":   changing("fs.remove", remove),
		"stat":     f1(stat).orErr(),
		"walk":     finding("fs.walk", (*finder).walk),
	}
}

func probing(is func(fs.FileMode) bool) function {
	return f1(func(_ machine, path value.Str) value.Bool {
		info, err := os.Stat(string(path))
		return value.Bool(err == nil && is(info.Mode()))
	})
}

func stat(_ machine, path value.Str) value.Value {
	info, err := os.Stat(string(path))
	if err != nil {
		return failure("fs.stat `%s`: %s", path, cause(err))
	}
	return value.Ok(value.NewRecord(value.Fields{
		"is_dir": value.Bool(info.IsDir()), "is_file": value.Bool(info.Mode().IsRegular()),
		"mtime": value.Int(max(info.ModTime().Unix(), 0)), "size": value.Int(info.Size()),
	}))
}

func changing(name string, change func(path string) error) function {
	return f1(func(_ machine, path value.Str) value.Value {
		if err := change(string(path)); err != nil {
			return failure("%s `%s`: %s", name, path, cause(err))
		}
		return done()
	}).orErr()
}

// remove takes a directory with all that is in it, and never follows a link at the end of path.
func remove(path string) error {
	if _, err := os.Lstat(path); err != nil {
		return err
	}
	return os.RemoveAll(path)
}

func copyFile(_ machine, from, to value.Str) value.Value {
	if err := copyContents(string(from), string(to)); err != nil {
		return failure("fs.copy %s -> %s: %s", from, to, cause(err))
	}
	return done()
}

func copyContents(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("the source is not a regular file")
	}
	if other, err := os.Stat(to); err == nil && os.SameFile(info, other) {
		return errors.New("they are the same file")
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Chmod(info.Mode().Perm()), target.Close())
}
