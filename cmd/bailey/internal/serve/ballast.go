package serve

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	ballastSize = 8 << 20
	// leastToStart is what the embedded server needs to recover without risk.
	leastToStart = 1 << 20
)

// trimBallast holds some space while there is plenty, and gives it up when
// another program has filled the disk, reserve and all. The daemon can then
// still start, end its runs, and let gc work.
func trimBallast(dir home.Dir, reserve diskspace.Reserve) error {
	free, err := reserve.Free()
	switch {
	case err != nil:
		return err
	case free < ballastSize:
		os.Remove(dir.Ballast())
	case reserve.Room(2*ballastSize) == nil:
		// A filesystem that cannot set space aside goes without.
		if file, err := os.OpenFile(dir.Ballast(), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
			_ = unix.Fallocate(int(file.Fd()), 0, 0, ballastSize)
			file.Close()
		}
	}
	if free, err = reserve.Free(); err == nil && free < leastToStart {
		return problem.Refused(diskspace.Full, "the disk under %s is full", dir).
			Fix("free a few megabytes; nothing on the record is lost, and open runs then go on")
	}
	return err
}
