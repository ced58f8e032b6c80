package capsule

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// maxLinks is how many symbolic links one path may pass, as in Linux.
const maxLinks = 40

// Program says what runs when c does, given the tree that its archive holds:
// a command whose first word is a path in that tree, or a Lex program made of
// that tree's files alone. It sets no Env. The result is empty for a capsule
// that is only installed, names no entry point and lacks the default one.
func Program(ctx context.Context, src tree.Source, files digest.Digest, c event.Capsule) (event.Program, error) {
	finder, err := tree.NewFinder(ctx, src, files)
	if err != nil {
		return event.Program{}, err
	}
	in, entry := &contents{ctx: ctx, src: src, finder: finder}, c.EntryPoint()
	_, file, err := in.resolve(entry)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case in.failure != nil:
		return event.Program{}, in.failure
	case missing && c.Entry == "" && c.InstallOnly:
		return event.Program{}, nil
	case missing:
		return event.Program{}, problem.Refused(ReasonBadEntry, "the capsule has no file %.200q", entry).
			Fix("name the entry point, a path from the top of the archive: with --entrypoint, or first in a tool's command")
	case err != nil:
		return event.Program{}, problem.Refused(ReasonBadEntry, "the entry point %.200q cannot be run: %v", entry, err).Fix("name a file of the archive")
	case c.IsLex():
		return in.lex(entry, c.Args)
	case event.IsPure(entry) && len(c.Args) > 0:
		return event.Program{}, problem.Refused(ReasonBadEntry, "the pure tool %.200q takes no arguments", entry).Fix("pass them in its input")
	case file.Mode&0o111 == 0 && !event.IsPure(entry):
		return event.Program{}, problem.Refused(ReasonBadEntry, "the entry point %.200q is not executable", entry).
			Fix("its publisher must `chmod +x` it, and pack and sign again")
	}
	return event.Program{Argv: append([]string{entry}, c.Args...)}, nil
}

// contents is a capsule's tree, as a load.Tree.
type contents struct {
	ctx    context.Context
	src    tree.Source
	finder *tree.Finder
	// failure is the store's, which the loader would blame on the program.
	failure error
}

// lex reads words as [FN [JSON-ARG...]] [-- WORD...].
func (in *contents) lex(main string, words []string) (event.Program, error) {
	bundle, err := load.FromTree(in, main)
	if in.failure != nil {
		err = in.failure
	}
	if err != nil {
		return event.Program{}, err
	}
	// It reaches the box as a request's program does, and so has that limit.
	call := lexicon.Invocation{Main: bundle.Main, Packed: bundle.Pack()}
	if len(call.Packed) > event.MaxRequestSize {
		return event.Program{}, problem.Refused(ReasonBadEntry, "the Lex program is %d bytes when compressed, and the limit is %d KiB", len(call.Packed), event.MaxRequestSize>>10).
			Fix("its publisher must shorten long literals, and drop the imports that it does not use")
	}
	if dash := slices.Index(words, "--"); dash >= 0 {
		words, call.Argv = words[:dash], words[dash+1:]
	}
	for i, word := range words {
		if i == 0 {
			call.Function = word
		} else {
			call.Args = append(call.Args, json.RawMessage(word))
		}
	}
	program := event.Program{Lex: &call}
	return program, program.Validate()
}

// resolve follows links to a file, and returns the path of it that has none.
func (in *contents) resolve(name string) (at string, found tree.Entry, _ error) {
	for links, rest := 0, name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(at, part)
		if path.IsAbs(name) || climbs(next) {
			return "", tree.Entry{}, errors.New("it leads out of the capsule")
		}
		var err error
		if next == "" || next == "." {
			found = tree.Entry{Kind: tree.Dir}
		} else if found, err = in.finder.Find(in.ctx, next); err != nil {
			in.failure = err
			return "", tree.Entry{}, err
		}
		switch found.Kind {
		case tree.Absent:
			return "", tree.Entry{}, fs.ErrNotExist
		case tree.Link:
			if links++; links > maxLinks {
				return "", tree.Entry{}, errors.New("it leads through too many links")
			}
			name, rest = found.Target, found.Target+"/"+rest
		default:
			at = next
		}
	}
	if found.Kind != tree.File {
		return "", tree.Entry{}, errors.New("it is a directory")
	}
	return at, found, nil
}

// climbs takes a clean, relative path.
func climbs(name string) bool { return name == ".." || strings.HasPrefix(name, "../") }

func (in *contents) Find(name string) (string, int64, error) {
	at, file, err := in.resolve(name)
	return at, file.Size, err
}

func (in *contents) Read(name string) (string, error) {
	_, file, err := in.resolve(name)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(tree.NewReader(in.ctx, in.src, file.Content))
	if err != nil {
		in.failure = err
	}
	return string(text), err
}
