// Package lexaudit checks the audit logs of lex-os.
//
// A log is a JSON array of entries, or the same entries one after another.
// Each is {seq, prev_hash, event, hash}, with seq from 0, a first prev_hash of
// 64 zeros, and
//
//	hash = SHA-256("lex.os.audit.v1" seq prev_hash event)
//
// where seq is 8 big-endian bytes, prev_hash is its hex digits, and event is
// compact JSON with its members in lex-os's order. No key goes into that, so a
// log that passes is only consistent with itself.
package lexaudit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// MaxEntrySize bounds one entry as it is saved, and so the memory that a log takes.
const MaxEntrySize = 4 << 20

// Summary describes a log whose every entry matches its hash and links to the one before.
type Summary struct {
	Entries uint64
	Head    digest.Digest
	// Last is the kind of the last event.
	Last Kind
}

var opening = lazy.Regexp(`^\s*(\[|\{\s*"(seq|prev_hash|event|hash)"\s*:)`)

// Recognise reports whether a log begins as lex-os's do, and consumes none of it.
func Recognise(log *bufio.Reader) bool {
	start, _ := log.Peek(1024) // A short or unreadable log is for its verifier to report.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), start)
	return opening().Match(text)
}

// Verify reads a log in UTF-8, or in UTF-16 with a byte order mark. Layout, the
// order of members and the spelling of escapes do not matter. Unlike lex-os, it
// refuses an empty log, and any member that the hash does not cover.
func Verify(log io.Reader) (Summary, error) {
	text := bufio.NewReader(transform.NewReader(log, unicode.BOMOverride(transform.Nop)))
	r := reader{array: Recognise(text) && opensArray(text), source: &rationed{from: text}}
	r.decoder = json.NewDecoder(r.source)
	err := r.read()
	switch {
	case r.source.failed != nil:
		return Summary{}, fmt.Errorf("reading the log: %w", r.source.failed)
	case err != nil:
		return Summary{}, problem.Refused(chain.Broken, "the lex-os log is broken at entry %d: %v", r.Entries, err).
			Fix("do not trust this copy; compare it with the file that lex-os wrote")
	case r.Entries == 0:
		return Summary{}, problem.Refused(chain.Incomplete, "the lex-os log has no entries, so it shows nothing").
			Fix("check that this is the file that `lex-os run --audit-out` wrote")
	}
	return r.Summary, nil
}

func opensArray(text *bufio.Reader) bool {
	start, _ := text.Peek(1024) // As in Recognise.
	found := opening().FindSubmatch(start)
	return found != nil && string(found[1]) == "["
}

type reader struct {
	Summary
	array   bool
	source  *rationed
	decoder *json.Decoder
}

var errCut = errors.New("the file ends too soon, so it was cut short")

func (r *reader) read() error {
	r.source.left = MaxEntrySize
	if r.array {
		if _, err := r.decoder.Token(); err != nil {
			return err
		}
	}
	for r.decoder.More() {
		var raw json.RawMessage
		if err := r.decoder.Decode(&raw); err != nil {
			return cutOr(err)
		}
		if err := r.extend(raw); err != nil {
			return err
		}
		r.source.left = MaxEntrySize
	}
	if r.array {
		if _, err := r.decoder.Token(); err != nil {
			return cutOr(err)
		}
	}
	if _, err := r.decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the end of the log")
	}
	return nil
}

func cutOr(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}

func (r *reader) extend(raw []byte) error {
	e, err := parseEntry(raw)
	switch {
	case err != nil:
		return err
	case e.seq != r.Entries:
		return fmt.Errorf("entry %d stands there, so entries were dropped or reordered", e.seq)
	case e.prev != r.Head:
		return errors.New("it does not link to the one before it")
	case e.hash != e.rehash():
		return errors.New("it does not match its hash, so it was edited")
	}
	r.Summary = Summary{Entries: r.Entries + 1, Head: e.hash, Last: e.kind}
	return nil
}

// rationed fails once it has given what is left, so that a decoder's buffer stays bounded.
type rationed struct {
	from io.Reader
	left int
	// failed is the source's own error, which says nothing about the log.
	failed error
}

func (r *rationed) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, fmt.Errorf("it is over the limit of %d MiB", MaxEntrySize>>20)
	}
	n, err := r.from.Read(p[:min(len(p), r.left, 64<<10)])
	if r.left -= n; err != nil && !errors.Is(err, io.EOF) {
		r.failed = err
	}
	return n, err
}
