package bus

import "github.com/bailey-runtime/bailey/schemas/event"

// For is the way to a tenant's output, input and blobs, and to the readers of
// its output. The streams of runs and audit are reached through b itself.
func (b *Bus) For(event.Tenant) *Bus { return b }
