package ceiling

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Fleet is a tenant's ceiling until the operator says otherwise: any image and
// any public address, and nothing of the worker's or of its network.
func Fleet() manifest.Manifest {
	ceiling := Shared()
	ceiling.Egress, ceiling.Image, ceiling.Actuation = nil, manifest.AnyImage, nil
	return ceiling
}

// Privilege is a thing that Fleet denies, as an operator writes it: one of Privileges, or mount=PATH.
type Privilege string

const mountPrefix = "mount="

// Privileges lists those that take no argument.
func Privileges() []Privilege {
	return []Privilege{"host-root", "secrets", "host-mappings", "private-network", "commands", "no-boundary"}
}

// Grant returns the ceiling with the privilege.
func (p Privilege) Grant(ceiling manifest.Manifest) (manifest.Manifest, error) {
	path, is := strings.CutPrefix(string(p), mountPrefix)
	if !is {
		return p.copy(ceiling, manifest.Unrestricted())
	}
	if !slices.Contains(ceiling.Mounts, manifest.Mount(path)) {
		ceiling.Mounts = append(slices.Clip(ceiling.Mounts), manifest.Mount(path))
	}
	return ceiling, nil
}

// Withhold returns the ceiling without the privilege.
func (p Privilege) Withhold(ceiling manifest.Manifest) (manifest.Manifest, error) {
	path, is := strings.CutPrefix(string(p), mountPrefix)
	switch {
	case is:
		mount := manifest.Mount(filepath.Clean(path))
		ceiling.Mounts = slices.DeleteFunc(slices.Clone(ceiling.Mounts), func(m manifest.Mount) bool { return m.Within(mount) })
		if !filepath.IsAbs(path) || slices.ContainsFunc(ceiling.Mounts, mount.Within) {
			return ceiling, problem.Invalid("bad_privilege", "%.200q is not an absolute path, or lies within a mount that stays granted", path).
				Fix("withhold one of %q", ceiling.Mounts)
		}
		return ceiling, nil
	case p == "host-root" && ceiling.Image != "":
		return ceiling, nil
	}
	return p.copy(ceiling, Fleet())
}

func (p Privilege) copy(to, from manifest.Manifest) (manifest.Manifest, error) {
	switch p {
	case "host-root":
		to.Image = from.Image
	case "secrets":
		to.Secrets = from.Secrets
	case "host-mappings":
		to.Hosts = from.Hosts
	case "private-network":
		// Under network Full every entry is there for a private address. An allowlist keeps its own.
		to.Egress = slices.DeleteFunc(slices.Clone(to.Egress), func(e egress.Entry) bool {
			return to.Grant.Network == grant.NetworkFull || slices.Contains(manifest.Unrestricted().Egress, e)
		})
		to.Egress = append(to.Egress, from.Egress...)
	case "commands":
		to.Commands = from.Commands
	case "no-boundary":
		to.AllowNoBoundary = from.AllowNoBoundary
	default:
		return to, problem.Invalid("bad_privilege", "%.80q is not a privilege", p).Fix("use mount=PATH, or one of %s", Privileges())
	}
	return to, nil
}

// lacking returns the privileges that would bring m within the ceiling, if any would.
func lacking(m, ceiling manifest.Manifest) []Privilege {
	suffice := func(privileges []Privilege) bool {
		raised := ceiling
		for _, p := range privileges {
			raised, _ = p.Grant(raised) // all are known
		}
		return manifest.Narrow(raised, m) == nil
	}
	needed := Privileges()
	for _, mount := range m.Mounts {
		needed = append(needed, Privilege(mountPrefix+mount))
	}
	// A refusal must stay cheap, however many mounts are asked for.
	if len(m.Mounts) > 8 || !suffice(needed) {
		return nil
	}
	for i := len(needed) - 1; i >= 0; i-- {
		if fewer := slices.Delete(slices.Clone(needed), i, i+1); suffice(fewer) {
			needed = fewer
		}
	}
	return needed
}

// Granted lists the privileges of which the ceiling has all or some.
func Granted(ceiling manifest.Manifest) (granted []Privilege) {
	for _, p := range Privileges() {
		if without, _ := p.Withhold(ceiling); without.ID() != ceiling.ID() { // all are known
			granted = append(granted, p)
		}
	}
	for _, mount := range ceiling.Mounts {
		granted = append(granted, Privilege(mountPrefix+mount))
	}
	return granted
}
