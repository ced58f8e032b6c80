// Package version says which build of Bailey this is.
package version

import "runtime/debug"

// stamped is set by the Makefile.
var stamped string

// String is the version that `make` stamped, or else the module's own.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
