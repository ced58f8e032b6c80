package treetest

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/testneed"
)

// Settle returns once the clock that dates files has passed every change so far.
func Settle(t testing.TB) {
	t.Helper()
	var coarse unix.Timespec
	for now := time.Now().UnixNano(); coarse.Nano() <= now; time.Sleep(time.Millisecond) {
		if err := unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &coarse); err != nil {
			t.Fatal(err)
		}
	}
}

// NeedStamps is for a test that counts on files in its temporary directories being remembered.
func NeedStamps(t testing.TB) {
	t.Helper()
	var stat unix.Statfs_t
	err := unix.Statfs(os.TempDir(), &stat)
	if kind := uint32(stat.Type); err != nil || kind != unix.EXT4_SUPER_MAGIC && kind != unix.XFS_SUPER_MAGIC && kind != unix.BTRFS_SUPER_MAGIC {
		testneed.Missing(t, "this test needs TMPDIR on ext4, xfs or btrfs")
	}
}
