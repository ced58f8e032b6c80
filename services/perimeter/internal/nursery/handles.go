package nursery

import (
	"crypto/rand"
	"crypto/subtle"
	"maps"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// handles are one box's. Each is RUN.RANDOM, is on no record, and dies with the box.
type handles struct {
	run    event.RunID
	byName map[manifest.ToolName]string
}

func newHandles(run event.RunID, tools map[manifest.ToolName]manifest.Tool) handles {
	h := handles{run: run, byName: map[manifest.ToolName]string{}}
	for name := range tools {
		h.byName[name] = string(run) + "." + rand.Text()
	}
	return h
}

func (h handles) env() (env []string) {
	for _, name := range slices.Sorted(maps.Keys(h.byName)) {
		env = append(env, name.Variable()+"="+h.byName[name])
	}
	return env
}

func (h handles) check(call wire.ToolCall) (manifest.ToolName, error) {
	name := manifest.ToolName(call.Name)
	want, listed := h.byName[name]
	issuer, _, wellFormed := strings.Cut(string(call.Handle), ".")
	switch issuer := event.RunID(issuer); {
	case listed && subtle.ConstantTimeCompare([]byte(want), []byte(call.Handle)) == 1:
		return name, nil
	case wellFormed && issuer != h.run && issuer.Validate() == nil:
		return name, problem.Refused(ReasonHandleForeign, "the handle for %.40q names run %s, and a handle works only in the box that was given it", name, issuer).
			Fix("list the tool in this run's manifest, or pass it on with `bailey-guest spawn --tool`")
	case !listed:
		return name, problem.Refused(manifest.ReasonNoSuchTool, "the run has no tool named %.40q; it has %q", name, slices.Sorted(maps.Keys(h.byName))).
			Fix("list it under tools in the manifest")
	}
	return name, problem.Refused(ReasonHandleInvalid, "%s does not hold the handle that this box was given", name.Variable()).
		Fix("pass that variable on unchanged; a rebuilt box gets a new one")
}
