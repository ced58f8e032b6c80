package lease

import (
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func renewal(n uint64) host.Lease {
	return host.Lease{Holder: runtest.Holder, Renewal: n, PeriodMillis: 10_000}
}

func TestAHolderIsLostOnlyAfterAFullPeriodOfAttention(t *testing.T) {
	r, key := newRoster(time.Hour), runtest.Signer(trust.Perimeter).Public()
	expect := func(when string, lost bool) {
		t.Helper()
		if r.lost(runtest.Holder) != lost || r.known()[0].Live == lost {
			t.Fatalf("%s: lost is %v, and it knows %+v", when, !lost, r.known())
		}
	}
	r.see(renewal(2), key)
	r.pass(9 * time.Second)
	r.doubt()
	r.pass(9 * time.Second)
	expect("with an outage in between", false)
	r.see(renewal(2), key)
	r.see(renewal(1), key)
	if !r.pass(time.Second) {
		t.Error("the loss was not reported as a change")
	}
	expect("with only old leases published again", true)
	r.see(renewal(3), key)
	expect("after it came back", false)
	released := renewal(4)
	released.Released = true
	r.see(released, key)
	expect("after its release", true)
	if !r.pass(3*MaxPeriod) || len(r.known()) != 0 {
		t.Error("it is never forgotten")
	}
}

func TestPatienceStartsAgainAfterDoubt(t *testing.T) {
	r := newRoster(time.Second)
	r.see(renewal(1), trust.PublicKey{})
	if r.pass(9 * time.Second); r.patient() {
		t.Error("patient before the longest period is over")
	}
	if r.pass(time.Second); !r.patient() {
		t.Error("never patient")
	}
	if r.doubt(); r.patient() {
		t.Error("patient just after an outage")
	}
}

func TestAHolderNeverHeardOfGetsThePeriodToo(t *testing.T) {
	r := newRoster(time.Second)
	r.pass(time.Minute)
	if r.lost(runtest.Holder) {
		t.Fatal("lost at once")
	}
	if r.pass(time.Second); !r.lost(runtest.Holder) {
		t.Fatal("never lost")
	}
}

func TestAnObserverBelievesOnlyPerimetersAndNoticesSilence(t *testing.T) {
	b := bustest.Start(t)
	forged := NewHolder(b, runtest.Signer(trust.Checker), host.Holder{Host: "forged"}, MaxPeriod)
	genuine := NewHolder(b, runtest.Signer(trust.Perimeter), runtest.Holder, MinPeriod)
	for _, h := range []*Holder{forged, genuine} {
		if err := h.Renew(t.Context(), runtest.Offer(1)); err != nil {
			t.Fatal(err)
		}
	}
	o, err := Observe(t.Context(), b, runtest.Keyring(), MaxPeriod, func() {})
	if err != nil {
		t.Fatal(err)
	}
	if live := o.Known(); len(live) != 1 || !live[0].Live || live[0].Holder != runtest.Holder {
		t.Fatalf("live: %+v", live)
	}
	bustest.Eventually(t, "the silent holder is lost", func() bool { return o.Lost(runtest.Holder) })
}
