package guestkernel

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

const arMagic = "!<arch>\n"

// wantedFile matches the kernel and its modules in a package.
var wantedFile = lazy.Regexp(`^(boot/vmlinuz-[^/]+|(usr/)?lib/modules/[^/]+/(vmlinuz|modules\.builtin|.+\.ko(\.xz|\.zst|\.gz)?))$`)

// deb is the path of a Debian package.
type deb string

func (d deb) fingerprint() string  { return fileFingerprint(string(d)) }
func (d deb) key() (string, error) { return fileKey(string(d), maxPackage) }

func (d deb) open(ctx context.Context, work string) (kernelFiles, error) {
	return unpackAll(ctx, work, string(d))
}

// unpackAll unpacks packages that together hold a kernel.
func unpackAll(ctx context.Context, dir string, packages ...string) (kernelFiles, error) {
	for _, file := range packages {
		err := unpack(ctx, file, dir)
		if local := new(fs.PathError); errors.As(err, &local) && local.Path != file {
			return kernelFiles{}, err
		}
		if err != nil {
			return kernelFiles{}, invalid(file, err)
		}
	}
	found, _ := bestKernel(dir)
	if found.image == "" {
		return found, missing("there is no boot/vmlinuz-RELEASE in %s", strings.Join(packages, " or "))
	}
	return found, nil
}

func startsArchive(file io.Reader) bool {
	magic := make([]byte, len(arMagic))
	_, err := io.ReadFull(file, magic)
	return err == nil && string(magic) == arMagic
}

// dataMember finds a package's files in its ar archive.
func dataMember(file io.Reader) (io.ReadCloser, error) {
	if !startsArchive(file) {
		return nil, errors.New("it is not a Debian package")
	}
	for {
		var header [60]byte
		if _, err := io.ReadFull(file, header[:]); err != nil {
			return nil, errTruncated
		}
		size, err := strconv.ParseUint(strings.TrimSpace(string(header[48:58])), 10, 40)
		if err != nil {
			return nil, errors.New("its archive is corrupt")
		}
		member := io.LimitReader(file, int64(size))
		switch name := strings.TrimRight(string(header[:16]), " /"); {
		case name == "data.tar":
			return io.NopCloser(member), nil
		case strings.HasPrefix(name, "data.tar."):
			return decompress(member)
		}
		if _, err := io.CopyN(io.Discard, file, int64(size+size%2)); err != nil {
			return nil, errTruncated
		}
	}
}

// unpack writes regular files only, so no link can lead a later one out of dir.
func unpack(ctx context.Context, packagePath, dir string) error {
	file, _, err := openFile(packagePath, maxPackage)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := dataMember(file)
	if err != nil {
		return err
	}
	defer data.Close()
	files, room := tar.NewReader(data), int64(maxUnpacked)
	for range maxEntries {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			// The stream's checksum comes after the end of the archive.
			_, err = io.Copy(io.Discard, io.LimitReader(data, room))
			return err
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if room -= header.Size; room < 0 {
			return tooLarge(maxUnpacked)
		}
		if name := path.Clean("/" + header.Name)[1:]; header.Typeflag == tar.TypeReg && wantedFile().MatchString(name) {
			if err := create(filepath.Join(dir, name), files); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("it reaches the limit of %d files", maxEntries)
}

func create(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
