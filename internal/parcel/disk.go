package parcel

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Disk is the Source for a directory. Whatever changes meanwhile, it reads nothing outside, and waits for no FIFO.
type Disk struct{ Root *os.Root }

// Entry implements Source.
func (d Disk) Entry(name string) (e visit.Entry, err error) {
	info, err := d.Root.Lstat(name)
	if err != nil {
		return e, err
	}
	if e = Describe(info); e.Kind == visit.Link {
		e.Target, err = d.Root.Readlink(name)
	}
	return e, err
}

// Names implements Source.
func (d Disk) Names(dir string) ([]string, error) { return Names(d.Root, dir) }

// Open implements Source.
func (d Disk) Open(name string, offset int64) (io.ReadCloser, int64, error) {
	file, err := d.Root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil {
		err = NeedFile(name, kindOf(info))
	}
	if err == nil {
		_, err = file.Seek(min(offset, info.Size()), io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}
