package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/internal/lex/needs"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// The work on destinations is bounded. Its unit is about that of matching one byte of a path against one rule.
const (
	maxWork   = 16 << 20
	stepCost  = 16
	entryCost = 128
)

// judge holds what a program reaches against a manifest.
type judge struct {
	manifest manifest.Manifest
	policy   egress.Policy
	known    []string
	targets  map[*syntax.Name]target
	labels   map[string]labelled
	work     int
	// overworked is set once work has passed its limit.
	overworked *syntax.Error

	// effects holds those of each function of std that is reached.
	effects map[string][]string
	hosts   map[string]bool
	needs   grant.Grant
	// violations stops at lexicon.MaxFindings, and omitted counts the rest.
	violations []violation
	omitted    int
}

type labelled struct {
	denial
	leavesBox bool
}

// violation is a denial at a place.
type violation struct {
	denial
	// in is nil if it is about the whole file.
	in          *reached
	at          syntax.Pos
	effect, std string
}

func (v violation) finding(known *places) lexicon.Finding {
	f := load.Finding(&syntax.Error{Pos: v.at, Rule: syntax.Rule(v.rule), Message: v.message, Hint: v.hint})
	if f.Effect, f.Std = v.effect, v.std; v.in != nil {
		f.Path = v.in.path(v.at, known)
	}
	if v.fix != nil {
		f.Fix = v.fix.Change()
	}
	return f
}

func judgeAll(m manifest.Manifest, all []*reached) *judge {
	j := &judge{
		manifest: m, policy: m.EgressPolicy(), known: needs.Effects(),
		targets: map[*syntax.Name]target{}, labels: map[string]labelled{}, effects: map[string][]string{}, hosts: map[string]bool{},
	}
	j.findTargets(all)
	for _, r := range all {
		first := len(j.violations)
		for _, name := range r.uses.Std {
			j.use(r, name)
		}
		for _, row := range r.uses.Rows {
			for _, effect := range row.Effects {
				j.declared(r, effect)
			}
		}
		slices.SortStableFunc(j.violations[first:], func(a, b violation) int { return cmp.Compare(a.at.Offset, b.at.Offset) })
	}
	return j
}

// spend is false once the limit is passed, and the program is then refused.
func (j *judge) spend(at syntax.Pos, work int) bool {
	if j.work += work; j.work > maxWork && j.overworked == nil {
		j.overworked = at.Errorf(syntax.RuleLimit, "the program has too many URLs, or too intricate ones, to check").Fix("move the URLs into a file that it reads")
	}
	return j.overworked == nil
}

func (j *judge) add(v violation) {
	switch {
	case v.rule == "":
	case len(j.violations) < lexicon.MaxFindings:
		j.violations = append(j.violations, v)
	default:
		j.omitted++
	}
}

func (j *judge) use(r *reached, name *syntax.Name) {
	effects, described := j.effects[name.Std]
	if !described {
		signature, _ := check.Describe(name.Std)
		if effects = signature.Effects; name.Std == "flow.retry_with_backoff" {
			// The function that it returns sleeps.
			effects = []string{"time"}
		}
		j.effects[name.Std] = effects
	}
	need, classified := needs.Of(name.Std)
	t, aimed := j.targets[name]
	if classified && !aimed && need == (grant.Grant{}) {
		return
	}
	v := violation{in: r, at: name.Pos, std: name.Std, effect: "net"}
	if aimed {
		v.denial = j.edge(name.Pos, t)
	}
	switch j.needs = j.needs.Join(need); {
	case !classified:
		v.denial, v.effect = denial{rule: lexicon.RuleUnknownEffect, message: "Bailey does not know what it touches", hint: "do without it"}, ""
	case !need.Leq(j.manifest.Grant):
		v.denial, v.effect = j.exceeded(need, effects, v.denial)
		if !aimed && need.Network == dial.Network && j.manifest.Grant.Network < dial.Network {
			v.hint = "its host is not known before it runs; allow that too, with --allow HOST or in `egress`"
		}
	}
	v.message = name.Std + ": " + v.message
	j.add(v)
}

