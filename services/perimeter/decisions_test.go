package perimeter

import (
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func TestTheGateDoesNotBelieveTheVerdicts(t *testing.T) {
	for want, edit := range map[string]func(*fold.Run){
		"ceiling": func(r *fold.Run) {
			r.Request.Manifest.Mounts = []manifest.Mount{"/srv"}
			r.Admission.Effective.Mounts = r.Request.Manifest.Mounts
		},
		"does not cover":  func(r *fold.Run) { r.Request.Manifest.Grant.Filesystem = grant.FilesystemFull },
		"floor Namespace": func(r *fold.Run) { r.Placement.Rung = manifest.RungProcess },
		"no command":      func(r *fold.Run) { r.Request.Program.Argv = nil },
	} {
		run := runtest.At(t, "r", manifest.Default(), fold.Placed)
		edit(&run)
		if _, err := gate(run, ceiling.Shared(), runtest.Offer(1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheBoxGetsWhatWasRequestedAndNotWhatWasAdmitted(t *testing.T) {
	run := runtest.At(t, "r", manifest.Default(), fold.Placed)
	run.Admission.Effective.Grant.Filesystem, run.Admission.Effective.Mounts = grant.FilesystemFull, []manifest.Mount{"/srv"}
	p, err := gate(run, manifest.Unrestricted(), runtest.Offer(1))
	if err != nil || p.spec.Grant != manifest.Default().Grant || p.spec.Mounts != nil || !slices.Contains(p.spec.Env, "BAILEY_ATTEMPT=1") {
		t.Fatalf("got %+v, %v", p.spec, err)
	}
}

func TestLastWord(t *testing.T) {
	stop, shutdown := &halt{cause: event.CauseStopped}, &halt{death: runtest.Why}
	const died, none = event.Cause("died"), -1
	for name, c := range map[string]struct {
		end    box.End
		halt   *halt
		cause  event.Cause
		status int
	}{
		"exit":                       {box.End{Kind: box.Exited, Status: 3}, nil, event.CauseExited, 3},
		"out of memory":              {box.End{Kind: box.OutOfMemory, Status: 137}, nil, event.CauseOutOfMemory, 137},
		"killed at the disk limit":   {box.End{Kind: box.OutOfDisk, Status: 137}, nil, event.CauseOutOfDisk, none},
		"failed on a full disk":      {box.End{Kind: box.OutOfDisk, Status: 1}, nil, event.CauseOutOfDisk, 1},
		"disposed of":                {box.End{Kind: box.Died, Problem: runtest.Why}, nil, died, none},
		"heeded a stop":              {box.End{Kind: box.Exited, Status: 7}, stop, event.CauseStopped, 7},
		"ignored a stop":             {box.End{Kind: box.Killed, Status: 137}, stop, event.CauseStopped, none},
		"died to dodge a stop":       {box.End{Kind: box.Died}, stop, event.CauseStopped, none},
		"shut down":                  {box.End{Kind: box.Killed}, shutdown, died, none},
		"finished before a shutdown": {box.End{Kind: box.Exited}, shutdown, event.CauseExited, 0},
	} {
		cause, status := died, none
		if exit, ok := lastWord(event.Box{}, c.end, c.halt, printed{}, nil).(event.BoxExited); ok {
			if cause = exit.Cause; exit.ExitCode != nil {
				status = *exit.ExitCode
			}
		}
		if cause != c.cause || status != c.status {
			t.Errorf("%s: got %s with %d", name, cause, status)
		}
	}
}

func TestTheDoneSignalIsFoundWhereverChunksAreCut(t *testing.T) {
	for text, want := range map[string]bool{"...DODONE...": true, "...DON E...DON": false} {
		for size := 1; size <= len(text); size++ {
			f := finder{want: []byte("DONE")}
			for chunk := range slices.Chunk([]byte(text), size) {
				f.feed(chunk)
			}
			if f.found != want {
				t.Errorf("%q in chunks of %d: found is %v", text, size, f.found)
			}
		}
	}
}

func TestABudgetThatRanOutIsNotForgottenByADeath(t *testing.T) {
	stop, shutdown := &halt{cause: event.CauseStopped}, &halt{death: runtest.Why, planned: true}
	for _, h := range []*halt{nil, shutdown} {
		exit, _ := lastWord(event.Box{}, box.End{Kind: box.Died}, exhaustedFirst(h, runtest.Why), printed{}, nil).(event.BoxExited)
		if exit.Cause != event.CauseBudget || exhaustedFirst(h, nil) != h {
			t.Errorf("after %+v, got %+v", h, exit)
		}
	}
	if exhaustedFirst(stop, runtest.Why) != stop {
		t.Error("a stop that came first is not the cause")
	}
}
