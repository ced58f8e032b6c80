package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// pretence asks what would happen on hosts that offered less. It can only take away.
type pretence struct{ namespacesOnly, offline bool }

func (p *pretence) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.namespacesOnly, "namespaces-only", false, "refuse what a host with nothing above namespaces would")
	cmd.Flags().BoolVar(&p.offline, "offline", false, "refuse what a host with no network would")
}

// resolution is where and how a manifest would run.
type resolution struct {
	ManifestID       digest.Digest  `json:"manifest_id"`
	Grant            grant.Grant    `json:"grant"`
	Floor            manifest.Floor `json:"isolation_floor"`
	Host             host.ID        `json:"host"`
	Draining         bool           `json:"host_draining,omitzero"`
	Rung             manifest.Rung  `json:"rung"`
	SecurityBoundary bool           `json:"security_boundary"`
	Limits           host.Limits    `json:"limits"`
	// Tools says where a call of each would run.
	Tools map[manifest.ToolName]resolution `json:"tools,omitempty"`
}

func (p pretence) of(offer host.Offer) host.Offer {
	offer.Network = offer.Network && !p.offline
	offer.Rungs = slices.DeleteFunc(slices.Clone(offer.Rungs), func(r host.RungOffer) bool {
		return p.namespacesOnly && r.Rung != manifest.RungNamespace && r.Rung != manifest.RungProcess
	})
	return offer
}

// probed returns the hosts once they have tried the rungs that m needs, and no other.
func (p pretence) probed(ctx context.Context, c *client.Client, m manifest.Manifest) ([]host.Lease, error) {
	leases, err := c.Leases(ctx)
	for err == nil {
		var needed []manifest.Rung
		for _, lease := range leases {
			needed = append(needed, p.of(lease.Offer).Unprobed(m)...)
		}
		if needed == nil {
			break
		}
		leases, err = c.Probe(ctx, host.Probe{Rungs: needed})
	}
	return leases, err
}

// resolve fails if no host could run m, or a call of one of its tools.
func (p pretence) resolve(ctx context.Context, c *client.Client, m manifest.Manifest) (resolution, error) {
	r, err := p.place(ctx, c, m)
	if err != nil {
		return r, err
	}
	r.Tools = map[manifest.ToolName]resolution{}
	for _, name := range m.ToolNames() {
		call, err := manifest.Inherit(m, manifest.Unrestricted()).ForTool(name)
		if err == nil {
			r.Tools[name], err = p.place(ctx, c, call)
		}
		if err != nil {
			return r, fmt.Errorf("tools.%s: %w", name, err)
		}
	}
	return r, nil
}

func (p pretence) place(ctx context.Context, c *client.Client, m manifest.Manifest) (resolution, error) {
	leases, err := p.probed(ctx, c, m)
	if err != nil {
		return resolution{}, err
	}
	draining, err := c.Draining(ctx)
	if err != nil {
		return resolution{}, err
	}
	// A host that is draining is named only if no other will do: the run would wait for it.
	last := map[bool]int{true: 1}
	slices.SortStableFunc(leases, func(a, b host.Lease) int { return last[draining[a.Holder.Host]] - last[draining[b.Holder.Host]] })
	for i, lease := range leases {
		offer := p.of(lease.Offer)
		leases[i].Offer = offer
		rung, missing := offer.Match(m)
		if missing == nil {
			return resolution{
				ManifestID: m.ID(), Grant: m.Grant, Floor: m.EffectiveFloor(), Host: lease.Holder.Host, Draining: draining[lease.Holder.Host],
				Rung: rung.Rung, SecurityBoundary: rung.Rung.SecurityBoundary(), Limits: offer.Limits(rung, m.Resources),
			}, nil
		}
	}
	return resolution{}, cmp.Or(host.GapAcross(leases, m), noHost)
}

var noHost = problem.Refused("no_host", "no host is alive").Fix("start one with `bailey serve perimeter`, and its --creds or --server")

func (a *app) resolveCommand() *cobra.Command {
	var (
		flags   manifestFlags
		pretend pretence
		m       manifest.Manifest
	)
	cmd := &cobra.Command{
		Use: "resolve [--manifest FILE]", Short: "Say which rung would run a manifest, or why none would", Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			plan, err := flags.build(manifest.Default(), toLookAt)
			m = plan.Manifest
			return err
		},
	}
	flags.register(a, cmd)
	pretend.register(cmd)
	cmd.RunE = a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
		r, err := pretend.resolve(ctx, c, m)
		if err != nil {
			return err
		}
		return result(&a.printer, r, func(w io.Writer) {
			effective := manifest.Inherit(m, manifest.Unrestricted())
			fmt.Fprintf(w, "manifest %s (%s) would run on %s on %s\n%s\n",
				r.ManifestID.Short(), describeFloor(r.Floor, r.Rung), r.Rung, r.Host, describeLimits(effective, r.Rung, r.Limits))
			if r.Draining {
				fmt.Fprintf(w, "it would wait until `bailey hosts undrain %s`\n", r.Host)
			}
			for _, name := range m.ToolNames() {
				fmt.Fprintf(w, "the tool %s (%s) would run on %s on %s\n", name, describeFloor(r.Tools[name].Floor, r.Tools[name].Rung), r.Tools[name].Rung, r.Tools[name].Host)
			}
		})
	})
	return cmd
}

func describeFloor(floor manifest.Floor, rung manifest.Rung) string {
	if !rung.SecurityBoundary() {
		return "floor " + floor.String() + " waived: NO security boundary"
	}
	return "floor " + floor.String()
}
