package perimeter

import (
	"path/filepath"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// mountsWithin checks what only this host can: Narrow compares paths as text,
// and a link under an allowed directory may lead out of it.
func mountsWithin(mounts, allowed []manifest.Mount) error {
	for _, mount := range mounts {
		target := resolved(mount)
		if !slices.ContainsFunc(allowed, func(limit manifest.Mount) bool { return target.Within(resolved(limit)) }) {
			return problem.Refused("over_ceiling", "the mount %s is a link that leads out of what the tenant's ceiling allows", mount).
				Fix("mount something else, or have the operator add its target to the ceiling")
		}
	}
	return nil
}

// resolved leaves alone a path that does not exist, which the rung refuses by name.
func resolved(mount manifest.Mount) manifest.Mount {
	if target, err := filepath.EvalSymlinks(string(mount)); err == nil {
		return manifest.Mount(target)
	}
	return mount
}
