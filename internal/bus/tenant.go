package bus

import (
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/schemas/event"
)

// TenantAPI is where the services' account finds the JetStream API of a tenant's
// account. NATS takes no subject of this shape for a reply or a delivery.
func TenantAPI(tenant event.Tenant) string { return "$JS." + string(tenant) + ".API" }

// maxViews bounds what junk that names new tenants can make a service remember.
const maxViews = 1024

type views struct {
	mu sync.Mutex
	of map[event.Tenant]*Bus
}

// SpanTenants tells For that each tenant has an account of its own. Call it before sharing b.
func (b *Bus) SpanTenants() { b.views = &views{of: map[event.Tenant]*Bus{}} }

// For is the way to a tenant's output, input and blobs, and to the readers of
// its output. The streams of runs and audit are reached through b itself.
// It does no I/O, and shares b's connection.
func (b *Bus) For(tenant event.Tenant) *Bus {
	if b.views == nil {
		return b
	}
	b.views.mu.Lock()
	defer b.views.mu.Unlock()
	view, known := b.views.of[tenant]
	if !known {
		api := TenantAPI(tenant) + "."
		js, _ := jetstream.NewWithAPIPrefix(b.Conn, api, jetstream.WithDefaultTimeout(callTimeout)) // only an empty prefix fails
		view = &Bus{Conn: b.Conn, JS: guarded{js, b.refusals}, api: api, refusals: b.refusals}
		if len(b.views.of) < maxViews {
			b.views.of[tenant] = view
		}
	}
	return view
}
