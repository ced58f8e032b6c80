//go:build !linux

package tree

import "golang.org/x/sys/unix"

// openLocked refuses: boxes run only on Linux, and elsewhere a mode cannot be
// changed through a descriptor that grants no access.
func openLocked(int, string, Kind, int, uint32) (*handle, error) { return nil, unix.EACCES }
