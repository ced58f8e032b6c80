package manifest

import (
	"cmp"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ReasonNoSuchTool marks a name that is none of a manifest's tools.
const ReasonNoSuchTool problem.Reason = "no_such_tool"

// Delegate returns the manifest of a child that a box proposes, with all that
// it omits filled in and with the parent's tools that are passed on. parent is
// the result of Inherit. The error is Narrow's. Delegating a result again changes nothing.
func Delegate(parent, proposed Manifest, _ ...ToolName) (Manifest, error) {
	parent.Floor = max(parent.Floor, parent.Rung.Floor())
	proposed.Budget = proposed.Budget.orNone()
	proposed.Image = cmp.Or(proposed.Image, parent.Image)
	return Inherit(proposed, parent), Narrow(parent, proposed)
}

// ForTool returns the manifest of one call of a tool, with all that it omits
// filled in. m is the result of Inherit.
func (m Manifest) ForTool(name ToolName) (Manifest, error) {
	tool, found := m.Tools[name]
	if !found {
		return Manifest{}, problem.Refused(ReasonNoSuchTool, "the manifest has no tool named %.40q", name)
	}
	m.Floor = max(m.Floor, m.Rung.Floor())
	return Inherit(Manifest{
		Grant: tool.Grant, Egress: tool.Egress, Floor: tool.Floor, Rung: tool.Rung, Budget: tool.Budget.orNone(), Resources: tool.Resources,
		Image: cmp.Or(tool.Image, m.Image), Recovery: Recovery{MaxReprovisions: new(uint64)}, Signers: m.Signers,
	}, m), nil
}

// orNone makes each counted budget that is omitted zero.
func (b Budget) orNone() Budget {
	b.MaxCommands, b.MaxMoneyCents, b.MaxAPICalls = fill(b.MaxCommands, nil, 0), fill(b.MaxMoneyCents, nil, 0), fill(b.MaxAPICalls, nil, 0)
	return b
}
