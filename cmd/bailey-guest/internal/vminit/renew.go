package vminit

import (
	"encoding/binary"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func setClock(now time.Time) error {
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, new(unix.NsecToTimespec(now.UnixNano()))); err != nil {
		return fmt.Errorf("setting the clock: %w", err)
	}
	return nil
}

// reseed gives the kernel randomness that no other machine has.
func reseed(seed []byte) error {
	pool, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer pool.Close()
	credit := binary.NativeEndian.AppendUint32(nil, uint32(8*len(seed)))
	credit = append(binary.NativeEndian.AppendUint32(credit, uint32(len(seed))), seed...)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, pool.Fd(), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&credit[0]))); errno != 0 {
		return fmt.Errorf("seeding the random pool: %w", errno)
	}
	// A generator that is already running would keep its old key for up to a minute.
	if err := unix.IoctlSetInt(int(pool.Fd()), unix.RNDRESEEDCRNG, 0); err != nil {
		return fmt.Errorf("reseeding the random generator: %w", err)
	}
	return nil
}
