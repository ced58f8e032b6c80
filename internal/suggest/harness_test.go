package suggest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

const (
	online = "grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}\n"
	open   = "grant: {filesystem: ReadWrite, network: Full, exec: Sandboxed}\n"
)

func parsed(t testing.TB, text string) manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return m
}

// box plays a run. The fold accepts each event before the Run sees it.
type box struct {
	t     testing.TB
	seen  *Run
	state fold.Run
}

func start(t testing.TB, text string) *box { return begin(t, runtest.Request(parsed(t, text))) }

func begin(t testing.TB, request event.RunRequested) *box {
	b := &box{t: t, seen: NewRun(), state: fold.Run{Key: event.Key{Tenant: event.LocalTenant, Run: event.NewRunID()}}}
	b.then(request)
	for b.state.Phase != fold.Running {
		b.then(runtest.Next(b.state))
	}
	return b
}

func (b *box) then(data event.Data) {
	b.t.Helper()
	b.state = runtest.Then(b.t, b.state, data)
	b.seen.Add(data)
}

func (b *box) step() event.Step { return event.Step{Box: b.state.Box(), Number: b.state.Step + 1} }

func (b *box) effect(e event.Effect, reserved, cost event.Usage, result event.Result) {
	b.then(event.EffectAllowed{Step: b.step(), Effect: e, Reserved: reserved})
	b.then(event.BudgetCharged{Step: b.step(), Released: reserved, Cost: cost, Result: result})
}

var oneCall = event.Usage{APICalls: 1}

func (b *box) connect(host string, port uint16) *box {
	b.effect(event.Effect{Kind: event.EffectConnect, Host: host, Port: port}, oneCall, oneCall, event.Result{})
	return b
}

func requestTo(method, host, path string, keys ...manifest.SecretName) event.Effect {
	return event.Effect{Kind: event.EffectRequest, Host: host, Port: 443, Method: route.Method(method), Path: printable.Clip(path, 512), Secrets: keys}
}

func (b *box) request(method, host, path string, keys ...manifest.SecretName) *box {
	b.effect(requestTo(method, host, path, keys...), oneCall, oneCall, event.Result{Status: 200})
	return b
}

func (b *box) model(host string, reserved, cost, tokens uint64, keys ...manifest.SecretName) *box {
	e := requestTo("POST", host, "/v1/messages", keys...)
	e.Model = "m"
	b.effect(e, event.Usage{APICalls: 1, MoneyMillionths: reserved}, event.Usage{APICalls: 1, MoneyMillionths: cost}, event.Result{Tokens: event.Tokens{Output: tokens}})
	return b
}

func (b *box) beget(request event.RunRequested) {
	child := &event.Child{Run: event.NewRunID(), Request: request}
	reserved := b.state.Reservation(request.Manifest.Budget)
	b.then(event.EffectAllowed{Step: b.step(), Effect: event.Effect{Kind: event.EffectSpawn}, Reserved: reserved, Child: child})
	b.then(event.BudgetCharged{Step: b.step(), Released: reserved, Cost: oneCommand, Child: &event.ChildEnded{Run: child.Run, Outcome: event.GoalMet}})
}

// spawn reports whether the parent allows the child.
func (b *box) spawn(child manifest.Manifest) bool {
	request, err := b.state.ChildRequest(fold.Proposal{Manifest: child, Program: event.Program{Argv: []string{"true"}}})
	if err == nil {
		b.beget(request)
	}
	return err == nil
}

func (b *box) endAs(outcome event.Outcome) *Run {
	b.then(runtest.Next(b.state))
	b.then(event.RunEnded{Attempt: b.state.Attempt, Outcome: outcome})
	b.seen.Close(b.state, 0)
	return b.seen
}

func (b *box) end() *Run { return b.endAs(event.GoalMet) }

// suggested is the suggestion as a user gets it, through its text. It must narrow a lone run's manifest.
func suggested(t testing.TB, runs ...*Run) Suggestion {
	t.Helper()
	s, err := Least(runs, DefaultHeadroom)
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(s.Manifest)
	if err != nil {
		t.Fatal(err)
	}
	s.Manifest = parsed(t, string(text))
	if err := s.Manifest.CheckRunnable(); err != nil {
		t.Fatal(err)
	}
	if err := manifest.Narrow(runs[0].state.Manifest(), s.Manifest); err != nil && len(runs) == 1 {
		t.Fatalf("%v: %s", err, text)
	}
	return s
}

func is[T any](t *testing.T, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func says(t *testing.T, all []Note, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(fmt.Sprint(all), want) {
			t.Errorf("no %q in %v", want, all)
		}
	}
}

func passes(m manifest.Manifest, method, host, path string) bool {
	to := egress.Destination{Name: host, Port: 443}
	verdict := m.HTTP.Judge(route.Request{To: to, Method: route.Method(method), Path: path})
	return m.EgressPolicy().Allows(to) && verdict.Allowed && verdict.Class < route.IrreversibleConsequential
}
