// Package lexicon is what crosses the bus for a Lex program: its sources, and
// what the checker found in them.
//
// A packed bundle is "lex1:" and then standard base64 of a DEFLATE stream. That
// holds strings, each after its length as a varint: the main file's name, then
// any number of "file", NAME, TEXT and of "link", FILE, IMPORT, TARGET.
package lexicon

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/base64"
	"encoding/binary"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The limits on a bundle.
const (
	MaxFiles = 1000
	// MaxBytes bounds the text of all files together.
	MaxBytes = 8 << 20
	// MaxImports bounds the imports of files, in all files together.
	MaxImports  = 10_000
	MaxNameSize = 1024

	// maxUnpacked leaves room for the names.
	maxUnpacked = MaxBytes + (MaxFiles+3*MaxImports+1)*16 + maxNames
	maxNames    = 2 << 20
	format      = "lex1:"
)

// ReasonBadBundle marks a bundle that is malformed or too large.
const ReasonBadBundle problem.Reason = "bad_lex_bundle"

// Bundle is the whole source of a program.
type Bundle struct {
	Main string
	// Files holds texts by name. A name is a clean slash path, which may be
	// absolute or begin with "..". It is only ever a key: never open or write it.
	Files map[string]string
	// Links says which file an import means, where its text does not.
	Links map[Import]string
}

// Import is one import's path, as it is written in one file.
type Import struct{ File, Path string }

func badBundle(format string, args ...any) *problem.Problem {
	return problem.Invalid(ReasonBadBundle, format, args...).Fix("submit the program with `bailey run PROGRAM.lex`")
}

// Validate holds b to the limits. Its errors are of type *problem.Problem.
func (b Bundle) Validate() error {
	if len(b.Files) > MaxFiles || len(b.Links) > MaxImports {
		return badBundle("the program has %d files and %d links, and the limits are %d and %d", len(b.Files), len(b.Links), MaxFiles, MaxImports).
			Fix("split the program")
	}
	if !b.has(b.Main) {
		return badBundle("the program's main file, %.80q, is not among its files", b.Main)
	}
	texts, names := 0, len(b.Main)
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		if len(name) > MaxNameSize || name != path.Clean(name) || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
			return badBundle("%.80q cannot name a file of a program", name).Fix("use a clean path in UTF-8, of at most %d bytes", MaxNameSize)
		}
		texts, names = texts+len(b.Files[name]), names+len(name)
	}
	for _, link := range b.links() {
		if !b.has(link.File) || !b.has(b.Links[link]) {
			return badBundle("the link for %.80q in %.80q leads outside the program", link.Path, link.File)
		}
		names += len(link.File) + len(link.Path) + len(b.Links[link])
	}
	if texts > MaxBytes || names > maxNames {
		return tooLarge()
	}
	return nil
}

func tooLarge() error {
	return badBundle("the program is over the limit of %d MiB of source, or %d MiB of file names", MaxBytes>>20, maxNames>>20).Fix("split the program")
}

func (b Bundle) has(name string) bool {
	_, found := b.Files[name]
	return found
}

func (b Bundle) links() []Import {
	return slices.SortedFunc(maps.Keys(b.Links), func(x, y Import) int {
		return cmp.Or(strings.Compare(x.File, y.File), strings.Compare(x.Path, y.Path))
	})
}

// Pack keeps every byte, also of a file that is not UTF-8. Unpack takes back whatever Validate accepts.
func (b Bundle) Pack() string {
	var plain []byte
	put := func(texts ...string) {
		for _, text := range texts {
			plain = append(binary.AppendUvarint(plain, uint64(len(text))), text...)
		}
	}
	put(b.Main)
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		put("file", name, b.Files[name])
	}
	for _, link := range b.links() {
		put("link", link.File, link.Path, b.Links[link])
	}
	// The level is valid and the buffer takes every write, so none of this can fail.
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	_, _ = w.Write(plain)
	_ = w.Close()
	return format + base64.StdEncoding.EncodeToString(packed.Bytes())
}

// Unpack returns a valid bundle, or a *problem.Problem.
func Unpack(packed string) (Bundle, error) {
	encoded, known := strings.CutPrefix(packed, format)
	if !known {
		return Bundle{}, badBundle("the program is packed as %.8q, and this version reads %q", packed, format).Fix("use the same version of Bailey on both sides")
	}
	if len(encoded) > 2*maxUnpacked {
		return Bundle{}, tooLarge()
	}
	compressed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return Bundle{}, badBundle("the packed program is damaged: %v", err)
	}
	plain, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(compressed)), maxUnpacked+1))
	switch {
	case err != nil:
		return Bundle{}, badBundle("the packed program is damaged: %v", err)
	case len(plain) > maxUnpacked:
		return Bundle{}, tooLarge()
	}
	b, whole := decode(plain)
	if !whole {
		return Bundle{}, badBundle("the packed program is damaged: an entry is cut short, unknown or repeated")
	}
	if err := b.Validate(); err != nil {
		return Bundle{}, err
	}
	return b, nil
}

// decode stops early once the bundle has more entries than Validate accepts.
func decode(plain []byte) (b Bundle, whole bool) {
	whole = true
	next := func() string {
		size, used := binary.Uvarint(plain)
		if used <= 0 || size > uint64(len(plain)-used) {
			whole = false
			return ""
		}
		text := string(plain[used:][:size])
		plain = plain[used:][size:]
		return text
	}
	b = Bundle{Main: next(), Files: map[string]string{}}
	for entries := 1; whole && len(plain) > 0 && len(b.Files) <= MaxFiles && len(b.Links) <= MaxImports; entries++ {
		switch next() {
		case "file":
			name := next()
			b.Files[name] = next()
		case "link":
			if b.Links == nil {
				b.Links = map[Import]string{}
			}
			link := Import{File: next(), Path: next()}
			b.Links[link] = next()
		}
		whole = whole && len(b.Files)+len(b.Links) == entries
	}
	return b, whole
}
