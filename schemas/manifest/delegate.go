package manifest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/route"
)

// Delegate returns the manifest of a child that a box proposes, with all that
// it omits filled in and with the parent's tools that are passed on. parent is
// the result of Inherit. The error is a *problem.Problem that names the field.
// Delegating a result again, with the names of its tools, changes nothing.
//
// It is Narrow, and then more: Narrow judges what a person wrote, who may pick
// an image or a price where the ceiling is silent. A box picks nothing of the kind.
func Delegate(parent, proposed Manifest, tools ...ToolName) (Manifest, error) {
	child, err := parent.passOn(proposed, tools)
	if err != nil {
		return Manifest{}, err
	}
	child = parent.beget(child)
	if child.Recovery.CheckpointEverySecs == nil {
		child.Recovery.CheckpointEverySecs = parent.Recovery.CheckpointEverySecs
	}
	if len(child.ExpectedDenials) == 0 {
		child.ExpectedDenials = slices.Clone(parent.ExpectedDenials)
	}
	parent = parent.asParent()
	if err := Narrow(parent, child); err != nil {
		return Manifest{}, err
	}
	child = Inherit(child, parent)
	if err := firstExcess(parent, child, sameImage, sameMounts, sameWaiver, sameAccounts, sameExpectations, noBusierCheckpoints); err != nil {
		return Manifest{}, err
	}
	return child, child.CheckRunnable()
}

// asParent raises m's floor to that of the rung that it names.
func (m Manifest) asParent() Manifest {
	m.Floor = max(m.Floor, m.Rung.Floor())
	return m
}

// beget fills in what a child or a tool takes from m and Inherit does not give.
func (m Manifest) beget(child Manifest) Manifest {
	b := &child.Budget
	b.MaxCommands, b.MaxMoneyCents, b.MaxAPICalls = fill(b.MaxCommands, nil, 0), fill(b.MaxMoneyCents, nil, 0), fill(b.MaxAPICalls, nil, 0)
	child.Image = cmp.Or(child.Image, m.Image)
	if child.Rung == "" && child.Floor == 0 && m.waivesFloor() {
		child.Rung = m.Rung
	}
	// Without its mapping, a name would lead somewhere that m cannot go.
	reach, own := child.EgressPolicy(), child.Hosts
	child.Hosts = extended(own, m.Hosts, func(h HostMapping) bool { return reach.KnowsName(h.Name) && !slices.Contains(own, h) })
	return child
}

// passOn gives child the named tools of m, and refuses any other that it states.
func (m Manifest) passOn(child Manifest, names []ToolName) (Manifest, error) {
	for _, name := range child.ToolNames() {
		if !slices.Contains(names, name) || !m.hasTool(name, child.Tools[name]) {
			return Manifest{}, widens(field(fmt.Sprintf("%.80s", string(name.field()))), "a tool of its own", "only its tools as they are, passed on by name").
				Fix("leave tools out of the manifest, and pass each on with --tool NAME")
		}
	}
	child.Tools = nil
	for _, name := range names {
		tool, err := m.Tool(name)
		if err != nil {
			return Manifest{}, err
		}
		if child.Tools == nil {
			child.Tools = map[ToolName]Tool{}
		}
		child.Tools[name] = tool
		if own := child.Signers; tool.Capsule != "" {
			child.Signers = extended(own, m.Signers, func(s Signer) bool { return !slices.Contains(own, s) })
		}
	}
	return child, nil
}

// sameImage keeps a box from making the host pull a name or open a directory.
func sameImage(parent, child Manifest) error {
	if child.Image == parent.Image {
		return nil
	}
	return widens("image", fmt.Sprintf("%.200q", child.Image), "a child only its own root").Fix("leave image out")
}

// sameMounts refuses a path below a mount: it may be a link, which leads
// nowhere in the parent's box and which the host would follow.
func sameMounts(parent, child Manifest) error {
	for _, mount := range child.Mounts {
		if !slices.Contains(parent.Mounts, mount) {
			return widens("mounts", fmt.Sprintf("%.200q", mount), "a child only its mounts whole").Fix("write each mount as the parent does")
		}
	}
	return nil
}

// sameWaiver keeps a box in an emulated machine from starting a plain process on the host.
func sameWaiver(parent, child Manifest) error {
	allowed := fmt.Sprintf("only %s and rungs that are a security boundary", parent.Rung)
	switch {
	case parent.AllowNoBoundary:
		return nil
	case child.waivesFloor() && child.Rung != parent.Rung:
		return widens("rung", string(child.Rung), allowed).Fix("leave the rung out, or have allow_no_boundary set in the parent")
	case child.AllowNoBoundary:
		return widens("allow_no_boundary", "true", allowed).Fix("remove allow_no_boundary, or have it set in the parent")
	}
	return nil
}

// sameAccounts holds prices as a money cap would, since what a child spends goes on its parent's record.
func sameAccounts(parent, child Manifest) error {
	if _, capped := parent.Budget.Money(); capped {
		return nil
	}
	parent.Budget.MaxMoneyCents = new(uint64)
	return firstExcess(parent, child, narrowRules, narrowPrices)
}

// sameExpectations keeps a box from marking its own denials as harmless.
func sameExpectations(parent, child Manifest) error {
	for _, scope := range child.ExpectedDenials {
		rule := route.Rule{Scope: scope}
		if !slices.ContainsFunc(parent.ExpectedDenials, func(s route.Scope) bool { return hashedRule(route.Rule{Scope: s}) == hashedRule(rule) }) {
			return widens("expected_denials", fmt.Sprintf("%q", rule), "only its own").Fix("leave expected_denials out")
		}
	}
	return nil
}

// noBusierCheckpoints keeps a box from putting the host's disk to work on a timer.
func noBusierCheckpoints(parent, child Manifest) error {
	const f = "recovery.checkpoint_every_secs"
	least := min(cmp.Or(valueOr(parent.Recovery.CheckpointEverySecs, 0), Unlimited), defaultCheckpointEverySecs)
	if every := *child.Recovery.CheckpointEverySecs; every != 0 && every < least {
		return widens(f, fmt.Sprint(every), fmt.Sprintf("nothing below %d", least)).Fix("raise %s to %d, or leave it out", f, least)
	}
	return nil
}
