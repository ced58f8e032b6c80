// Package capsule holds the gates that a signed package passes before it runs.
// The checker applies them all, and the perimeter those that say what runs and
// with what authority.
package capsule

import (
	"fmt"
	"maps"
	"slices"

	contract "github.com/bailey-runtime/bailey/schemas/capsule"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// The reasons for refusing a capsule, beside those of a contract and manifest.ReasonWidens.
const (
	ReasonUntrusted problem.Reason = "untrusted_signer"
	// ReasonSwapped marks an archive that is not the one that was signed.
	ReasonSwapped    problem.Reason = "archive_mismatch"
	ReasonEscapes    problem.Reason = "archive_escapes"
	ReasonTooLarge   problem.Reason = "archive_too_large"
	ReasonBadArchive problem.Reason = "bad_archive"
	ReasonBadEntry   problem.Reason = "bad_entry_point"
)

// Confine returns the manifest under which a capsule runs: the grant and
// egress of its contract, and as much of the rest of giver as still fits those.
// It fails unless one of giver's signers signed the contract, and giver has all
// that it needs. giver is a result of manifest.Inherit.
func Confine(c event.Capsule, giver manifest.Manifest) (manifest.Manifest, error) {
	signed, err := authenticate(c, giver)
	if err != nil {
		return manifest.Manifest{}, err
	}
	return narrow(signed.Contract, giver)
}

func authenticate(c event.Capsule, giver manifest.Manifest) (contract.Signed, error) {
	signed, err := contract.Verify([]byte(c.Contract))
	if err != nil {
		why := problem.From(err)
		why.Code = problem.PreconditionFailed
		return signed, why
	}
	return signed, Trusted(signed, giver.Signers)
}

// Trusted fails unless the contract's signer is listed by name.
func Trusted(signed contract.Signed, signers []manifest.Signer) error {
	if !slices.Contains(signers, signed.Signer) {
		return problem.Refused(ReasonUntrusted, "%s is signed by %s, who is not a trusted signer", signed.Contract.Artifact, signed.Signer).
			Fix("confirm that key with the publisher; then add it to the keyring, and to the manifest's signers if it lists any")
	}
	return nil
}

func narrow(needs contract.Contract, giver manifest.Manifest) (manifest.Manifest, error) {
	m := giver
	m.Grant, m.Egress, m.Tools = needs.Requires, append([]egress.Entry(nil), needs.Egress...), nil
	reach := m.EgressPolicy()
	m.HTTP = kept(m.HTTP, func(rule route.Rule) bool { return reach.Reaches(rule.Host) })
	m.Hosts = kept(m.Hosts, func(mapping manifest.HostMapping) bool { return reach.KnowsName(mapping.Name) })
	if m.Grant.Network < grant.NetworkAllowlist {
		m.Secrets = nil
	}
	if err := manifest.Narrow(giver, m); err != nil {
		return manifest.Manifest{}, problem.From(fmt.Errorf("%s needs more than it is given: %w", needs.Artifact, err)).
			Fix("a capsule is never run with less than it needs: give it that, or ask its publisher for one that needs less")
	}
	tools := maps.Clone(giver.Tools)
	maps.DeleteFunc(tools, func(name manifest.ToolName, tool manifest.Tool) bool {
		with := m
		with.Tools = map[manifest.ToolName]manifest.Tool{name: tool}
		return manifest.Narrow(giver, with) != nil
	})
	if len(tools) > 0 {
		m.Tools = tools
	}
	return manifest.Inherit(m, giver), manifest.Narrow(giver, m)
}

// kept is nil if it is empty, as a list is after a trip through JSON.
func kept[S ~[]T, T any](items S, keep func(T) bool) (left S) {
	for _, item := range items {
		if keep(item) {
			left = append(left, item)
		}
	}
	return left
}
