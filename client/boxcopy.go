package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bailey-runtime/bailey/internal/parcel"
	"github.com/bailey-runtime/bailey/internal/workspace"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Copied says what a copy moved.
type Copied struct {
	// To is the file or directory that was written.
	To string `json:"to"`
	Upload
	// Skipped lists what was not copied out, by its path under To.
	Skipped []Note `json:"skipped,omitempty"`
}

// CopyIn copies a local file or directory into the run's box, as cp -r does: under
// to if that is a directory, and else as to. "dir/." stands for what dir holds.
// A directory is filtered as a Job's is, with include as its Include.
func (r *Run) CopyIn(ctx context.Context, from, to string, include ...string) (Copied, error) {
	file, err := os.OpenFile(from, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return Copied{}, parcel.Explain(from, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Copied{}, parcel.Explain(from, err)
	}
	source := parcel.Describe(info)
	if source.Kind != visit.Directory {
		actual, err := filepath.EvalSymlinks(from)
		if err := cmp.Or(parcel.NeedFile(from, source.Kind), err, new(parcel.Totals).Add(source), workspace.CheckPublic(filepath.Dir(actual), r.c.private())); err != nil {
			return Copied{}, err
		}
	}
	order, err := r.placeFor(ctx, source, ownName(from), to)
	if err != nil {
		return Copied{}, err
	}
	copied := Copied{To: path.Join(visit.Workspace, order.Path)}
	if !order.Tree {
		copied.Files, copied.Bytes = 1, source.Size
		return copied, r.move(ctx, order, Stdio{Stdin: file})
	}
	err = piped(ctx, func(ctx context.Context, archive io.Writer) error {
		report, err := workspace.Pack(ctx, from, archive, workspace.UploadOptions{Include: include, Private: r.c.private()})
		copied.Upload = Upload{Files: report.Files, Bytes: report.Bytes, LeftOut: report.LeftOut, Notices: report.Notices}
		return err
	}, func(ctx context.Context, archive io.Reader) error { return r.move(ctx, order, Stdio{Stdin: archive}) })
	return copied, err
}

// placeFor makes the order that writes source, under this name if to is a directory.
func (r *Run) placeFor(ctx context.Context, source visit.Entry, name, to string) (visit.File, error) {
	order := visit.File{Verb: visit.Write, Tree: source.Kind == visit.Directory, Size: source.Size, Mode: source.Mode}
	found, err := fetcher(r.fetch).stat(ctx, to)
	switch slash := strings.HasSuffix(to, "/"); {
	case found.Kind == visit.Directory, problem.Is(err, visit.NoSuchFile) && slash && !order.Tree:
		if to = path.Join(to, name); !order.Tree {
			found, err = fetcher(r.fetch).stat(ctx, to)
		}
	case err == nil && slash:
		err = parcel.NeedDirectory(to, found.Kind)
	}
	if err != nil && !problem.Is(err, visit.NoSuchFile) {
		return order, err
	}
	if found.Kind == visit.Regular {
		order.Mode = 0
	}
	order.Path, err = visit.Local(to)
	return order, err
}

// ownName is what a copy is called in a directory, or "." if its contents go straight there.
func ownName(source string) string {
	if name := path.Base(source); parcel.ValidName(name) {
		return name
	}
	return "."
}

// Files reads a run's workspace: that of its box, or once the run has ended, its
// last checkpoint. Reading a checkpoint is not chained. It is not safe for concurrent use.
type Files struct {
	run *Run
	// Ended is set once a call has found that the run has ended.
	Ended *Status
}

// Files opens the run's workspace for reading.
func (r *Run) Files() *Files { return &Files{run: r} }

// Read is as Run.ReadFile.
func (f *Files) Read(ctx context.Context, path string, to io.Writer) error {
	return f.fetch(ctx, visit.File{Verb: visit.Read, Path: path}, to)
}

// List is as Run.ListFiles.
func (f *Files) List(ctx context.Context, path string) ([]visit.Entry, error) {
	return fetcher(f.fetch).list(ctx, visit.File{Verb: visit.List, Path: path})
}

func (f *Files) fetch(ctx context.Context, order visit.File, to io.Writer) (err error) {
	c := f.run.c
	if err := c.notForReaders("read files"); err != nil {
		return err
	}
	if f.Ended == nil {
		late := f.run.fetch(ctx, order, to)
		if !problem.Is(late, visit.NotRunning) {
			return late
		}
		s, err := f.run.Status(ctx)
		if err != nil || !s.Ended() {
			return cmp.Or(err, late)
		}
		f.Ended = &s
	}
	if order.Path, err = visit.Local(order.Path); err != nil {
		return err
	}
	saved, err := parcel.Stored(ctx, c.blobs, f.Ended.Run.Files.Workspace)
	if err == nil {
		err = parcel.Serve(saved, order, to)
	}
	return c.explainFiles(*f.Ended, err)
}

// CopyOut is Run.CopyIn the other way. Nothing local changes until all has arrived,
// and no link is written through but those on the way to the place that to names.
// Of a directory, it skips what would give the run a say over Git or a later run.
func (f *Files) CopyOut(ctx context.Context, from, to string) (Copied, error) {
	source, err := fetcher(f.fetch).stat(ctx, from)
	if err != nil {
		return Copied{}, err
	}
	order := visit.File{Verb: visit.Read, Path: from, Tree: source.Kind == visit.Directory}
	if !order.Tree {
		if err := cmp.Or(parcel.NeedFile(from, source.Kind), new(parcel.Totals).Add(source)); err != nil {
			return Copied{}, err
		}
	}
	root, name, err := f.run.c.openPlace(ownName(from), to, order.Tree)
	if err != nil {
		return Copied{}, err
	}
	defer root.Close()
	copied := Copied{To: filepath.Join(root.Name(), name)}
	err = piped(ctx, func(ctx context.Context, to io.Writer) error { return f.fetch(ctx, order, to) }, func(ctx context.Context, from io.Reader) error {
		if !order.Tree {
			// The file may have been replaced since it was looked at.
			left := &io.LimitedReader{R: from, N: math.MaxInt64}
			err := parcel.ReceiveFile(root, name, parcel.File{Size: source.Size, Unsized: true, Mode: source.Mode&^othersWrite | 0o400}, left)
			copied.Files, copied.Bytes = 1, math.MaxInt64-left.N
			return err
		}
		got, err := parcel.ReceiveTree(root, name, parcel.Tree{Mode: source.Mode, Mask: othersWrite, Screen: func(waiting string) error {
			left, err := workspace.Screen(ctx, filepath.Join(root.Name(), waiting), copied.To, f.run.c.private())
			copied.Files, copied.Bytes, copied.Skipped = left.Files, left.Bytes, left.Skipped
			return err
		}}, from)
		for _, path := range got.Special {
			copied.Skipped = append(copied.Skipped, Note{Path: path, Why: "it is a FIFO, a socket or a device"})
		}
		return err
	})
	return copied, parcel.Explain(copied.To, err)
}

const othersWrite = 0o022

// openPlace finds the local directory, and the name in it, that a copy goes to.
func (c *Client) openPlace(own, to string, isTree bool) (_ *os.Root, name string, err error) {
	dir, name := to, own
	if info, err := os.Stat(to); (err != nil || !info.IsDir()) && (isTree || !strings.HasSuffix(to, "/")) {
		dir, name = filepath.Split(strings.TrimRight(to, "/"))
	}
	if name == "" {
		return nil, "", problem.Invalid(visit.BadOrder, "the destination is empty").Fix("name a file or a directory")
	}
	dir = cmp.Or(dir, ".")
	actual, err := filepath.EvalSymlinks(dir)
	if err == nil {
		err = workspace.CheckPublic(actual, c.private())
	}
	if err != nil {
		return nil, "", parcel.Explain(dir, err)
	}
	root, err := os.OpenRoot(actual)
	return root, name, parcel.Explain(dir, err)
}

var errUnheard = errors.New("the other end of the copy has stopped")

// piped runs both ends of a copy. The receiver meets the end of its input only
// if the sender succeeded. It returns the error of whichever failed first.
func piped(ctx context.Context, send func(context.Context, io.Writer) error, receive func(context.Context, io.Reader) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	from, to := io.Pipe()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		batches := bufio.NewWriterSize(to, 512<<10)
		err := send(ctx, batches)
		if err == nil {
			err = batches.Flush()
		}
		if err != nil {
			stop(err)
		}
		to.CloseWithError(err)
	}()
	err := receive(ctx, from)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	stop(errUnheard)
	from.CloseWithError(errUnheard)
	<-sent
	return err
}
