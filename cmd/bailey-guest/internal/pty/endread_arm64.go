package pty

import "golang.org/x/sys/unix"

// emptyRead finds none, since this processor keeps a call's result where its descriptor was.
func emptyRead(*unix.PtraceRegs) (fd uint64, reading bool) { return 0, false }
