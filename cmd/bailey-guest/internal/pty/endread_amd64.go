package pty

import "golang.org/x/sys/unix"

// emptyRead changes the registers of an interrupted read into those of one that returned nothing.
func emptyRead(r *unix.PtraceRegs) (fd uint64, reading bool) {
	const restart = -512 // ERESTARTSYS
	reading = (r.Orig_rax == unix.SYS_READ || r.Orig_rax == unix.SYS_READV) && int64(r.Rax) == restart
	r.Rax = 0
	return r.Rdi, reading
}
