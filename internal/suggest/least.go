package suggest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// detail is how closely the network follows the record. Each is tried only if the one before does not fit or does not cover.
type detail uint8

const (
	// byRequest has exact hosts, and rules for the requests that were seen.
	byRequest detail = iota
	// byRequestAndSource also keeps the hosts that a Lex program names and never reached.
	byRequestAndSource
	// byHost has exact hosts, under the rules as they were given.
	byHost
	// asGiven changes nothing of the network.
	asGiven
)

// draft is a manifest on its way from what a group was given to what it needs.
type draft struct {
	*group
	manifest.Manifest
	// loose is where the rules stay as they were given, since the record does not show all that must pass there.
	loose  egress.Policy
	review notes
}

// least narrows what the group was given, and covers each of its runs.
func (g *group) least(headroom uint64, review *notes) (m manifest.Manifest, err error) {
	for level := byRequest; level <= asGiven; level++ {
		d := g.draft(level, headroom)
		if level > byRequestAndSource {
			field := map[detail]string{byHost: "http", asGiven: "egress"}[level]
			d.review.add(field, "kept as given, since nothing closer would do: %v", err)
		}
		if err = manifest.Narrow(g.given, d.Manifest); err == nil {
			m = manifest.Inherit(d.Manifest, g.given)
			err = g.coveredBy(m)
		}
		if err == nil {
			*review = appendNew(*review, d.review...)
			return m, nil
		}
	}
	return m, fmt.Errorf("run %s did what its own manifest does not allow: %w", g.runs[0].state.Key.Run, err)
}

func (g *group) draft(level detail, headroom uint64) *draft {
	d := &draft{group: g, Manifest: g.given}
	d.Grant, d.Budget, d.AllowNoBoundary = grant.Grant{}, manifest.Budget{}, false
	d.Egress, d.Hosts, d.Secrets, d.Commands, d.HTTP, d.Tools, d.Signers = nil, nil, nil, nil, nil, nil, nil
	for _, r := range g.runs {
		d.Budget = larger(d.Budget, r.budget(headroom, &d.review))
		d.Secrets, d.Commands = appendNew(d.Secrets, r.secrets...), appendNew(d.Commands, r.commands...)
		d.program(r, level)
		d.children(r)
		if why := r.blindSpot(); why != "" {
			d.review.add("egress", "kept as given, with the rules, mappings and secrets: %s", why)
			level = asGiven
		}
	}
	d.network(level)
	if _, capped := g.given.Budget.Money(); !capped && slices.ContainsFunc(g.runs, func(r *Run) bool { return !r.cappable(d.Manifest) }) {
		d.Budget.MaxMoneyCents = new(manifest.Unlimited)
		d.review = kept(d.review, func(n Note) bool { return n.Field != "budget.max_money_cents" })
		d.review.add("budget.max_money_cents", "left with no cap: a request had no price, and a cap may refuse it; price it with an http rule, then add one")
	} else if !capped && slices.ContainsFunc(g.runs, func(r *Run) bool { return r.spending.largestCall > 0 }) {
		d.review.add("budget.max_money_cents", "the cap is new: it refuses model calls that use the provider's own tools, and the record does not show those")
	}
	slices.Sort(d.Secrets)
	slices.Sort(d.Commands)
	d.flagUnobserved()
	return d
}

// blindSpot says why the record does not show all of the network that a run needs, if it does not.
func (r *Run) blindSpot() string {
	switch id := r.state.Key.Run; {
	case r.state.Started.Rung == manifest.RungProcess:
		return fmt.Sprintf("run %s was simulated, so its traffic is not on the record", id)
	case r.crowdedHosts:
		return fmt.Sprintf("run %s reached more than %d hosts, or one that no entry can name", id, maxHosts)
	case r.crowdedChildren:
		return fmt.Sprintf("run %s spawned children under more than %d different manifests", id, maxChildShapes)
	}
	return ""
}

