package suggest

import (
	"net/http"
	"net/netip"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// How much of a run is remembered. Beyond these it is summed up more coarsely, and never forgotten.
const (
	maxHosts        = 2048
	maxHostRequests = 2048
	maxRequests     = 16_384
	maxChildShapes  = 64
	// cutPathSize is under the length to which the gateway cuts a path.
	cutPathSize = 500
)

// Run is what one run's chain shows. Give it each accepted event, then Close it.
type Run struct {
	state fold.Run
	// hosts are those of its own box, and below those that its children reached.
	hosts    map[egress.Destination]*visits
	below    map[egress.Destination]bool
	requests int
	// These are true if some host, or some child, is not remembered.
	crowdedHosts, crowdedChildren bool

	secrets  []manifest.SecretName
	commands []manifest.CommandName
	tools    []manifest.ToolName
	// spawned holds the different manifests that its children asked for.
	spawned map[digest.Digest]manifest.Manifest
	unread  uint64

	// visited is the least that clients' commands and transfers needed.
	visited grant.Grant

	spending spending
	// wrote is true if some checkpoint's workspace differed from the one before.
	wrote     bool
	workspace digest.Digest
	// unmeterable is true if the run did something that a money cap refuses.
	unmeterable bool
	denied      denials
}

// visits is what a box did at one host and port.
type visits struct {
	// tunnelled is true if a connection there was not inspected.
	tunnelled bool
	// keyed is true if a request carried a secret, and paidKey if that may be one whose hosts are metered.
	keyed, paidKey bool
	requests       map[request]bool
}

// request is one method and path. If cut is set only the start of the path is
// known, and if the method is empty it could be any.
type request struct {
	method     route.Method
	path       string
	cut, model bool
}

// NewRun returns a run that has done nothing.
func NewRun() *Run {
	return &Run{hosts: map[egress.Destination]*visits{}, below: map[egress.Destination]bool{}, spawned: map[digest.Digest]manifest.Manifest{}}
}

// Add takes the next accepted event of the run's own chain.
func (r *Run) Add(data event.Data) {
	switch data := data.(type) {
	case event.RunRequested:
		r.workspace = data.Workspace.Files.Workspace
	case event.CheckpointSaved:
		r.wrote = r.wrote || data.Files.Workspace != r.workspace
	case event.EffectAllowed:
		r.spending.allowed(data)
		r.allowed(data)
	case event.BudgetCharged:
		r.spending.charged(data)
		why := data.Result.Problem
		unpriced := why != nil && (why.Reason == "no_price" || why.Reason == "bad_model_request")
		r.unmeterable = r.unmeterable || unpriced || data.Result.Status == http.StatusSwitchingProtocols
	case event.EffectDenied:
		r.denied.add(data)
	}
}

// AddBelow takes an accepted event of a child or a tool call, at any depth. What
// such a run may do is all in the request for it, which its parent's chain holds.
func (r *Run) AddBelow(data event.Data) {
	switch data := data.(type) {
	case event.EffectAllowed:
		if data.Effect.Port != 0 && len(r.below) < maxHosts {
			r.below[destination(data.Effect)] = true
		}
	case event.EffectDenied:
		r.denied.add(data)
	}
}

// Close takes the fold of the whole chain, and the number of runs below it whose chains were not read.
func (r *Run) Close(ended fold.Run, unread uint64) { r.state, r.unread = ended, unread }

func (r *Run) ran() bool {
	s := r.state
	return s.Admission != nil && s.Started != nil && s.End != nil && (s.Attempt > 1 || !s.End.Refused && (s.Exit == nil || s.Exit.Cause != event.CauseNotStarted))
}

// finished reports whether the run did all that it was to do. An idle box has, once it is stopped.
func (r *Run) finished() bool {
	outcome := r.state.End.Outcome
	return outcome == event.GoalMet || outcome == event.Stopped && r.state.Request.Program.Idle
}

func (r *Run) allowed(data event.EffectAllowed) {
	switch e := data.Effect; e.Kind {
	case event.EffectConnect, event.EffectRequest:
		r.secrets = appendNew(r.secrets, e.Secrets...)
		r.visit(e)
	case event.EffectCall:
		r.commands = appendNew(r.commands, manifest.CommandName(e.Target))
	case event.EffectExec:
		r.visited.Exec = grant.ExecSandboxed
	case event.EffectRead, event.EffectList:
		r.visited.Filesystem = max(r.visited.Filesystem, grant.FilesystemReadOnly)
	case event.EffectWrite:
		r.visited.Filesystem, r.wrote = grant.FilesystemReadWrite, true
	default:
	}
	if data.Child == nil {
		return
	}
	asked := data.Child.Request
	if asked.Parent != nil && asked.Parent.Tool != "" {
		r.tools = appendNew(r.tools, asked.Parent.Tool)
		return
	}
	asked.Manifest.Goal = manifest.Goal{}
	id := asked.Manifest.ID()
	if _, known := r.spawned[id]; known || len(r.spawned) < maxChildShapes {
		r.spawned[id] = asked.Manifest
	} else {
		r.crowdedChildren = true
	}
}

func destination(e event.Effect) egress.Destination {
	if addr, err := netip.ParseAddr(e.Host); err == nil {
		return egress.Destination{Addr: addr.Unmap(), Port: e.Port}
	}
	return egress.Destination{Name: e.Host, Port: e.Port}
}

func (r *Run) visit(e event.Effect) {
	to := destination(e)
	v := r.hosts[to]
	if v == nil {
		if _, err := egress.Parse(to.String()); err != nil || len(r.hosts) == maxHosts {
			r.crowdedHosts = true
			return
		}
		v = &visits{requests: map[request]bool{}}
		r.hosts[to] = v
	}
	if e.Kind == event.EffectConnect {
		v.tunnelled = true
		return
	}
	for _, name := range e.Secrets {
		v.keyed, v.paidKey = true, v.paidKey || !isFree(name)
	}
	q := request{method: e.Method, path: e.Path, model: e.Model != ""}
	if len(q.path) >= cutPathSize && strings.HasSuffix(q.path, "...") {
		q.path, q.cut = q.path[:strings.LastIndexByte(q.path, '/')+1], true
	}
	if v.requests[q] {
		return
	}
	if len(v.requests) >= maxHostRequests || r.requests >= maxRequests {
		if q.path, q.cut = "/", true; !usualMethod(q.method) {
			q.method = ""
		}
	}
	if !v.requests[q] {
		v.requests[q] = true
		r.requests++
	}
}

func usualMethod(method route.Method) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		return true
	}
	return false
}
