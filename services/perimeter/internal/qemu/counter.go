package qemu

import (
	"sync"
	"time"
)

// counterKHz measures the host's time stamp counter, which the emulator passes on as the guest's.
var counterKHz = sync.OnceValue(func() uint64 {
	// A reading counts only if the thread was not interrupted while taking it.
	read := func() (at time.Time, count uint64) {
		for least, tries := time.Hour, 0; tries < 100; tries++ {
			before, now := time.Now(), counter()
			if took := time.Since(before); took < least {
				least, at, count = took, before, now
			}
		}
		return at, count
	}
	start, first := read()
	time.Sleep(20 * time.Millisecond)
	end, last := read()
	return uint64(float64(last-first) / end.Sub(start).Seconds() / 1000)
})
