// Package statx makes up for a kernel that refuses statx's AT_NO_AUTOMOUNT, as
// the gVisor in Debian 12 does. GNU ls and stat pass that flag for every file.
//
// The cure is a preloaded library that clears the flag. It is a convenience and
// no part of any wall.
package statx

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// Mend writes the library to path if the kernel needs it. It returns what has an environment preload it then.
func Mend(path string) (func(env []wire.Raw) []wire.Raw, error) {
	if len(code) == 0 || !errors.Is(unix.Statx(unix.AT_FDCWD, "/", unix.AT_NO_AUTOMOUNT, 0, &unix.Statx_t{}), unix.EINVAL) {
		return func(env []wire.Raw) []wire.Raw { return env }, nil
	}
	return func(env []wire.Raw) []wire.Raw { return preloading(env, path) }, os.WriteFile(path, library(), 0o755)
}

func preloading(env []wire.Raw, path string) []wire.Raw {
	const prefix = "LD_PRELOAD="
	env = slices.Clone(env)
	at := slices.IndexFunc(env, func(setting wire.Raw) bool { return strings.HasPrefix(string(setting), prefix) })
	if at < 0 {
		return append(env, wire.Raw(prefix+path))
	}
	env[at] += wire.Raw(":" + path)
	return env
}
