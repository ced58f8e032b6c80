//go:build !amd64

package qemu

// counter is never read here, since Survey offers no machine.
func counter() uint64 { return 0 }
