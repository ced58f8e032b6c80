package tree

import (
	"encoding/binary"
	"io"
	"io/fs"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Kind is the type of an entry.
type Kind byte

// The kinds. Absent is the kind of the zero Entry.
const (
	Absent Kind = 0
	File   Kind = 'f'
	Dir    Kind = 'd'
	Link   Kind = 'l'
)

// Content names a stream: a file's bytes or a directory's listing.
type Content struct {
	Size int64
	Ref  digest.Digest
}

// Entry is one name in a directory.
type Entry struct {
	Name    string
	Kind    Kind
	Mode    fs.FileMode // permission bits only
	ModTime int64       // nanoseconds since 1970
	Content             // of a file or a directory
	Target  string      // of a link
}

// Same reports whether e and other differ in nothing but name, time and, for
// directories, what is inside.
func (e Entry) Same(other Entry) bool {
	return e.Kind == other.Kind && e.Mode == other.Mode && e.Target == other.Target &&
		(e.Kind != File || e.Content == other.Content)
}

var order = binary.BigEndian

const contentSize = 8 + digestSize

func (c Content) appendTo(b []byte) []byte {
	return append(order.AppendUint64(b, uint64(c.Size)), c.Ref[:]...)
}

func parseContent(b []byte) (Content, error) {
	c := Content{Size: int64(order.Uint64(b)), Ref: digest.Digest(b[8:])}
	if c.Size < 0 || c.Size > MaxFileSize || (c.Size == 0) != c.Ref.IsZero() {
		return Content{}, invalid("a size of %d does not go with the content %s", c.Size, c.Ref.Short())
	}
	return c, nil
}

func (e Entry) appendTo(b []byte) []byte {
	b = append(b, byte(e.Kind))
	b = order.AppendUint16(b, uint16(e.Mode))
	b = order.AppendUint64(b, uint64(e.ModTime))
	b = appendText(b, e.Name)
	if e.Kind == Link {
		return appendText(b, e.Target)
	}
	return e.Content.appendTo(b)
}

func appendText(b []byte, text string) []byte {
	return append(order.AppendUint16(b, uint16(len(text))), text...)
}

// listing decodes a directory's entries one at a time.
type listing struct {
	in       *Reader
	previous string
	scratch  [contentSize]byte
}

// next returns the zero Entry at the end.
func (l *listing) next() (Entry, error) {
	if l.in.remaining() == 0 {
		return Entry{}, nil
	}
	head := l.scratch[:11]
	if err := l.fill(head); err != nil {
		return Entry{}, err
	}
	e := Entry{Kind: Kind(head[0]), Mode: fs.FileMode(order.Uint16(head[1:])), ModTime: int64(order.Uint64(head[3:]))}
	var err error
	if e.Name, err = l.text(maxName); err != nil {
		return Entry{}, err
	}
	switch {
	case e.Name == "." || e.Name == ".." || strings.Contains(e.Name, "/"):
		return Entry{}, invalid("%q cannot be the name of a file", e.Name)
	case e.Name <= l.previous:
		return Entry{}, invalid("%q is repeated or out of order", e.Name)
	case e.Mode > fs.ModePerm || e.Kind == Link && e.Mode != fs.ModePerm:
		return Entry{}, invalid("%q has the mode %04o", e.Name, uint32(e.Mode))
	}
	l.previous = e.Name
	switch e.Kind {
	case Link:
		e.Target, err = l.text(MaxPath)
	case File, Dir:
		if err = l.fill(l.scratch[:]); err == nil {
			e.Content, err = parseContent(l.scratch[:])
		}
	default:
		err = invalid("%q is of the unknown kind %d", e.Name, e.Kind)
	}
	return e, err
}

func (l *listing) text(limit int) (string, error) {
	if err := l.fill(l.scratch[:2]); err != nil {
		return "", err
	}
	size := int(order.Uint16(l.scratch[:]))
	if size == 0 || size > limit {
		return "", invalid("a name or link target is %d bytes long, not 1 to %d", size, limit)
	}
	raw := make([]byte, size)
	if err := l.fill(raw); err != nil {
		return "", err
	}
	text := string(raw)
	if strings.Contains(text, "\x00") {
		return "", invalid("%.80q holds a NUL", text)
	}
	return text, nil
}

func (l *listing) fill(b []byte) error {
	if l.in.remaining() < int64(len(b)) {
		return invalid("a listing ends in the middle of an entry")
	}
	_, err := io.ReadFull(l.in, b)
	return err
}

// join extends a slash-separated path, of which the top is "".
func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}
