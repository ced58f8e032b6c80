package manifest

import (
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ReasonNotPure marks what the sel4 rung cannot run.
const ReasonNotPure problem.Reason = "not_pure"

// CheckPure refuses a grant with anything in it, and an image or a mount: on seL4 there is nothing to give them with.
func CheckPure(given grant.Grant, hasFiles bool) *problem.Problem {
	switch {
	case given != grant.Grant{}:
		return problem.Refused(ReasonNotPure, "grant is %s, and the %s rung gives no filesystem, network or exec", given, RungSeL4).
			Fix("set each level to None, or name another rung")
	case hasFiles:
		return problem.Refused(ReasonNotPure, "image and mounts are for a box with files, and the %s rung has none", RungSeL4).
			Fix("leave them out, or name another rung")
	}
	return nil
}

// CheckRung is CheckPure, for a manifest that names that rung.
func (m Manifest) CheckRung() *problem.Problem {
	if m.Rung != RungSeL4 {
		return nil
	}
	return CheckPure(m.Grant, m.Image != "" || len(m.Mounts) > 0)
}
