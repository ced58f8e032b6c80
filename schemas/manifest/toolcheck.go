package manifest

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func (m Manifest) checkSigners() *fault {
	return checkEach("signers", m.Signers, MaxSigners, func(f field, s Signer) *fault { return checkName(f, s, ParseSigner) })
}

func (m Manifest) checkTools() *fault {
	if broken := checkCount("tools", len(m.Tools), MaxTools); broken != nil || len(m.Tools) == 0 {
		return broken
	}
	variables := map[string]ToolName{}
	for _, name := range m.ToolNames() {
		if broken := checkCanonical("tools", name, string(name), ParseToolName); broken != nil {
			return broken
		}
		if other, taken := variables[name.Variable()]; taken {
			return blame(name.field(), "rename one of the two", "and %s would both have their handle in %s", other.field(), name.Variable())
		}
		variables[name.Variable()] = name
		if broken := m.Tools[name].check(); broken != nil {
			return &fault{name.field().dot(string(broken.field)), name.blamed(broken.problem)}
		}
	}
	// No ceiling leaves a manifest more than the defaults do.
	return Inherit(m, Manifest{}).checkToolsFit()
}

// check names fields as from inside the tool.
func (t Tool) check() *fault {
	m := t.stated()
	if broken := cmp.Or(
		checkText("description", t.Description, MaxToolDescriptionSize), t.checkProgram(),
		m.checkGrant(), m.checkLadder(), m.Resources.check(), m.checkEgress(), m.Image.check(),
	); broken != nil {
		return broken
	}
	switch wayOut := t.Grant.Network == grant.NetworkFull || len(t.Egress) > 0; {
	case t.Image == AnyImage:
		return blame("image", "name an image, or leave it out for the caller's", `is "*", which names none to run`)
	case wayOut && valueOr(t.Budget.MaxAPICalls, 0) == 0:
		return blame("budget.max_api_calls", "set it to the most connections that one call may make; it comes out of the caller's budget",
			"is 0 or omitted, so the tool could not use the network that it is given")
	}
	return nil
}

func (t Tool) checkProgram() *fault {
	const forms = "give the tool a command, or a capsule and its archive"
	switch {
	case t.Capsule != "" && t.Archive == "":
		return blame("capsule", "add archive, the path of the file that the contract was signed for", "has no archive beside it")
	case t.Capsule == "" && t.Archive != "":
		return blame("archive", "add capsule, the path of the signed contract", "has no capsule beside it")
	case t.Capsule == "" && len(t.Command) == 0:
		return blame("command", forms, "is missing")
	case len(t.Command) > 0 && t.Command[0] == "":
		return blame("command", forms, "starts with an empty word")
	}
	return cmp.Or(
		checkPath("capsule", t.Capsule), checkPath("archive", t.Archive),
		checkEach("command", t.Command, MaxToolArgs, func(f field, word string) *fault { return checkText(f, word, MaxToolArgSize) }),
	)
}

func checkPath(f field, path string) *fault {
	if strings.ContainsFunc(path, unicode.IsControl) {
		return blame(f, "rename it", "holds a control character: %.200q", path)
	}
	return checkText(f, path, MaxMountSize)
}

// checkToolsFit holds each tool to its caller m, which is the result of Inherit.
// The image, and a rung that is no boundary, are left to narrowTools: to allow
// those for a tool, m would have to allow them for any child that its box proposes.
func (m Manifest) checkToolsFit() *fault {
	caller := m.asParent()
	caller.AllowNoBoundary = true
	for _, name := range m.ToolNames() {
		err := firstExcess(caller, m.call(m.Tools[name]), narrowGrant, narrowEgress, narrowBudget, narrowLadder, narrowResources)
		if err != nil {
			why, caller := name.blamed(problem.From(err)), strings.NewReplacer("the parent", "its caller")
			why.Message, why.Hint = caller.Replace(why.Message), caller.Replace(why.Hint)
			return &fault{name.field(), why}
		}
	}
	return nil
}

// narrowTools holds to parent what child's own manifest does not bound.
func narrowTools(parent, child Manifest) error {
	if broken := child.checkToolsFit(); broken != nil {
		return broken.problem
	}
	for _, name := range child.ToolNames() {
		if parent.hasTool(name, child.Tools[name]) {
			continue
		}
		if err := firstExcess(parent, child.call(child.Tools[name]), narrowLadder, narrowImage); err != nil {
			return name.blamed(problem.From(err))
		}
	}
	return subset("signers", child.Signers, parent.Signers, EverySigner)
}

func (m Manifest) hasTool(name ToolName, tool Tool) bool {
	own, found := m.Tools[name]
	return found && own.hashed() == tool.hashed()
}

func (n ToolName) field() field { return field("tools").dot(string(n)) }

// blamed takes a problem whose message starts with one of the tool's fields.
func (n ToolName) blamed(p *problem.Problem) *problem.Problem {
	named := *p
	named.Message = fmt.Sprintf("%s.%s", n.field(), p.Message)
	return &named
}
