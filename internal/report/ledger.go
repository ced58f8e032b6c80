package report

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// maxPending is more effects than a gateway carries at once. Any beyond it count as unfinished.
const maxPending = 16384

// ledger pairs each effect with its end, and counts both.
type ledger struct {
	hosts, models, irreversible, commands, denied, expected tally
	transfers                                               tally
	execs                                                   execs
	unpriced, unread                                        uint64
	// used is as the fold has it. held is the part of it that pending effects have reserved.
	used, held event.Usage
	pending    map[ticket]pending
}

// ticket names a child by its id, since a later box may settle for it, and any other effect by its step.
type ticket struct {
	step  uint64
	child event.RunID
}

type pending struct {
	reserved event.Usage
	rows     []*Row
	exec     *Exec
}

func (l *ledger) book(at time.Time, data event.Data) (marks Marks) {
	switch data := data.(type) {
	case event.EffectAllowed:
		l.allow(at, data)
		if data.Effect.Class != route.ReversibleCheap {
			marks.Irreversible = 1
		}
	case event.BudgetCharged:
		l.charge(at, data)
	case event.EffectDenied:
		marks.Denials = l.deny(at, data)
	case event.CheckpointSaved:
		marks.Checkpoints = 1
	case event.BoxDied, event.BoxLost:
		// What the box had reserved stays spent.
		maps.DeleteFunc(l.pending, func(t ticket, p pending) bool {
			if t.child == "" {
				l.held = l.held.Minus(p.reserved)
			}
			return t.child == ""
		})
	case event.RunEnded:
		l.pending, l.held = nil, event.Usage{}
	}
	return marks
}

func (l *ledger) allow(at time.Time, allowed event.EffectAllowed) {
	e := allowed.Effect
	var rows []*Row
	count := func(t *tally, name string) {
		rows = append(rows, t.count(at, Row{Name: printable.Clip(name, maxName)}, 1))
	}
	network := e.Kind == event.EffectConnect || e.Kind == event.EffectRequest
	if network {
		count(&l.hosts, address(e))
	}
	if e.Kind == event.EffectConnect {
		l.unread++
	}
	if e.Model != "" {
		count(&l.models, e.Model)
	}
	var exec *Exec
	switch {
	case e.Class != route.ReversibleCheap:
		count(&l.irreversible, describe(e))
	case e.Kind == event.EffectExec:
		exec, rows = l.execs.start(at, e), append(rows, &l.execs.all)
	case e.Kind == event.EffectRead, e.Kind == event.EffectWrite, e.Kind == event.EffectList:
		count(&l.transfers, describe(e))
	case !network && e.Kind != event.EffectSpawn:
		count(&l.commands, describe(e))
	}
	if e.Kind == event.EffectPull {
		return
	}
	l.used = l.used.Plus(allowed.Reserved)
	if e.Kind == event.EffectLex {
		return
	}
	for _, row := range rows {
		row.add(Totals{Unfinished: 1, Cost: money.Amount(allowed.Reserved.MoneyMillionths)})
		for _, secret := range e.Secrets {
			if !slices.Contains(row.Secrets, secret) && len(row.Secrets) < manifest.MaxSecrets {
				row.Secrets = append(slices.Clip(row.Secrets), secret)
			}
		}
	}
	key := ticket{step: allowed.Number}
	if allowed.Child != nil {
		key = ticket{child: allowed.Child.Run}
	}
	if l.pending == nil {
		l.pending = map[ticket]pending{}
	}
	if len(l.pending) < maxPending {
		l.pending[key], l.held = pending{allowed.Reserved, rows, exec}, l.held.Plus(allowed.Reserved)
	}
}

func (l *ledger) charge(at time.Time, charged event.BudgetCharged) {
	key, result := ticket{step: charged.Of}, charged.Result
	if charged.Child != nil {
		key = ticket{child: charged.Child.Run}
	}
	p := l.pending[key]
	delete(l.pending, key)
	l.used, l.held = l.used.Minus(charged.Released).Plus(charged.Cost), l.held.Minus(p.reserved)
	if result.Unsettled {
		l.unpriced++
	}
	tokens := result.Tokens
	end := Totals{
		Sent: result.BytesSent, Received: result.BytesReceived, Cost: money.Amount(charged.Cost.MoneyMillionths),
		TokensIn: sum(tokens.Input, tokens.CacheRead, tokens.CacheWrite, tokens.CacheWrite1h), TokensOut: tokens.Output,
	}
	if result.Problem != nil || result.Status >= 400 || result.ExitCode != nil && *result.ExitCode != 0 {
		end.Failed = 1
	}
	if streams := result.Streams; streams != nil {
		end.Sent, end.Received = streams.Stdin.Bytes, sum(streams.Stdout.Bytes, streams.Stderr.Bytes)
	}
	if p.exec != nil {
		p.exec.end(at, result)
	}
	for _, row := range p.rows {
		row.Unfinished--
		row.Cost = row.Cost.Minus(money.Amount(charged.Released.MoneyMillionths))
		row.add(end)
	}
}

// deny returns how many unexpected denials the event stands for.
func (l *ledger) deny(at time.Time, denied event.EffectDenied) uint64 {
	e, n := denied.Effect, max(denied.Count, 1)
	if e.Kind == event.EffectStart || e.Kind == event.EffectCheckpoint {
		return 0 // The timeline has these.
	}
	into, unexpected := &l.denied, n
	if denied.Expected {
		into, unexpected = &l.expected, 0
	}
	if e.Kind == event.EffectUnlisted {
		into.rest.Count = sum(into.rest.Count, n)
		return unexpected
	}
	if denied.Count > 0 {
		e.Exec = nil // It is only the first of the commands that are counted.
	}
	like := Row{Name: printable.Clip(describe(e), maxName), Grave: e.Class != route.ReversibleCheap}
	if why := denied.Problem; why != nil {
		like.Why, like.Hint = printable.Clip(why.Message, maxReason), printable.Clip(why.Hint, maxReason)
	}
	into.count(at, like, n)
	return unexpected
}

func address(e event.Effect) string {
	if e.Port == 0 {
		return e.Host
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
}

// describe names an effect so that those which are alike get one name.
func describe(e event.Effect) string {
	if e.Kind == event.EffectRequest {
		return strings.TrimSpace(string(e.Method) + " " + strings.TrimSuffix(address(e), ":443") + e.Path)
	}
	return strings.TrimSpace(cmp.Or(e.Function, string(e.Kind)) + " " + cmp.Or(e.Target, command(e), address(e)))
}
