package tree

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ScanOptions adjusts a scan. The zero value takes everything.
type ScanOptions struct {
	// Filter is asked about each entry, a directory before what is in it.
	Filter func(*Candidate) (Decision, error)
	// Progress is told how many bytes of files have been stored so far.
	Progress func(bytes int64)
	// MaxBytes is a quota, as in [Summary.Within]. A file is counted at its
	// apparent size before it is read, and once for each of its hard links.
	MaxBytes int64
	// Unlock says that the caller owns the files. One that its owner may not
	// read is then opened by changing its mode and putting it back.
	Unlock bool
	// Stamps, if the sink is a [Keeper], spares reading the files that it knows, and learns the others.
	Stamps *Stamps
}

// Decision is a filter's answer. The zero value keeps the entry as it is.
type Decision struct {
	Skip    bool
	Replace []byte // if not nil, stored in place of a file's content
	// Instead, if set, is a file that is already stored, to list in place of this one.
	Instead *Entry
	// Vetted says that the filter has nothing against the file's content; see [Candidate.Vetted].
	Vetted bool
}

// Scan stores the directory dir in sink. The path dir itself is resolved as
// usual; below it no link is followed, whatever changes meanwhile. An entry
// that vanishes during the scan is left out.
func Scan(ctx context.Context, dir string, sink Sink, opts ScanOptions) (Summary, error) {
	s := &scanner{root: dir, sink: sink, opts: opts}
	if keeper, ok := sink.(Keeper); ok && opts.Stamps != nil {
		s.keeper = keeper
		opts.Stamps.begin()
	}
	began := fileClock()
	top, err := s.run(ctx)
	if err == nil && s.totals.Entries > 0 {
		s.totals.ID, err = sink.Put(ctx, encodeRoot(s.totals, top))
	}
	if err != nil {
		return Summary{}, err
	}
	if s.keeper != nil {
		opts.Stamps.commit(began)
	}
	return s.totals, nil
}

// Measure returns the totals that Scan would, with no ID. It opens only
// directories and the files that the filter peeks at.
func Measure(ctx context.Context, dir string, opts ScanOptions) (Summary, error) {
	s := &scanner{root: dir, sink: hashOnly{}, opts: opts, measure: true}
	_, err := s.run(ctx)
	return s.totals, err
}

type scanner struct {
	root    string
	sink    Sink
	keeper  Keeper // nil unless stamps are in use
	opts    ScanOptions
	measure bool
	totals  Summary
	stored  int64
}

func (s *scanner) run(ctx context.Context) (Content, error) {
	dir, err := openAt(unix.AT_FDCWD, s.root, Dir, true, s.opts.Unlock)
	if err != nil {
		return Content{}, s.unreadable("", err)
	}
	return s.dir(ctx, dir, "", 1)
}

// dir stores the listing of an open directory, and closes it.
func (s *scanner) dir(ctx context.Context, dir *handle, path string, depth int) (_ Content, err error) {
	defer func() { err = errors.Join(err, dir.close()) }()
	names, err := s.names(dir, path)
	if err != nil {
		return Content{}, err
	}
	out := streamWriter{sink: s.sink}
	var pending []byte
	c := new(Candidate)
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return Content{}, err
		}
		*c = Candidate{Path: join(path, name), scanner: s, parent: dir.fd, name: name}
		e, err := s.entry(ctx, c, depth)
		if errors.Is(err, errGone) || err == nil && e.Kind == Absent {
			continue
		} else if err != nil {
			return Content{}, err
		}
		if pending = e.appendTo(pending); len(pending) >= MaxBlobSize {
			if err := out.put(ctx, pending[:MaxBlobSize]); err != nil {
				return Content{}, err
			}
			pending = pending[:copy(pending, pending[MaxBlobSize:])]
		}
	}
	if err := out.put(ctx, pending); err != nil {
		return Content{}, err
	}
	return out.finish(ctx)
}

