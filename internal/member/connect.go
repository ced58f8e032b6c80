package member

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Inbox is the prefix of the subjects on which a member of the services' account
// gets its replies. No other member may listen there.
func Inbox(role Role, name string) string { return "_INBOX." + string(role) + "." + name }

// Connect dials url, or else the credential's own servers.
func (c Credential) Connect(url string) (*bus.Bus, error) {
	// A node that lost power closes no connection. Only its silence tells, and a
	// service must hear that within a lease. A person's link may be slow.
	ping := 3 * time.Second
	if _, service := c.Role.Service(); service {
		ping = time.Second
	}
	options := []nats.Option{
		nats.RootCAs(c.CA()), nats.Name("bailey " + string(c.Role) + " " + c.Name),
		nats.PingInterval(ping), nats.MaxPingsOutstanding(3), nats.Timeout(2 * ping),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
	}
	if !c.Outside() {
		options = append(options, nats.CustomInboxPrefix(Inbox(c.Role, c.Name)))
	}
	b, err := bus.ConnectServer(cmp.Or(url, strings.Join(c.Servers, ",")), c.NATSCreds(), options...)
	if err == nil && !c.Outside() {
		b.SpanTenants()
	}
	return b, err
}

// Await is Connect, but waits for a server to come up. It calls waiting with each failure.
func (c Credential) Await(ctx context.Context, url string, waiting func(error)) (*bus.Bus, error) {
	for {
		b, err := c.Connect(url)
		if !problem.Is(err, bus.Unreachable) {
			return b, err
		}
		waiting(err)
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(250 * time.Millisecond):
		}
	}
}
