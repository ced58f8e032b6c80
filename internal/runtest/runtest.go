// Package runtest makes the events of a run, for tests of what decides on them.
package runtest

import (
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Fixed values that tests can compare against.
var (
	Now    = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	Holder = host.Holder{Host: "host-a", Process: "first"}
	Why    = problem.Failed("test", "because").Fix("do this")
)

// Signer is a service's key, the same in every test.
func Signer(service trust.Service) trust.Signer {
	return trust.NewSigner(service, digest.Of([]byte(service)))
}

// Keyring trusts each service's Signer.
func Keyring() trust.Keyring {
	ring := trust.Keyring{}
	for _, service := range append(trust.Services(), trust.Operator) {
		ring[service] = []trust.PublicKey{Signer(service).Public()}
	}
	return ring
}

// Input is data as its first writer would have written it at Now.
func Input(data event.Data) fold.Input {
	return fold.Input{Event: event.Event{Writer: Writer(data), Time: Now, Data: data}, Stored: Now}
}

// Writer is the first service that may write data, or "" for a client.
func Writer(data event.Data) trust.Service {
	for _, kind := range event.Kinds() {
		if kind.Type == event.TypeOf(data) && kind.Writers != nil {
			return kind.Writers[0]
		}
	}
	return ""
}

// Then folds events that must be accepted.
func Then(t testing.TB, run fold.Run, events ...event.Data) fold.Run {
	t.Helper()
	for _, data := range events {
		var err error
		if run, err = run.Apply(Input(data)); err != nil {
			t.Fatalf("%s is void: %v", event.TypeOf(data), err)
		}
	}
	return run
}

// Request asks to run `true` under m.
func Request(m manifest.Manifest) event.RunRequested {
	return event.RunRequested{Manifest: m, Program: event.Program{Argv: []string{"true"}}}
}

// Next is the event that takes a run one step towards exiting with 0.
func Next(run fold.Run) event.Data {
	switch run.Phase {
	case fold.Requested:
		m := run.Request.Manifest
		return event.RunAdmitted{
			Attempt: 1, Request: run.RequestDigest, ManifestID: m.ID(), Effective: manifest.Inherit(m, manifest.Unrestricted()), Check: event.CheckNone,
		}
	case fold.Admitted, fold.Queued:
		return event.RunPlaced{Attempt: run.Attempt, Request: run.RequestDigest, Holder: Holder, Rung: manifest.RungNamespace}
	case fold.Placed:
		return event.BoxStarting{Box: run.Box(), Request: run.RequestDigest, Rung: run.Placement.Rung, SecurityBoundary: true}
	case fold.Running:
		return event.BoxExited{Box: run.Box(), Cause: event.CauseExited, ExitCode: new(0)}
	case fold.Down:
		return event.RunReprovisioning{Attempt: run.Attempt, Files: run.Files}
	default:
		return event.RunEnded{Attempt: run.Attempt, Outcome: event.GoalMet, ExitCode: new(0)}
	}
}

// Until follows Next as far as a phase.
func Until(t testing.TB, run fold.Run, phase fold.Phase) fold.Run {
	t.Helper()
	for run.Phase != phase {
		run = Then(t, run, Next(run))
	}
	return run
}

// At returns a run of m that has come straight to a phase.
func At(t testing.TB, id event.RunID, m manifest.Manifest, phase fold.Phase) fold.Run {
	t.Helper()
	return Until(t, Then(t, fold.Run{Key: event.Key{Tenant: event.LocalTenant, Run: id}}, Request(m)), phase)
}

// Offer is a host that offers the namespace and process rungs, with every limit on the first.
func Offer(boxes uint32) host.Offer {
	by := host.Enforcement{Method: host.CgroupV2}
	return host.Offer{
		Rungs: []host.RungOffer{
			{Rung: manifest.RungProcess},
			{Rung: manifest.RungNamespace, Limits: host.Enforcements{Memory: by, CPUs: by, Pids: by, Disk: host.Enforcement{Method: host.Polled}}},
		},
		Capacity: host.Capacity{Boxes: boxes, Memory: 8 << 30, CPUs: 4000},
	}
}

// Beget has a running parent ask for a child, and returns both, the child just requested.
func Beget(t testing.TB, parent fold.Run, id event.RunID, request event.RunRequested) (after, child fold.Run) {
	t.Helper()
	after = Then(t, parent, event.EffectAllowed{
		Step: event.Step{Box: parent.Box(), Number: parent.Step + 1}, Effect: event.Effect{Kind: event.EffectSpawn},
		Reserved: parent.Reservation(request.Manifest.Budget), Child: &event.Child{Run: id, Request: request},
	})
	return after, Then(t, fold.Run{Key: event.Key{Tenant: parent.Key.Tenant, Run: id}}, request)
}

// Spawn is Beget for a child that runs `true` under m.
func Spawn(t testing.TB, parent fold.Run, id event.RunID, m manifest.Manifest) (after, child fold.Run) {
	t.Helper()
	request, err := parent.ChildRequest(fold.Proposal{Manifest: m, Program: Request(m).Program})
	if err != nil {
		t.Fatal(err)
	}
	return Beget(t, parent, id, request)
}
