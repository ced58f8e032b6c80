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
	r := newRoster(time.Hour)
	expect := func(when string, lost bool) {
		t.Helper()
		if r.lost(runtest.Holder) != lost || (len(r.live()) == 0) != lost {
			t.Fatalf("%s: lost is %v, and %d are live", when, !lost, len(r.live()))
		}
	}
	r.see(renewal(2))
	r.pass(9 * time.Second)
	r.doubt()
	r.pass(9 * time.Second)
	expect("with an outage in between", false)
	r.see(renewal(2))
	r.see(renewal(1))
	if !r.pass(time.Second) {
		t.Error("the loss was not reported as a change")
	}
	expect("with only old leases published again", true)
	r.see(renewal(3))
	expect("after it came back", false)
	released := renewal(4)
	released.Released = true
	r.see(released)
	expect("after its release", true)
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
	if live := o.Live(); len(live) != 1 || live[0].Holder != runtest.Holder {
		t.Fatalf("live: %+v", live)
	}
	bustest.Eventually(t, "the silent holder is lost", func() bool { return o.Lost(runtest.Holder) })
}
