package parcel

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Source is a workspace: a box's own, or a checkpoint. It is given clean relative paths with no link above their end.
type Source interface {
	// Entry follows no link. For a name that is free, its error is syscall.ENOENT.
	Entry(name string) (visit.Entry, error)
	// Names lists a directory, in byte order.
	Names(dir string) ([]string, error)
	// Open reads a regular file from an offset. size is that of the file that it opened, which may have replaced another.
	Open(name string, offset int64) (content io.ReadCloser, size int64, err error)
}

const maxLinks = 40

// Resolve follows the links on a path, for as long as they stay in the workspace. What it returns need not exist.
func Resolve(src Source, name string) (string, error) {
	outside := problem.Refused(visit.Outside, "a link on the path %.200q leaves the workspace", name).Fix("name a path inside %s", visit.Workspace)
	at := "."
	for rest, links := name, 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if part == ".." && at == "." {
			return "", outside
		}
		at = path.Join(at, part)
		switch e, err := src.Entry(at); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return "", err
		case e.Kind != visit.Link:
		case links == maxLinks:
			return "", syscall.ELOOP
		case !path.IsAbs(e.Target):
			at, rest, links = path.Dir(at), e.Target+"/"+rest, links+1
		case strings.HasPrefix(e.Target+"/", visit.Workspace+"/"):
			at, rest, links = ".", e.Target[len(visit.Workspace):]+"/"+rest, links+1
		default:
			return "", outside
		}
	}
	return at, nil
}

// Serve carries out an order to read or to list.
func Serve(src Source, order visit.File, to io.Writer) error {
	out := bufio.NewWriterSize(to, 256<<10)
	if err := serve(src, order, out); err != nil {
		return Explain(order.Path, err)
	}
	return out.Flush()
}

func serve(src Source, order visit.File, to io.Writer) error {
	name, err := Resolve(src, order.Path)
	if err != nil {
		return err
	}
	e, err := src.Entry(name)
	switch e.Name = path.Base(order.Path); {
	case err != nil:
		return err
	case order.Verb == visit.List && (order.Self || e.Kind != visit.Directory):
		return json.NewEncoder(to).Encode(e)
	case order.Verb == visit.List:
		lines := json.NewEncoder(to)
		return each(src, name, func(_ string, e visit.Entry) error { return lines.Encode(e) })
	case !order.Tree:
		return read(src, name, e, order, to)
	case e.Kind != visit.Directory:
		return NeedDirectory(order.Path, e.Kind)
	}
	archive := NewWriter(to)
	if err := pack(src, name, "", archive); err != nil {
		return err
	}
	return archive.Close()
}

// read stops at the size that the file had at first, so that one which keeps growing has an end.
func read(src Source, name string, e visit.Entry, order visit.File, to io.Writer) error {
	if err := NeedFile(order.Path, e.Kind); err != nil {
		return err
	}
	content, size, err := src.Open(name, order.Offset)
	if err != nil {
		return err
	}
	defer content.Close()
	if e.Size = max(size-order.Offset, 0); order.Size > 0 {
		e.Size = min(e.Size, order.Size)
	}
	if err := new(Totals).Add(e); err != nil {
		return err
	}
	if _, err = io.CopyN(to, content, e.Size); errors.Is(err, io.EOF) {
		return broken("%.200q shrank while it was read", order.Path)
	}
	return err
}

// each passes over a name that vanishes meanwhile.
func each(src Source, dir string, do func(name string, e visit.Entry) error) error {
	names, err := src.Names(dir)
	for _, name := range names {
		name = path.Join(dir, name)
		e, err := src.Entry(name)
		if err == nil {
			err = do(name, e)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Explain(name, err)
		}
	}
	return err
}

func pack(src Source, dir, as string, archive *Writer) error {
	return each(src, dir, func(name string, e visit.Entry) error {
		if e.Name = path.Join(as, e.Name); e.Size > 0 {
			content, size, err := src.Open(name, 0)
			if err != nil {
				return err
			}
			defer content.Close()
			e.Size = size
			return archive.Add(e, content)
		}
		if err := archive.Add(e, nil); err != nil || e.Kind != visit.Directory {
			return err
		}
		return pack(src, name, e.Name, archive)
	})
}
