package client

import (
	"context"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/schemas/host"
)

// Hosts returns the lease of each live host, with what it offers.
func (c *Client) Hosts(ctx context.Context) ([]host.Lease, error) {
	leases, err := lease.Current(ctx, c.bus, c.keys)
	return leases, c.explain(err)
}
