package parcel

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

const moreRoom = "free some space, or give the run more with --disk"

func broken(format string, args ...any) error {
	return problem.Failed(visit.Broken, format, args...).Fix("copy it again, while nothing changes it")
}

// NeedFile refuses any kind but a regular file.
func NeedFile(name string, kind visit.Kind) error {
	switch kind {
	case visit.Regular:
		return nil
	case visit.Directory:
		return problem.Invalid(visit.IsDirectory, "%.200q is a directory", name).Fix("name a file")
	case visit.Link:
		return problem.Invalid(visit.NotRegular, "%.200q is a link, which a copy is not written through", name).Fix("name what it points to, or remove it")
	default:
		return problem.Invalid(visit.NotRegular, "%.200q is a FIFO, a socket or a device", name).Fix("name a regular file")
	}
}

// NeedDirectory refuses any other kind.
func NeedDirectory(name string, kind visit.Kind) error {
	switch kind {
	case visit.Directory:
		return nil
	case visit.Link:
		return problem.Invalid(visit.NotDirectory, "%.200q is a link, which a copy is not written through", name).Fix("remove it, or copy to another place")
	default:
		return problem.Invalid(visit.NotDirectory, "%.200q is not a directory", name).Fix("remove it, or name another place")
	}
}

// Explain turns what the system said about a path into a problem. It keeps nil, and any other error.
func Explain(name string, err error) error {
	errno, found := errors.AsType[syscall.Errno](err)
	switch {
	case !found:
		return err
	case errno == syscall.ENOENT:
		return problem.Missing(visit.NoSuchFile, "%.200q does not exist", name).Fix("check the path")
	case errno == syscall.ENOTDIR:
		return problem.Invalid(visit.NotDirectory, "a part of %.200q is not a directory", name).Fix("check the path")
	case errno == syscall.ELOOP || errno == syscall.ENAMETOOLONG:
		return problem.Invalid(visit.BadOrder, "%.200q: %v", name, errno).Fix("check the path, and the links on it")
	case errno == syscall.ENOSPC || errno == syscall.EDQUOT:
		return problem.Refused(visit.DiskFull, "there is no room for %.200q", name).Fix(moreRoom)
	case errno.Is(fs.ErrPermission) || errno == syscall.EROFS:
		return problem.Refused(visit.Forbidden, "%.200q: %v", name, errno).Fix("check its mode, and those of the directories above it")
	}
	return broken("%.200q: %v", name, errno)
}
