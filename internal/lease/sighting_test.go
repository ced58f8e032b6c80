package lease

import (
	"context"
	"sync"
	"testing"

	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestALeaseThatIsBeingRenewedIsNotMissed(t *testing.T) {
	b := bustest.Start(t)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for _, id := range []host.ID{"a", "b"} {
		h := NewHolder(b, runtest.Signer(trust.Perimeter), host.Holder{Host: id}, MaxPeriod)
		if err := h.Renew(ctx, runtest.Offer(1)); err != nil {
			t.Fatal(err)
		}
		renewing.Go(func() {
			for h.Renew(ctx, runtest.Offer(1)) == nil {
				continue
			}
		})
	}
	for i := range 100 {
		if leases, err := Current(ctx, b, runtest.Keyring()); len(leases) != 2 {
			t.Fatalf("read %d gave %d leases, %v", i, len(leases), err)
		}
	}
}
