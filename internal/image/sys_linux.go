package image

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// syncAll makes all the files under dir durable, far faster than one call for each would.
func syncAll(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(file.Fd())), file.Close())
}