func (s *scanner) names(dir *handle, path string) ([]string, error) {
	var buffer [16 << 10]byte
	var names []string
	for {
		n, err := retry(func() (int, error) { return unix.ReadDirent(dir.fd, buffer[:]) })
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return nil, s.unreadable(path, err)
		}
		if n <= 0 {
			slices.Sort(names)
			// A name that is removed and made again meanwhile can be listed twice.
			return slices.Compact(names), nil
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
		if err := (Summary{Entries: int64(len(names))}).checkLimits(); err != nil {
			return nil, err
		}
	}
}

// entry stores one name, or returns the zero Entry to leave it out.
func (s *scanner) entry(ctx context.Context, c *Candidate, depth int) (_ Entry, err error) {
	defer func() {
		if closeErr := c.opened.close(); closeErr != nil {
			err = closeErr
		}
	}()
	if err := c.lstat(); err != nil || c.Kind == Absent {
		return Entry{}, err
	}
	var decision Decision
	if s.opts.Filter != nil {
		if decision, err = s.opts.Filter(c); err != nil || decision.Skip {
			return Entry{}, err
		}
	}
	if decision.Instead != nil {
		return *decision.Instead, s.admit(c.Path, *decision.Instead)
	}
	if err := checkPlace(c.Path, depth); err != nil {
		return Entry{}, err
	}
	if len(c.name) > maxName {
		return Entry{}, tooLarge("the name of %s is longer than %d bytes", show(c.Path), maxName)
	}
	if decision.Replace == nil && !c.isRecalled() {
		if _, err := c.recall(ctx, decision.Vetted); err != nil {
			return Entry{}, err
		}
	}
	e, err := c.Describe()
	if err != nil {
		return Entry{}, err
	}
	if e.Kind == File && decision.Replace != nil {
		e.Size = int64(len(decision.Replace))
	}
	if err := s.admit(c.Path, e); err != nil {
		return Entry{}, err
	}
	switch {
	case e.Kind == Dir:
		e.Content, err = s.dir(ctx, c.opened, c.Path, depth+1)
	case e.Kind == File && !s.measure:
		admitted := e.Size
		e.Content, err = s.file(ctx, c, decision)
		s.totals.Bytes += e.Size - admitted // the file may have shrunk
	}
	return e, err
}

func (s *scanner) file(ctx context.Context, c *Candidate, decision Decision) (Content, error) {
	out := streamWriter{sink: s.sink}
	switch {
	case decision.Replace != nil:
		return out.copy(ctx, bytes.NewReader(decision.Replace), s.progress)
	case c.isRecalled():
		s.progress(int(c.recalled.Size))
		return c.recalled, nil
	}
	content, err := out.copy(ctx, io.NewSectionReader(c, 0, c.stat.Size), s.progress)
	if err == nil && c.memorable && content.Size == c.stat.Size {
		s.opts.Stamps.note(c.opened.fd, version{c.Path, &c.stat, decision.Vetted}, out.index)
	}
	return content, err
}

func (s *scanner) admit(path string, e Entry) error {
	s.totals.count(e)
	if err := s.totals.Within(s.opts.MaxBytes); err != nil {
		return err
	}
	if e.Size > MaxFileSize {
		return tooLarge("%s is larger than %d GiB", show(path), MaxFileSize>>30)
	}
	return s.totals.checkLimits()
}

func (s *scanner) progress(n int) {
	if s.stored += int64(n); s.opts.Progress != nil && n > 0 {
		s.opts.Progress(s.stored)
	}
}

func (s *scanner) unreadable(path string, err error) error {
	p := problem.Refused(ReasonUnreadable, "cannot read %s: %v", show(filepath.Join(s.root, path)), err)
	if errors.Is(err, fs.ErrPermission) {
		return p.Fix("Make it readable, or leave it out with .baileyignore.")
	}
	return p.Fix("Check the path and the disk, and try again.")
}
