package event_test

import (
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestToolsInputAndParentAreChecked(t *testing.T) {
	type R = event.RunRequested
	some := digest.Of([]byte("x"))
	for want, edit := range map[string]func(*R){
		"":                                func(*R) {},
		"limit is 16M":                    func(r *R) { r.Input.Size++ },
		"only one of size and ref":        func(r *R) { r.Input.Size = 0 },
		"both input and stdin":            func(r *R) { r.Stdin = event.StdinStream },
		"parent is invalid":               func(r *R) { r.Parent.Run = "a.>" },
		"not a tool's name":               func(r *R) { r.Parent.Tool = "\x1b" },
		"names no attempt":                func(r *R) { r.Parent.Attempt = 0 },
		"no tool of the manifest":         func(r *R) { r.Tools[0].Name = "other" },
		"pins boxed twice":                func(r *R) { r.Tools = append(r.Tools, r.Tools[0]) },
		`tools.boxed: the image "a" is`:   func(r *R) { r.Tools = r.Tools[1:] },
		"tools.boxed: the variable":       func(r *R) { r.Tools[0].Env = []string{"BAILEY_TOOL_X=1"} },
		"tools.boxed: its pin holds":      func(r *R) { r.Tools[0].Capsule = r.Tools[1].Capsule },
		"tools.signed: it is a capsule":   func(r *R) { r.Tools = r.Tools[:1] },
		"tools.signed: the run has an im": func(r *R) { r.Tools[1].ImageDigest = some },
		"tools.signed: its pin calls":     func(r *R) { r.Tools[1].Capsule.Args = nil },
		"leave out install_only":          func(r *R) { r.Tools[1].Capsule.InstallOnly = true },
	} {
		r := R{
			Manifest: manifest.Manifest{Tools: map[manifest.ToolName]manifest.Tool{
				"plain":  {Command: []string{"cat"}},
				"boxed":  {Command: []string{"cat"}, Image: "a"},
				"signed": {Command: []string{"bin/x", "1"}, Capsule: "c", Archive: "a"},
			}},
			Program: event.Program{Argv: []string{"true"}},
			Input:   event.Content{Size: event.MaxInput, Ref: some},
			Parent:  &event.Parent{Run: event.NewRunID(), Attempt: 1, Tool: "t"},
			Tools: []event.ToolPin{
				{Name: "boxed", ImageDigest: some},
				{Name: "signed", Capsule: &event.Capsule{Entry: "bin/x", Args: []string{"1"}}},
			},
		}
		edit(&r)
		switch err := r.Validate(); {
		case err == nil && want == "":
		case want == "" || !problem.Is(err, event.BadRequest) || !strings.Contains(err.Error()+problem.From(err).Hint, want):
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