// children keeps all that a child asked for, used or not: a request for more than its parent has is refused whole.
func (d *draft) children(r *Run) {
	for _, name := range r.tools {
		d.keepTool(r, name)
	}
	asked := slices.SortedFunc(maps.Keys(r.spawned), func(a, b digest.Digest) int { return slices.Compare(a[:], b[:]) })
	for _, id := range asked {
		d.keepFor(r, r.spawned[id])
	}
	if r.crowdedChildren {
		all := d.given
		all.Budget = r.state.Manifest().Budget
		d.keepFor(r, all)
	}
	if len(asked) > 0 {
		d.review.add("children", "all that a spawned child asked for or inherited is kept, used or not, wall clock included; to drop more, have the program ask for less")
	}
}

func (d *draft) keepFor(r *Run, child manifest.Manifest) {
	d.Grant, d.Budget = d.Grant.Join(child.Grant), larger(d.Budget, child.Budget)
	d.Secrets, d.Commands = appendNew(d.Secrets, child.Secrets...), appendNew(d.Commands, child.Commands...)
	d.Hosts, d.Signers = appendNew(d.Hosts, child.Hosts...), appendNew(d.Signers, child.Signers...)
	otherWaiver := child.Rung != "" && child.Rung != d.Rung && !child.Rung.SecurityBoundary()
	d.AllowNoBoundary = d.AllowNoBoundary || child.AllowNoBoundary || otherWaiver
	d.keepReach(r, child.EgressPolicy(), "a child")
	for _, name := range child.ToolNames() {
		d.keepTool(r, name)
	}
}

// keepTool keeps a tool whole. One that is changed is another tool, which a ceiling may not allow.
func (d *draft) keepTool(r *Run, name manifest.ToolName) {
	tool := d.given.Tools[name]
	if d.Tools == nil {
		d.Tools = map[manifest.ToolName]manifest.Tool{}
	}
	d.Tools[name] = tool
	d.Grant, d.Budget = d.Grant.Join(tool.Grant), larger(d.Budget, tool.Budget)
	d.keepReach(r, manifest.Manifest{Grant: tool.Grant, Egress: tool.Egress}.EgressPolicy(), "the tool "+string(name))
	if installed, found := r.state.Installed(name); found {
		d.Signers = appendNew(d.Signers, installed.Signer)
	}
	d.review.add("tools", "%s is kept with its own limits, used or not", name)
}

func (d *draft) keepReach(r *Run, reach egress.Policy, who string) {
	if len(d.loose.Entries) > manifest.MaxEgressEntries {
		return // This draft is already too large to be valid.
	}
	fresh := kept(reach.Entries, func(e egress.Entry) bool { return !slices.Contains(d.loose.Entries, e) })
	d.loosen(reach)
	if reach.Public {
		d.review.add("grant.network", "Full is kept because %s asks for it", who)
	}
	reached := slices.Concat(slices.Collect(maps.Keys(r.below)), slices.Collect(maps.Keys(r.hosts)))
	for _, entry := range fresh {
		if !slices.ContainsFunc(reached, entry.Matches) {
			d.review.add("egress", "%s was never reached, and is kept because %s asks for it", entry, who)
		}
	}
}

func (d *draft) loosen(reach egress.Policy) {
	d.loose = egress.Policy{Public: d.loose.Public || reach.Public, Entries: appendNew(d.loose.Entries, reach.Entries...)}
}

// flagUnobserved names what stays because no event tells of its use.
func (d *draft) flagUnobserved() {
	for _, mount := range d.Mounts {
		d.review.add("mounts", "%s is kept: reads of a mount are not recorded", mount)
	}
	if d.Actuation != nil {
		d.review.add("actuation", "kept: Bailey drives nothing, so it records no use")
	}
	if d.Rung != "" && !d.Rung.SecurityBoundary() {
		d.review.add("rung", "%s is kept, and is no security boundary", d.Rung)
	}
	if cmp.Or(uint64(d.Resources.Memory), uint64(d.Resources.Disk), uint64(d.Resources.CPUs), uint64(d.Resources.Pids)) != 0 {
		d.review.add("resources", "kept: their use is not recorded")
	}
}
