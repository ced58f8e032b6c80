package parcel

import (
	"io/fs"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

// createNameless returns nil where the filesystem has no such files, or there is no /proc to name one through.
func createNameless(root *os.Root, name string, mode fs.FileMode) (_ *os.File, christen func() error) {
	file, err := root.OpenFile(path.Dir(name), os.O_WRONLY|unix.O_TMPFILE, mode)
	if err != nil {
		return nil, nil
	}
	self := "/proc/self/fd/" + strconv.Itoa(int(file.Fd()))
	if _, err := os.Stat(self); err != nil {
		file.Close()
		return nil, nil
	}
	return file, func() error {
		dir, err := root.OpenFile(path.Dir(name), unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer dir.Close()
		return unix.Linkat(unix.AT_FDCWD, self, int(dir.Fd()), path.Base(name), unix.AT_SYMLINK_FOLLOW)
	}
}
