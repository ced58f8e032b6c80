package netstack

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// pairWindow is how long after a denial the other half of its look-up may come.
	pairWindow = 2 * time.Second
	// maxVerdicts is more than can be undecided at once.
	maxVerdicts = 2 * (maxLookups + MaxConnections)
	// maxTypes is A, AAAA and HTTPS.
	maxTypes = 3
)

// verdicts asks about a name once for each look-up, though that is a query for each type of record.
type verdicts struct {
	ask func(ctx context.Context, name string) bool

	mu     sync.Mutex
	byName map[string]*verdict
}

type verdict struct {
	// types have been asked for. To ask for one again, once decided, begins another look-up.
	types   []dnsmessage.Type
	done    chan struct{}
	allowed bool
	decided time.Time
}

func newVerdicts(ask func(context.Context, string) bool) *verdicts {
	return &verdicts{ask: ask, byName: map[string]*verdict{}}
}

func (vs *verdicts) allows(ctx context.Context, name string, kind dnsmessage.Type) bool {
	v, first := vs.join(name, kind)
	if !first {
		<-v.done
		return v.allowed
	}
	defer close(v.done)
	allowed := vs.ask(ctx, name)
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if v.allowed, v.decided = allowed, time.Now(); allowed {
		delete(vs.byName, name)
	}
	return allowed
}

func (vs *verdicts) join(name string, kind dnsmessage.Type) (v *verdict, first bool) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if v = vs.byName[name]; v != nil {
		fresh := !slices.Contains(v.types, kind) && len(v.types) < maxTypes
		if fresh {
			v.types = append(v.types, kind)
		}
		if v.decided.IsZero() || fresh && time.Since(v.decided) < pairWindow {
			return v, false
		}
	}
	if len(vs.byName) >= maxVerdicts {
		maps.DeleteFunc(vs.byName, func(_ string, old *verdict) bool { return !old.decided.IsZero() })
	}
	v = &verdict{types: []dnsmessage.Type{kind}, done: make(chan struct{})}
	vs.byName[name] = v
	return v, true
}
