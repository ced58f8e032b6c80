package image

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"
)

// Disk returns the path of the image as a read-only ext4 filesystem, with its
// true owners and modes. It is made the first time. Anyone may read the file,
// but its directory is closed to other users.
func (i *Image) Disk(ctx context.Context) (string, error) {
	path := i.path(diskName)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	err := i.cache.stage(ctx, path, func(dir string) error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		made := filepath.Join(dir, diskName)
		if err := i.format(ctx, made); err != nil {
			return err
		}
		return os.Rename(made, path)
	})
	if err != nil {
		return "", cacheFailed(err)
	}
	return path, nil
}

func (i *Image) format(ctx context.Context, path string) error {
	// The writer reserves room for the tables of a disk of this size.
	const largest = 128 << 30
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	from, to := io.Pipe()
	done := make(chan error, 1)
	go func() {
		err := i.archive(ctx, to)
		to.CloseWithError(err)
		done <- err
	}()
	err = tar2ext4.ConvertTarToExt4(from, file, tar2ext4.MaximumDiskSize(largest))
	from.Close()
	if cause := <-done; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		err = cause
	}
	return errors.Join(err, file.Chmod(0o444), file.Sync(), file.Close())
}

// archive writes the image's files with the attributes that its index has.
func (i *Image) archive(ctx context.Context, to io.Writer) error {
	file, err := os.Open(i.path(indexName))
	if err != nil {
		return err
	}
	defer file.Close()
	index, archive := gob.NewDecoder(bufio.NewReader(file)), tar.NewWriter(to)
	room := space{dir: i.cache.dir}
	for ctx.Err() == nil {
		var entry indexed
		if err := index.Decode(&entry); errors.Is(err, io.EOF) {
			return archive.Close()
		} else if err != nil {
			return err
		}
		a := entry.File
		if err := room.take(a.Size); err != nil {
			return err
		}
		err := archive.WriteHeader(&tar.Header{
			Name: entry.Path, Typeflag: a.Type, Mode: a.Mode, Uid: a.UID, Gid: a.GID,
			Size: a.Size, ModTime: time.Unix(a.Modified, 0), Linkname: a.Target, Format: tar.FormatGNU,
		})
		if err == nil && a.Size > 0 {
			err = copyFile(archive, filepath.Join(i.Dir(), entry.Path))
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
