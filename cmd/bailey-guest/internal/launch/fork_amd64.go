package launch

import "golang.org/x/sys/unix"

// forkCalls are the ways to start a process, other than clone.
var forkCalls = []uint32{unix.SYS_FORK, unix.SYS_VFORK}
