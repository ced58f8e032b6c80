package guestkernel

import (
	"bytes"
	"errors"
	"fmt"
	"syscall"

	"github.com/bailey-runtime/bailey/internal/machine"
)

// archive is a cpio archive in the newc format. Its entries belong to root and
// carry no time, so equal inputs give equal bytes.
type archive struct{ bytes.Buffer }

func (a *archive) file(name string, mode uint32, data []byte) {
	a.entry(name, syscall.S_IFREG|mode, 0, 0, data)
}

// entry gives no inode number: the kernel reads that only where there are several links.
func (a *archive) entry(name string, mode, major, minor uint32, data []byte) {
	a.WriteString("070701")
	// inode, mode, uid, gid, links, time, size, device, special device, name size, checksum
	for _, field := range []uint32{0, mode, 0, 0, 1, 0, uint32(len(data)), 0, 0, major, minor, uint32(len(name) + 1), 0} {
		fmt.Fprintf(a, "%08X", field)
	}
	for _, part := range [][]byte{[]byte(name + "\x00"), data} {
		a.Write(part)
		a.Write(make([]byte, -a.Len()&3))
	}
}

// putInitramfs joins the guest with the entry's modules.
func (e entry) putInitramfs(name, guestPath, guestSum string) error {
	guest, err := readFile(guestPath, maxGuest)
	if err != nil {
		return guestMissing(err)
	}
	if sum(guest) != guestSum {
		return guestMissing(errors.New("it changed while it was being read"))
	}
	modules, err := readFile(e.path(modulesFile), maxKept)
	if err != nil {
		return err
	}
	var initramfs archive
	initramfs.entry("dev", syscall.S_IFDIR|0o755, 0, 0, nil)
	initramfs.entry("dev/console", syscall.S_IFCHR|0o600, 5, 1, nil)
	initramfs.file("init", 0o755, guest)
	for _, dir := range []string{machine.ModulesDir, machine.NetworkModulesDir} {
		initramfs.entry(dir[1:], syscall.S_IFDIR|0o755, 0, 0, nil)
	}
	initramfs.Write(modules)
	initramfs.entry("TRAILER!!!", 0, 0, 0, nil)
	return e.put(name, initramfs.Bytes())
}
