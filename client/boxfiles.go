package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"strings"

	"github.com/bailey-runtime/bailey/internal/parcel"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// ReadFile copies a file of the run's box. Here and below, a path is relative to
// /workspace or inside it, and its links are followed while they stay there.
// Each transfer is chained with its hash, and costs no command.
func (r *Run) ReadFile(ctx context.Context, path string, to io.Writer) error {
	return r.ReadRange(ctx, path, 0, 0, to)
}

// ReadRange is ReadFile for at most size bytes from offset. A size of zero means all the rest.
func (r *Run) ReadRange(ctx context.Context, path string, offset, size int64, to io.Writer) error {
	return r.fetch(ctx, visit.File{Verb: visit.Read, Path: path, Offset: offset, Size: size}, to)
}

// WriteFile makes a file of the run's box, and its parents. The file appears whole,
// and only if from ends after exactly size bytes. With a mode of zero, a file that
// is there keeps its own, and a new one has 0644.
func (r *Run) WriteFile(ctx context.Context, path string, from io.Reader, size int64, mode fs.FileMode) error {
	if strings.HasSuffix(path, "/") {
		return problem.Invalid(visit.IsDirectory, "the path %.200q ends in a slash, and so names a directory", path).Fix("name a file in it; its parents are made")
	}
	return r.move(ctx, visit.File{Verb: visit.Write, Path: path, Size: size, Mode: mode}, Stdio{Stdin: from})
}

// ListFiles lists a directory of the run's box by name, or else the one file that path is.
func (r *Run) ListFiles(ctx context.Context, path string) ([]visit.Entry, error) {
	return fetcher(r.fetch).list(ctx, visit.File{Verb: visit.List, Path: path})
}

func (r *Run) move(ctx context.Context, order visit.File, stdio Stdio) error {
	// The perimeter refuses a path that leaves the workspace, and so chains the attempt.
	// One that is not UTF-8 would reach it as another.
	if _, err := visit.Local(order.Path); problem.Is(err, visit.BadOrder) {
		return err
	}
	exit, err := r.visit(ctx, visit.Order{File: &order}, stdio, nil)
	if err == nil && exit.Code != 0 {
		return badTransfer("ended with a status of failure")
	}
	return err
}

// A fetcher carries out an order to read or to list.
type fetcher func(ctx context.Context, order visit.File, to io.Writer) error

func (r *Run) fetch(ctx context.Context, order visit.File, to io.Writer) error {
	// An archive's reader has limits of its own.
	if !order.Tree {
		to = &bounded{to, cmp.Or(order.Size, visit.MaxTransfer)}
	}
	return r.move(ctx, order, Stdio{Stdout: to})
}

func (fetch fetcher) list(ctx context.Context, order visit.File) ([]visit.Entry, error) {
	var lines bytes.Buffer
	if err := fetch(ctx, order, &bounded{&lines, parcel.MaxNames}); err != nil {
		return nil, err
	}
	return readListing(lines.Bytes())
}

func readListing(lines []byte) ([]visit.Entry, error) {
	entries := []visit.Entry{}
	for line := range bytes.Lines(lines) {
		var e visit.Entry
		if len(entries) == visit.MaxEntries {
			return nil, problem.Invalid(visit.TooLarge, "the directory has over %d entries", visit.MaxEntries).Fix("use a command in the box, such as find")
		}
		if json.Unmarshal(line, &e) != nil || !wellFormed(e) {
			return nil, badTransfer("gave a listing that is malformed")
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func wellFormed(e visit.Entry) bool {
	switch e.Kind {
	case visit.Regular, visit.Directory, visit.Link, visit.Special:
		return (e.Name == "." || parcel.ValidName(e.Name)) && e.Size >= 0 && e.Mode == e.Mode.Perm()
	default:
		return false
	}
}

func (fetch fetcher) stat(ctx context.Context, path string) (visit.Entry, error) {
	entries, err := fetch.list(ctx, visit.File{Verb: visit.List, Path: path, Self: true})
	if err != nil {
		return visit.Entry{}, err
	}
	if len(entries) != 1 {
		return visit.Entry{}, badTransfer("gave a listing that is malformed")
	}
	return entries[0], nil
}

func badTransfer(what string) error {
	return problem.Failed(visit.Broken, "the box's side of the transfer %s", what).Fix("try again; a program in the box may be disturbing it")
}

// bounded fails rather than pass on more than it has left.
type bounded struct {
	to   io.Writer
	left int64
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.left -= int64(len(p)); b.left < 0 {
		return 0, problem.Invalid(visit.TooLarge, "the box sent more than one transfer may have").Fix("ask for less at a time")
	}
	return b.to.Write(p)
}
