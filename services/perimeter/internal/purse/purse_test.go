package purse

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/money"
)

var oneCall = event.Usage{APICalls: 1}

func capped(limit uint64) event.Usage {
	return event.Usage{Commands: math.MaxUint64, APICalls: math.MaxUint64, MoneyMillionths: limit}
}

func spent(sum uint64) event.Usage { return event.Usage{APICalls: 1, MoneyMillionths: sum} }

// attempt is a call of Reserve that has returned or is waiting.
type attempt struct {
	hold *Hold
	err  error
	done atomic.Bool
}

func try(ctx context.Context, p *Purse, quote Quote) *attempt {
	a := &attempt{}
	go func() {
		a.hold, a.err = p.Reserve(ctx, oneCall, quote)
		a.done.Store(true)
	}()
	synctest.Wait()
	return a
}

func (a *attempt) waiting() bool {
	synctest.Wait()
	return !a.done.Load()
}

func (a *attempt) granted(t *testing.T) *Hold {
	t.Helper()
	if a.waiting() || a.err != nil {
		t.Fatalf("not granted: %v", a.err)
	}
	return a.hold
}

func (a *attempt) refused(t *testing.T, want Exhausted) {
	t.Helper()
	if a.waiting() {
		t.Fatal("still waiting")
	}
	if got, ok := errors.AsType[*Exhausted](a.err); !ok || *got != want {
		t.Fatalf("got %#v, want %+v", a.err, want)
	}
}

func TestFiftyCallsAtOnceAndThenANewBox(t *testing.T) {
	p := New(capped(uint64(money.Dollar)), event.Usage{})
	var passed atomic.Int32
	var calls sync.WaitGroup
	for range 50 {
		calls.Go(func() {
			if hold, err := p.Reserve(t.Context(), oneCall, Flat(10*money.Cent)); err == nil {
				passed.Add(1)
				hold.Settle(hold.Reserved())
			}
		})
	}
	calls.Wait()
	_, err := New(capped(uint64(money.Dollar)), p.Used()).Reserve(t.Context(), oneCall, Flat(1))
	if passed.Load() != 10 || err == nil || err.Error() != "the run has spent $1.00 of its $1.00, and this call could cost $0.000001" {
		t.Errorf("%d passed; the new box got %v", passed.Load(), err)
	}
}

func TestPaidCallsWaitInOrderAndFreeOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ctx := New(capped(100), event.Usage{}), t.Context()
		first := try(ctx, p, Flat(60)).granted(t)
		large, small := try(ctx, p, Flat(80)), try(ctx, p, Flat(20))
		try(ctx, p, nil).granted(t)
		try(ctx, p, Flat(101)).refused(t, Exhausted{Money, 100, 0, 101})
		if !large.waiting() || !small.waiting() {
			t.Fatal("a call did not wait its turn")
		}
		first.Settle(spent(10))
		second := large.granted(t)
		if !small.waiting() {
			t.Fatal("the small call did not wait for the large one")
		}
		second.Settle(spent(75))
		small.refused(t, Exhausted{Money, 100, 85, 20})
	})
}

func TestAClientThatLeavesIsNotChargedAndBlocksNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(capped(100), event.Usage{})
		try(t.Context(), p, Flat(60)).granted(t)
		ctx, leave := context.WithCancel(t.Context())
		leaver, next := try(ctx, p, Flat(80)), try(t.Context(), p, Flat(20))
		leave()
		next.granted(t)
		if !errors.Is(leaver.err, context.Canceled) || p.Used() != (event.Usage{APICalls: 2, MoneyMillionths: 80}) {
			t.Errorf("%v, with %+v used", leaver.err, p.Used())
		}
	})
}

func TestACrampedCallWaitsOnlyIfThatHelps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ctx := New(capped(100), event.Usage{}), t.Context()
		var last money.Amount
		elastic := func(left money.Amount) (money.Amount, bool, bool) {
			last = min(left, 200)
			return last, left < 200, true
		}
		try(ctx, p, nil).granted(t)
		first := try(ctx, p, Flat(60)).granted(t)
		try(ctx, p, func(money.Amount) (money.Amount, bool, bool) { return 1, true, true }).granted(t).Settle(event.Usage{})
		second := try(ctx, p, elastic)
		if !second.waiting() {
			t.Fatal("it did not wait")
		}
		first.Settle(spent(10))
		if got := second.granted(t).Reserved(); got != spent(90) || last != 90 {
			t.Errorf("reserved %+v; the last quote was %d", got, last)
		}
	})
}

func TestCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ctx := New(event.Usage{APICalls: 3, MoneyMillionths: 10}, oneCall), t.Context()
		connection := try(ctx, p, nil).granted(t)
		paid := try(ctx, p, Flat(1)).granted(t)
		next := try(ctx, p, nil)
		paid.Settle(event.Usage{})
		next.granted(t)
		// Nobody waits for a hold that has no money.
		try(ctx, p, nil).refused(t, Exhausted{APICalls, 3, 3, 1})
		connection.Settle(event.Usage{})
		try(ctx, p, nil).granted(t)
		if _, err := p.Reserve(ctx, event.Usage{Commands: 1}, nil); err == nil || err.Error() != "the run has used 0 of its 0 commands" {
			t.Error(err)
		}
	})
}

func TestSettlingAboveTheReservationCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ctx := New(capped(100), event.Usage{}), t.Context()
		hold := try(ctx, p, Flat(10)).granted(t)
		hold.Settle(spent(150))
		hold.Settle(spent(150))
		try(ctx, p, func(money.Amount) (money.Amount, bool, bool) { return 1, false, true }).refused(t, Exhausted{Money, 100, 150, 1})
		try(ctx, p, nil).granted(t)
	})
}

func TestNoLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(capped(math.MaxUint64), spent(5))
		try(t.Context(), p, Flat(money.Max)).granted(t)
		try(t.Context(), p, Flat(money.Max)).granted(t)
	})
}

// Time in the bubble is not real, so the sleeps only order the calls.
func TestNoLimitIsEverPassed(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 20))
			limit := event.Usage{APICalls: 1 + random.Uint64N(60), MoneyMillionths: random.Uint64N(1000)}
			p := New(limit, event.Usage{})
			var mu sync.Mutex
			var exposed event.Usage
			var calls sync.WaitGroup
			for range 50 {
				most, share := money.Amount(random.Uint64N(5)*40), random.Uint64N(5)
				start, patience, length := random.Int64N(50), random.Int64N(40), random.Int64N(20)
				calls.Go(func() {
					time.Sleep(time.Duration(start))
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(patience*patience*patience))
					defer cancel()
					hold, err := p.Reserve(ctx, oneCall, func(left money.Amount) (money.Amount, bool, bool) {
						return max(most/4, min(most, left)), left < most/2, left >= most/4
					})
					if err != nil {
						return
					}
					mu.Lock()
					if exposed = exposed.Plus(hold.Reserved()); exposed.Minus(limit) != (event.Usage{}) {
						t.Errorf("seed %d: %+v passes %+v", seed, exposed, limit)
					}
					mu.Unlock()
					time.Sleep(time.Duration(length))
					cost := spent(hold.Reserved().MoneyMillionths * share / 4)
					mu.Lock()
					exposed = exposed.Minus(hold.Reserved()).Plus(cost)
					mu.Unlock()
					hold.Settle(cost)
				})
			}
			calls.Wait()
			if p.Used() != exposed {
				t.Errorf("seed %d: the purse has %+v, the calls %+v", seed, p.Used(), exposed)
			}
		})
	}
}