// exceeded names each dimension on which need is above the grant. Its fix takes in that of the edge.
func (j *judge) exceeded(need grant.Grant, effects []string, edge denial) (d denial, effect string) {
	d = denial{rule: lexicon.RuleGrant, fix: cmp.Or(edge.fix, &lexicon.Fields{})}
	var gaps []string
	gap := func(dimension string, needed, given fmt.Stringer) {
		effect = blamed(effects, dimension)
		gaps = append(gaps, fmt.Sprintf("effect `%s` needs %s ≥ `%s` but the grant only provides `%s`", effect, dimension, lexicon.Spelled(needed), lexicon.Spelled(given)))
	}
	have := j.manifest.Grant
	if need.Filesystem > have.Filesystem {
		d.fix.Grant.Filesystem = need.Filesystem
		gap("filesystem", need.Filesystem, have.Filesystem)
	}
	if need.Network > have.Network {
		d.fix.Grant.Network = need.Network
		gap("network", need.Network, have.Network)
	}
	if need.Exec > have.Exec {
		d.fix.Grant.Exec = need.Exec
		gap("exec", need.Exec, have.Exec)
	}
	if d.message = strings.Join(gaps, "; "); edge.rule != "" && edge.fix == nil {
		d.hint = "besides, " + edge.message
	}
	return d, effect
}

// blamed picks, of a function's effects, the one that is most to do with a dimension.
func blamed(effects []string, dimension string) string {
	for _, effect := range slices.Backward(effects) {
		if strings.HasPrefix(effect, "fs_") == (dimension == "filesystem") {
			return effect
		}
	}
	return strings.Join(effects, ", ")
}

func (j *judge) declared(r *reached, effect syntax.Effect) {
	v := violation{in: r, at: effect.Pos, effect: clip(effect.Name)}
	switch {
	case !slices.Contains(j.known, effect.Name):
		v.denial = denial{rule: lexicon.RuleUnknownEffect, message: fmt.Sprintf("Lex has no effect `%s`, so no grant covers it", v.effect)}
		if len(j.violations) < lexicon.MaxFindings {
			v.hint = j.meant(r.fn, v.effect)
		}
	case effect.Name == "net" && effect.Label != "":
		l, seen := j.labels[effect.Label]
		if !seen && j.spend(effect.Pos, entryCost*len(j.policy.Entries)) {
			l.denial, l.leavesBox = j.label(effect.Label)
			j.labels[effect.Label] = l
		}
		if v.denial = l.denial; l.leavesBox {
			if j.needs = j.needs.Join(dial); !dial.Leq(j.manifest.Grant) {
				v.denial, _ = j.exceeded(dial, []string{"net"}, l.denial)
			}
		}
	}
	j.add(v)
}

func (j *judge) meant(fn *syntax.Func, effect string) string {
	if slices.Contains(fn.TypeParams, effect) {
		return fmt.Sprintf("a tail comes after a bar: [| %s]", effect)
	}
	nearest := slices.MinFunc(j.known, func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(effect, a), levenshtein.ComputeDistance(effect, b))
	})
	if levenshtein.ComputeDistance(effect, nearest) <= 1+len(effect)/5 {
		return "did you mean `" + nearest + "`?"
	}
	return "the effects are " + strings.Join(j.known, ", ")
}

// summary is the report without its findings.
func (j *judge) summary() lexicon.Report {
	report := lexicon.Report{Needs: j.needs, Effects: []string{}, Hosts: []string{}}
	for _, effects := range j.effects {
		report.Effects = append(report.Effects, effects...)
	}
	slices.Sort(report.Effects)
	report.Effects = slices.Compact(report.Effects)
	hosts := slices.Sorted(maps.Keys(j.hosts))
	report.Hosts = append(report.Hosts, hosts[:min(len(hosts), lexicon.MaxHosts)]...)
	return report
}
