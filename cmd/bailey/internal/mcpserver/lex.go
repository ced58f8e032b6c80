package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/bailey-runtime/bailey/internal/lex/gate"
	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

type program struct {
	Path     string `json:"path,omitempty" jsonschema:"The main file, in the workspace"`
	Source   string `json:"source,omitempty" jsonschema:"The main file's text, to check in place of what is at path, or as main.lex"`
	Function string `json:"function,omitempty" jsonschema:"The entry function; main by default"`
}

type checked struct {
	OK       bool      `json:"ok"`
	Needs    string    `json:"needs,omitempty" jsonschema:"The least grant that it passes under"`
	Effects  []string  `json:"effects,omitempty"`
	Hosts    []string  `json:"net_hosts,omitempty"`
	Findings []finding `json:"findings,omitempty"`
	Omitted  int       `json:"findings_omitted,omitzero"`
	verdict
}

type finding struct {
	Rule    lexicon.Rule `json:"rule"`
	Message string       `json:"message"`
	Hint    string       `json:"hint,omitempty"`
	lexicon.Place
	Source string `json:"source"`
}

func (s *server) checkLex(ctx context.Context, p program) (*checked, error) {
	if p.Path == "" && p.Source == "" {
		return nil, badArguments("a call needs path or source")
	}
	select {
	case s.checking <- struct{}{}:
		defer func() { <-s.checking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	bundle, err := p.bundle(func(path string, size int64) ([]byte, error) { return s.read(ctx, path, 0, size) })
	if failed, ok := errors.AsType[*lexicon.Error](err); ok {
		return describeCheck(lexicon.Report{Findings: failed.Findings}), err
	} else if err != nil {
		return nil, err
	}
	report, why := gate.Check(gate.Request{Bundle: bundle, Manifest: s.manifest, Function: p.Function})
	out := describeCheck(report)
	if why == nil || why.Reason == lexicon.ReasonRefused {
		out.Needs = report.Needs.String()
	}
	switch out.OK = why == nil; {
	case out.OK:
		return out, nil
	case report.Change() != nil:
		return out, why.Fix(askTheUser)
	}
	return out, why
}

func describeCheck(report lexicon.Report) *checked {
	shown := lexicon.Fit(report.Findings, 2*kept)
	out := &checked{Effects: report.Effects, Hosts: report.Hosts, Omitted: report.Omitted + len(report.Findings) - len(shown)}
	for _, f := range shown {
		out.Findings = append(out.Findings, finding{f.Rule, f.Message, forModel(f.Hint), f.Place, f.Source})
	}
	return out
}

func (p program) bundle(read func(path string, size int64) ([]byte, error)) (lexicon.Bundle, error) {
	main, err := visit.Local(cmp.Or(p.Path, "main.lex"))
	if err != nil {
		return lexicon.Bundle{}, err
	}
	files := &boxTree{read: read, texts: map[string]string{}, room: 2 * lexicon.MaxBytes}
	if p.Source != "" {
		files.texts[main] = p.Source
	}
	// The loader would give any refusal of the main file the same reason.
	if _, _, err := files.Find(main); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return lexicon.Bundle{}, err
	}
	return load.FromTree(files, main)
}

// boxTree is the box's workspace as a load.Tree, so that no import reaches the host. It reads each file once.
type boxTree struct {
	read  func(path string, size int64) ([]byte, error)
	texts map[string]string
	// room is how many more bytes it may hold.
	room int64
}

func (t *boxTree) Find(path string) (name string, size int64, err error) {
	if name, err = visit.Local(path); err != nil {
		return "", 0, err
	}
	if _, known := t.texts[name]; !known {
		data, err := t.read(name, min(lexicon.MaxBytes, t.room)+1)
		switch {
		case problem.Is(err, visit.NoSuchFile) || problem.Is(err, visit.NotDirectory):
			return "", 0, fs.ErrNotExist
		case err != nil:
			return "", 0, err
		case int64(len(data)) > t.room:
			return "", 0, problem.Invalid(load.ReasonUnreadable, "the program is over the limit of %d MiB", lexicon.MaxBytes>>20).Fix("split the program")
		}
		t.texts[name], t.room = string(data), t.room-int64(len(data))
	}
	return name, int64(len(t.texts[name])), nil
}

func (t *boxTree) Read(name string) (string, error) { return t.texts[name], nil }
