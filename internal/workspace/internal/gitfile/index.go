package gitfile

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
)

// Staging is the content of an index: for each path, one entry, or one for
// each side of an unresolved merge.
type Staging struct {
	HashSize int
	Paths    map[string][]Staged
}

// Staged is one entry of an index.
type Staged struct {
	stat     [statSize]byte // a cache, but for the mode in it
	id       string
	flags    uint16 // without the length of the name
	extended uint16
}

const (
	statSize     = 40
	modeOffset   = 24
	nameMask     = 0x0fff
	extendedFlag = 0x4000
	// maxNames bounds what the prefix compression of version 4 can expand to.
	maxNames = 512 << 20
)

var order = binary.BigEndian

// Meaning is equal for two indexes that stage the same at a path, however
// often `git status` has refreshed either.
type Meaning string

// At returns the meaning of a path, which is empty if nothing is staged there.
func (s Staging) At(path string) Meaning {
	var b []byte
	for _, e := range s.Paths[path] {
		b = append(append(b, e.stat[modeOffset:modeOffset+4]...), e.id...)
		b = order.AppendUint16(order.AppendUint16(b, e.flags), e.extended)
	}
	return Meaning(b)
}

// ParseIndex reads an index of version 2, 3 or 4. It fails on one that is
// malformed, split or sparse, or that names a path outside the working tree.
func ParseIndex(data []byte) (Staging, bool) {
	// The file does not say which hash it uses, and its checksum is optional.
	if s, ok := parseIndex(data, sha1.Size); ok {
		return s, true
	}
	return parseIndex(data, sha256.Size)
}

func parseIndex(data []byte, hashSize int) (Staging, bool) {
	const headerSize = 12
	if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return Staging{}, false
	}
	r := indexReader{rest: data[headerSize : len(data)-hashSize], version: order.Uint32(data[4:]), hashSize: hashSize}
	if r.version < 2 || r.version > 4 {
		return Staging{}, false
	}
	s, names := Staging{HashSize: hashSize, Paths: map[string][]Staged{}}, 0
	for range order.Uint32(data[8:]) {
		e, ok := r.entry()
		if names += len(r.name); !ok || names > maxNames || !validPath(r.name) {
			return Staging{}, false
		}
		s.Paths[r.name] = append(s.Paths[r.name], e)
	}
	for len(r.rest) > 0 {
		// An extension whose name starts with a capital is only a cache.
		head, ok := r.take(8)
		if !ok || head[0] < 'A' || head[0] > 'Z' {
			return Staging{}, false
		}
		if _, ok := r.take(int(order.Uint32(head[4:]))); !ok {
			return Staging{}, false
		}
	}
	return s, true
}

func validPath(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || IsDotGit(name) {
			return false
		}
	}
	return true
}

type indexReader struct {
	rest     []byte
	version  uint32
	hashSize int
	name     string // of the latest entry
}

func (r *indexReader) take(n int) ([]byte, bool) {
	if n < 0 || n > len(r.rest) {
		return nil, false
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken, true
}

func (r *indexReader) entry() (Staged, bool) {
	start := len(r.rest)
	fixed, ok := r.take(statSize + r.hashSize + 2)
	if !ok {
		return Staged{}, false
	}
	flags := order.Uint16(fixed[len(fixed)-2:])
	e := Staged{stat: [statSize]byte(fixed), id: string(fixed[statSize : len(fixed)-2]), flags: flags &^ nameMask}
	if flags&extendedFlag != 0 {
		more, ok := r.take(2)
		if !ok {
			return Staged{}, false
		}
		e.extended = order.Uint16(more)
	}
	prefix := ""
	if r.version == 4 {
		if prefix, ok = r.sharedPrefix(); !ok {
			return Staged{}, false
		}
	}
	suffix, ok := r.take(bytes.IndexByte(r.rest, 0))
	if r.name = prefix + string(suffix); !ok || min(len(r.name), nameMask) != int(flags&nameMask) {
		return Staged{}, false
	}
	padding := 1
	if r.version < 4 {
		padding = 8 - (start-len(r.rest))%8
	}
	_, ok = r.take(padding)
	return e, ok
}

// sharedPrefix reads how many bytes to drop from the end of the last name.
func (r *indexReader) sharedPrefix() (string, bool) {
	for drop := 0; ; drop = (drop + 1) << 7 {
		b, ok := r.take(1)
		if !ok {
			return "", false
		}
		if drop |= int(b[0] & 0x7f); drop > len(r.name) {
			return "", false
		}
		if b[0] < 0x80 {
			return r.name[:len(r.name)-drop], true
		}
	}
}

// Encode writes an index with no extensions. A forged cache of trees would
// make the next commit hold something other than what is staged.
func (s Staging) Encode() []byte {
	var body []byte
	version, count := uint32(2), uint32(0)
	for _, path := range slices.Sorted(maps.Keys(s.Paths)) {
		for _, e := range s.Paths[path] {
			start := len(body)
			body = append(append(body, e.stat[:]...), e.id...)
			body = order.AppendUint16(body, e.flags|uint16(min(len(path), nameMask)))
			if e.flags&extendedFlag != 0 {
				version, body = 3, order.AppendUint16(body, e.extended)
			}
			body = append(body, path...)
			body = append(body, make([]byte, 8-(len(body)-start)%8)...)
			count++
		}
	}
	data := append(order.AppendUint32(order.AppendUint32([]byte("DIRC"), version), count), body...)
	hash := sha1.New()
	if s.HashSize == sha256.Size {
		hash = sha256.New()
	}
	hash.Write(data)
	return hash.Sum(data)
}

// Uncached returns the entries without their record of the file on disk, so
// that Git reads the file before it calls it unchanged.
func Uncached(entries []Staged) []Staged {
	fresh := slices.Clone(entries)
	for i := range fresh {
		clear(fresh[i].stat[:modeOffset])
		clear(fresh[i].stat[modeOffset+4:])
	}
	return fresh
}
