package perimeter

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/gateway"
)

// attempt is one box of one run, from its placement to its clean-up.
type attempt struct {
	p *perimeter
	// run is the run as it was when it was placed.
	run     fold.Run
	lineage lineage
	revoked atomic.Pointer[[]manifest.ToolName]
	blobs   *blob.Store
	journal *journal
	// abandon kills the box and says no more: the attempt is no longer current.
	abandon context.CancelFunc
	// image is held, out of gc's reach, for as long as the box may use it.
	image   *image.Image
	gateway *gateway.Gateway
	*reins
}

func newAttempt(ctx context.Context, p *perimeter, run fold.Run, lineage lineage, blobs *blob.Store, abandon context.CancelFunc) *attempt {
	a := &attempt{p: p, run: run, lineage: lineage, blobs: blobs, abandon: abandon, reins: newReins(ctx)}
	a.revoked.Store(&run.Revoked)
	a.journal = p.openJournal(ctx, run.About(), run.Box())
	return a
}

// follow acts on the run's latest state, and returns an event if the attempt
// broke down before it could write its own last one.
func (a *attempt) follow(run *fold.Run, family *fold.Family, draining bool) event.Data {
	if revoked := family.Revoked(run); len(revoked) > 0 {
		a.revoked.Store(new(revoked))
	}
	if why := family.Orphaned(run); why != nil {
		a.halt(halt{cause: event.CauseStopped, why: why})
	}
	if run.Stop != nil {
		a.halt(stopped(*run.Stop))
	}
	// A tool call has no checkpoint to go on from, so it is left to finish.
	if parent := run.Request.Parent; draining && a.halted() == nil && (parent == nil || parent.Tool == "") {
		a.halt(halt{planned: true, death: drained(a.p.holder.Host)})
	}
	why := a.breakdown.Load()
	if why == nil {
		return nil
	}
	if h := a.halted(); run.Phase == fold.Placed && h != nil && h.death != nil && h.death.Reason == reasonDraining {
		return giveBack(run, h.death)
	}
	return event.BoxDied{Box: run.Box(), Problem: why}
}

func (a *attempt) live(ctx context.Context) {
	err := a.serve(ctx)
	if err != nil && ctx.Err() == nil {
		a.p.env.Log.Error().Err(err).Stringer("run", a.run.Key).Msg("the attempt broke down")
		a.breakdown.Store(problem.From(err).Clipped())
		a.p.loop.Poke()
	}
}

func (a *attempt) serve(ctx context.Context) error {
	defer a.closeImage()
	policy, err := a.admit(ctx)
	if errors.Is(err, context.Canceled) && a.halted() != nil {
		// A pull that a stop or a shutdown cut short is no refusal of the run.
		return problem.Failed("interrupted", "the attempt was halted before its image was ready").Fix("start the run again")
	}
	if err != nil && a.halted() != nil {
		// The halt cut the checks short, which is no fault of the run's. It is ended or placed again.
		return err
	}
	if err != nil {
		return a.refuse(ctx, err)
	}
	a.setDeadline(a.deadline(policy))
	signal(a.p.occupied)
	visits, err := a.openDoor(ctx, policy.manifest.Grant)
	if err != nil {
		return err
	}
	defer visits.shut(nil)
	starting, err := a.journal.write(ctx, event.BoxStarting{
		Box: a.run.Box(), Request: a.run.RequestDigest, Files: a.run.Files,
		Rung: policy.rung, SecurityBoundary: policy.rung.SecurityBoundary(), Limits: policy.limits,
		ImageDigest: a.run.Request.Image().Pin(),
	})
	if err != nil {
		return err
	}
	out := newOutput(ctx, a.p.env, a.run, a.p.config.KeepOutput, a.killed)
	saver := newSaver(a, policy.manifest.Recovery.CheckpointEvery())
	stdin, closeStdin := openInput(ctx, a.p.env, a.run, a.blobs)
	defer closeStdin()
	children := a.openNursery(ctx, saver)
	defer children.Close(ctx)
	policy.spec.Env = append(policy.spec.Env, children.Env()...)

	// No effect without a receipt: no box is given anything of the run before this returns.
	err = starting.wait(a.unhalted)
	if errors.Is(err, errVoid) {
		return nil
	}
	var b box.Box
	if err == nil && a.timeLeft(&a.run) > 0 {
		ports := box.Ports{
			Stdin: stdin, Stdout: out.stdout, Stderr: out.stderr,
			Checkpoint: saver.onRequest, Network: a.gateway.Serve, Call: a.gateway.Call, Errand: children.Errand,
		}
		b, err = a.p.spares.Start(a.unhalted, a.p.ladder.rungFor(policy.rung, policy.spec), policy.spec, ports)
	}
	if b == nil {
		a.closeGateway(ctx, a.gateway, &halt{})
		if h := a.halted(); h != nil {
			return a.report(ctx, box.End{Kind: box.Killed}, h, out, nil)
		}
		if problem.From(err).Code == problem.General {
			// Another box may fare better, so this costs the attempt and not the run.
			return err
		}
		return a.refuse(ctx, err)
	}
	defer a.destroy(b)
	a.attach(b)
	saver.start(ctx, b)
	visits.start(b, saver, children)
	go a.haltWhenExhausted(ctx, a.gateway)
	if a.run.Request.Tethered {
		go a.haltWhenDeserted()
	}

	end := b.Wait()
	visits.shut(end.Problem)
	h := exhaustedFirst(a.detach(), a.gateway.Exhaustion())
	saver.stop()
	var unsaved error
	if ctx.Err() == nil && end.Kind != box.Died && (h == nil || h.death == nil || h.planned) {
		unsaved = saver.last(ctx)
	}
	closeNursery(ctx, children, h)
	a.closeGateway(ctx, a.gateway, h)
	return a.report(ctx, end, h, out, unsaved)
}

func (a *attempt) haltWhenDeserted() {
	if a.p.env.Bus.For(a.run.Key.Tenant).AwaitDeserted(a.unhalted, a.run.Key.Tether(), nil) {
		a.halt(halt{cause: event.CauseStopped, why: problem.Failed("client_gone", "the client that the run was tethered to is gone"), grace: budgetGrace})
	}
}

func (a *attempt) deadline(policy policy) time.Time {
	start := time.Now()
	if a.run.Started != nil {
		start = a.run.StartedAt
	}
	return start.Add(policy.manifest.Budget.WallClock())
}

func (a *attempt) refuse(ctx context.Context, err error) error {
	why := problem.From(err).Clipped()
	_, err = a.journal.step(ctx, func(step event.Step) event.Data {
		return event.EffectDenied{Step: step, Effect: event.Effect{Kind: event.EffectStart}, Problem: why}
	})
	return err
}

func (a *attempt) report(ctx context.Context, end box.End, h *halt, out *output, unsaved error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err := a.journal.write(ctx, lastWord(a.run.Box(), end, h, out.summary(), unsaved))
	return err
}

func (a *attempt) destroy(b box.Box) {
	if err := b.Destroy(); err != nil {
		a.p.env.Log.Error().Err(err).Stringer("run", a.run.Key).Msg("could not remove all of a box; the next start sweeps it")
	}
}
