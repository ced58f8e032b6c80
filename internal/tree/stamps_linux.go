package tree

import (
	"errors"

	"golang.org/x/sys/unix"
)

// fileClock is a time that no later change to a file is dated before. time.Now runs up to a tick ahead of it.
func fileClock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // At zero, nothing is remembered.
	return now.Nano()
}

func notesMappedWrites(fd int) bool {
	var stat unix.Statfs_t
	if unix.Fstatfs(fd, &stat) != nil {
		return false
	}
	kind := uint32(stat.Type)
	return kind == unix.EXT4_SUPER_MAGIC || kind == unix.XFS_SUPER_MAGIC || kind == unix.BTRFS_SUPER_MAGIC
}

// hasWriter asks for a read lease, which the kernel refuses while anyone has the file open for writing.
func hasWriter(fd int) (has, sure bool) {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // Closing the file does it too.
	}
	has = errors.Is(err, unix.EAGAIN)
	return has, has || err == nil
}
