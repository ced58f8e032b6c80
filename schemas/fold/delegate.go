package fold

import (
	"maps"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Proposal is what a box may choose about a child. All else comes from its own run.
type Proposal struct {
	Manifest manifest.Manifest
	Program  event.Program
	// Tools are those of the parent's that the child is to have too.
	Tools []manifest.ToolName
}

// ChildRequest is the request for a child of the current box, less its files
// and input. The run must have been admitted.
func (r Run) ChildRequest(p Proposal) (event.RunRequested, error) {
	m, err := manifest.Delegate(r.Manifest(), p.Manifest, p.Tools...)
	if err != nil {
		return event.RunRequested{}, err
	}
	if p.Program.Capsule != nil {
		return event.RunRequested{}, problem.Invalid(event.BadRequest, "a child cannot be a capsule").Fix("name the capsule as a tool in the manifest")
	}
	request := event.RunRequested{
		Manifest: m, Program: p.Program, ImageDigest: r.Request.ImageDigest,
		Parent: &event.Parent{Run: r.Key.Run, Attempt: r.Attempt},
	}
	for _, name := range slices.Sorted(maps.Keys(m.Tools)) {
		if pin, found := r.pin(name); found {
			request.Tools = append(request.Tools, pin)
		}
	}
	return request, request.Validate()
}

// ToolRequest is the request for one call of a tool by the current box, less its input.
func (r Run) ToolRequest(name manifest.ToolName) (event.RunRequested, error) {
	m, err := r.Manifest().ForTool(name)
	if err != nil {
		return event.RunRequested{}, err
	}
	tool := r.Manifest().Tools[name]
	pin, _ := r.pin(name)
	request := event.RunRequested{
		Manifest: m, Program: event.Program{Capsule: pin.Capsule, Env: pin.Env}, ImageDigest: pin.ImageDigest,
		Parent: &event.Parent{Run: r.Key.Run, Attempt: r.Attempt, Tool: name},
	}
	if pin.Capsule == nil {
		request.Program.Argv = tool.Command
	}
	if tool.Image == "" && m.Image != "" {
		request.ImageDigest = r.Request.ImageDigest
	}
	return request, request.Validate()
}

func (r Run) pin(name manifest.ToolName) (event.ToolPin, bool) {
	at := slices.IndexFunc(r.Request.Tools, func(pin event.ToolPin) bool { return pin.Name == name })
	if at < 0 {
		return event.ToolPin{}, false
	}
	return r.Request.Tools[at], true
}

// ToolDigest says what a tool is: the hash of its archive, or else of its own
// image, or else of its command's words with a NUL between them.
func (r Run) ToolDigest(name manifest.ToolName) digest.Digest {
	if installed, found := r.Installed(name); found {
		return installed.ContentHash
	}
	tool := r.Manifest().Tools[name]
	pin, _ := r.pin(name)
	switch {
	case !pin.ImageDigest.IsZero():
		return pin.ImageDigest
	case !tool.Image.Pin().IsZero():
		return tool.Image.Pin()
	}
	return digest.Of([]byte(strings.Join(tool.Command, "\x00")))
}

// Installed is the capsule that the checker passed for a tool, or with no name for the run's own program.
func (r Run) Installed(tool manifest.ToolName) (event.Installed, bool) {
	if r.Admission != nil {
		for _, installed := range r.Admission.Capsules {
			if installed.Tool == tool {
				return installed, true
			}
		}
	}
	return event.Installed{}, false
}

// Reservation is what a child takes from this run's budget while it lives: its
// own budget, and the command that asked for it. Nothing is reserved of what
// has no limit, since that could only overflow the count.
func (r Run) Reservation(child manifest.Budget) event.Usage {
	limit, asked := Limit(r.Manifest().Budget), Limit(child)
	of := func(limit, asked uint64) uint64 {
		if limit == manifest.Unlimited {
			return 0
		}
		return asked
	}
	return event.Usage{
		Commands: of(limit.Commands, asked.Commands), APICalls: of(limit.APICalls, asked.APICalls),
		MoneyMillionths: of(limit.MoneyMillionths, asked.MoneyMillionths),
	}.Plus(event.Usage{Commands: 1})
}

// Limit is a budget in the units in which it is used. What it omits is manifest.Unlimited.
func Limit(b manifest.Budget) event.Usage {
	or := func(limit *uint64) uint64 {
		if limit == nil {
			return manifest.Unlimited
		}
		return *limit
	}
	dollars, _ := b.Money()
	return event.Usage{Commands: or(b.MaxCommands), APICalls: or(b.MaxAPICalls), MoneyMillionths: uint64(dollars)}
}
