package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// command is the arguments of an execve.
type command struct {
	path      string
	argv, env []string
}

// resolve finds the file to execute. A program that must run alone gets one
// execve, so the work of a `#!/usr/bin/env NAME` line is done here.
func resolve(entry command, alone bool) (_ command, err error) {
	const maxInterpreters = 4
	name := entry.argv[0]
	for range maxInterpreters {
		if entry.path, err = lookPath(entry.argv[0], variable(entry.env, "PATH")); err != nil {
			if failure, ok := errors.AsType[*Error](err); ok && entry.argv[0] != name {
				failure.Text = fmt.Sprintf("its interpreter %s: %s", entry.argv[0], failure.Text)
			}
			return entry, err
		}
		if !alone {
			break
		}
		settings, interpreter := envShebang(firstLine(entry.path))
		if len(interpreter) == 0 {
			break
		}
		entry.argv = slices.Concat(interpreter, []string{entry.path}, entry.argv[1:])
		for _, setting := range settings {
			key, _, _ := strings.Cut(setting, "=")
			entry.env = slices.DeleteFunc(entry.env, func(old string) bool { return strings.HasPrefix(old, key+"=") })
			entry.env = append(entry.env, setting)
		}
	}
	return entry, nil
}

// envShebang reads a #! line that runs env. It returns no interpreter for any
// other line, or for one with quoting or options other than -S.
func envShebang(line string) (settings, interpreter []string) {
	rest, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(rest)
	if !isScript || len(words) < 2 || filepath.Base(words[0]) != "env" || strings.ContainsAny(rest, `"'\$`) {
		return nil, nil
	}
	if words = words[1:]; words[0] == "-S" {
		words = words[1:]
	}
	for i, word := range words {
		if strings.HasPrefix(word, "-") {
			break
		}
		if !strings.Contains(word, "=") {
			return words[:i], words[i:]
		}
	}
	return nil, nil
}

func firstLine(path string) string {
	const kernelReads = 256
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, kernelReads))
	line, _, _ := strings.Cut(string(head), "\n")
	return line
}

func variable(env []string, name string) string {
	for _, setting := range env {
		if value, ok := strings.CutPrefix(setting, name+"="); ok {
			return value
		}
	}
	return ""
}

// lookPath searches as a shell does: a file that cannot be executed is the
// answer only if no later one can.
func lookPath(name, searchPath string) (string, error) {
	candidates := []string{name}
	failure := &Error{Status: wire.StatusNotFound, Text: "no such file"}
	searched := !strings.Contains(name, "/")
	if searched {
		candidates, failure.Text = nil, "it is not on the box's PATH"
		for _, dir := range filepath.SplitList(searchPath) {
			candidates = append(candidates, cmp.Or(dir, ".")+"/"+name)
		}
	}
	for _, path := range candidates {
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrPermission) && !searched:
			failure = &Error{Status: wire.StatusNotExecutable, Text: "a directory on the way to it may not be searched"}
		case err != nil, searched && info.IsDir():
		case !info.Mode().IsRegular():
			failure = &Error{Status: wire.StatusNotExecutable, Text: "it is not a regular file"}
		case unix.Access(path, unix.X_OK) != nil:
			failure = &Error{Status: wire.StatusNotExecutable, Text: "it has no permission to execute"}
		default:
			return path, nil
		}
	}
	return "", failure
}
