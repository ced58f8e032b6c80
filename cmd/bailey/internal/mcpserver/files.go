package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

const (
	defaultRead, maxRead = 32 << 10, 1 << 20
	// maxListed bounds the names in one result.
	maxListed = 500
)

type reading struct {
	Path     string   `json:"path" jsonschema:"Relative to the workspace, or absolute and inside it"`
	Offset   int64    `json:"offset,omitempty" jsonschema:"The byte to start at; 0 by default"`
	Limit    int64    `json:"limit,omitempty" jsonschema:"The most bytes to read"`
	Encoding encoding `json:"encoding,omitempty" jsonschema:"base64 to get that even for text"`
}

type content struct {
	Content  string   `json:"content"`
	Encoding encoding `json:"encoding" jsonschema:"base64 if it was asked for, or the bytes are not text"`
	Bytes    int      `json:"bytes"`
	Next     int64    `json:"next_offset,omitzero" jsonschema:"Where to read on. Absent at the end of the file"`
	verdict
}

func (s *server) readFile(ctx context.Context, r reading) (*content, error) {
	if r.Offset < 0 || r.Limit < 0 || r.Limit > maxRead {
		return nil, badArguments("offset must not be negative, and limit must be from 1 to %d", maxRead)
	}
	if err := r.Encoding.check(); err != nil {
		return nil, err
	}
	limit := cmp.Or(r.Limit, defaultRead)
	data, err := s.read(ctx, r.Path, r.Offset, limit+1)
	if err != nil {
		return nil, err
	}
	more := int64(len(data)) > limit
	text := data
	if more {
		data = data[:limit]
		text = wholeRunes(data)
	}
	out := &content{Content: string(text), Encoding: asText, Bytes: len(text)}
	if r.Encoding == asBase64 || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 || more && len(text) == 0 {
		out = &content{Content: base64.StdEncoding.EncodeToString(data), Encoding: asBase64, Bytes: len(data)}
	}
	if more {
		out.Next = r.Offset + int64(out.Bytes)
	}
	return out, nil
}

// read returns at most size bytes, whatever the box sends.
func (s *server) read(ctx context.Context, path string, offset, size int64) ([]byte, error) {
	to := bounded{limit: size}
	err := s.Run.ReadRange(ctx, path, offset, size, &to)
	return to.data, err
}

type bounded struct {
	data  []byte
	limit int64
}

func (b *bounded) Write(p []byte) (int, error) {
	if int64(len(b.data)+len(p)) > b.limit {
		return 0, problem.Failed(visit.Broken, "the box sent more than the %d bytes that were asked for", b.limit).Fix("read the file again")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

type writing struct {
	Path       string   `json:"path" jsonschema:"Relative to the workspace, or absolute and inside it"`
	Content    string   `json:"content" jsonschema:"The whole file"`
	Encoding   encoding `json:"encoding,omitempty" jsonschema:"How content is written; utf-8 by default"`
	Executable bool     `json:"executable,omitempty" jsonschema:"Give it the mode 0755"`
}

type written struct {
	Bytes int `json:"bytes"`
	verdict
}

func (s *server) writeFile(ctx context.Context, w writing) (*written, error) {
	data, err := w.Encoding.decode(w.Content)
	if err != nil {
		return nil, err
	}
	var mode fs.FileMode
	if w.Executable {
		mode = 0o755
	}
	if err := s.Run.WriteFile(ctx, w.Path, bytes.NewReader(data), int64(len(data)), mode); err != nil {
		return nil, err
	}
	return &written{Bytes: len(data)}, nil
}

type listing struct {
	Path   string `json:"path,omitempty" jsonschema:"A directory; the workspace by default"`
	Offset int    `json:"offset,omitempty" jsonschema:"How many entries to skip"`
}

type listed struct {
	Entries []entry `json:"entries"`
	Total   int     `json:"total"`
	Next    int     `json:"next_offset,omitzero" jsonschema:"Where to list on. Absent after the last entry"`
	verdict
}

type entry struct {
	Name   string     `json:"name"`
	Kind   visit.Kind `json:"kind" jsonschema:"file, directory, link or special"`
	Size   int64      `json:"size"`
	Mode   string     `json:"mode" jsonschema:"Permissions, in octal"`
	Target string     `json:"target,omitempty" jsonschema:"Where a link points"`
}

func (s *server) listFiles(ctx context.Context, l listing) (*listed, error) {
	if l.Offset < 0 {
		return nil, badArguments("offset must not be negative")
	}
	all, err := s.Run.ListFiles(ctx, cmp.Or(l.Path, "."))
	if err != nil {
		return nil, err
	}
	out := &listed{Entries: []entry{}, Total: len(all)}
	page := all[min(l.Offset, len(all)):]
	if len(page) > maxListed {
		page, out.Next = page[:maxListed], l.Offset+maxListed
	}
	for _, e := range page {
		out.Entries = append(out.Entries, entry{e.Name, e.Kind, e.Size, fmt.Sprintf("%04o", e.Mode.Perm()), e.Target})
	}
	return out, nil
}
