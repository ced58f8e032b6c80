package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/host"
)

type hostList struct {
	Hosts []client.Host `json:"hosts"`
}

func (a *app) hostsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "hosts", Short: "List the hosts, with what they offer and how full they are", Args: cobra.NoArgs,
		Long: `List the hosts, with what they offer and how full they are.
Only a ready host takes runs. A rung with a ? is tried when a run first needs it.
In a fleet this needs the operator's credential.`,
		Example: `  bailey hosts --creds cluster/members/operator
  bailey hosts drain kvm-3 --wait --creds cluster/members/operator`,
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			hosts, err := c.Hosts(ctx)
			if err != nil {
				return err
			}
			return result(&a.printer, hostList{hosts}, func(w io.Writer) { printHosts(w, hosts, time.Now()) })
		}),
	}
	cmd.AddCommand(a.drainCommand(), a.undrainCommand())
	return cmd
}

func printHosts(w io.Writer, hosts []client.Host, now time.Time) {
	if len(hosts) == 0 {
		fmt.Fprintln(w, "no host is known;", noHost.Hint)
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "HOST\tSTATE\tBOXES\tMEMORY\tCPUS\tSEEN\tRUNGS\tLABELS")
	for _, h := range hosts {
		state := string(h.State)
		if h.Draining && h.State != client.HostDraining && h.State != client.HostDrained {
			state += ",draining"
		}
		if h.State == client.HostAbsent {
			fmt.Fprintf(table, "%s\t%s\t-\t-\t-\t-\t-\t-\n", h.ID, state)
			continue
		}
		var rungs []string
		for _, rung := range h.Rungs {
			rungs = append(rungs, string(rung))
		}
		for _, rung := range h.Untried {
			rungs = append(rungs, string(rung)+"?")
		}
		const gib = 1 << 30
		fmt.Fprintf(table, "%s\t%s\t%d/%d\t%.1f/%.1fG\t%s/%s\t%s ago\t%s\t%s\n", h.ID, state, h.Load.Boxes, h.Capacity.Boxes,
			float64(h.Load.Memory)/gib, float64(h.Capacity.Memory)/gib, h.Load.CPUs, h.Capacity.CPUs,
			max(now.Sub(h.LastSeen), 0).Round(time.Second),
			printable.Line(cmp.Or(strings.Join(rungs, ","), "-")), printable.Line(cmp.Or(h.Labels.String(), "-")))
	}
}

func (a *app) drainCommand() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use: "drain HOST", Short: "Move a host's runs elsewhere, and give it no more", Args: cobra.ExactArgs(1),
		Long: `Move a host's runs elsewhere, and give it no more until ` + "`bailey hosts undrain`" + `.
Each run is checkpointed, and its program starts again on another host, or waits for one.
That does not count against its reprovisions. The order outlasts a restart of the host.`,
		Example:           "  bailey hosts drain kvm-3 --wait && ssh kvm-3 reboot",
		ValidArgsFunction: a.completeHost,
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			h, err := c.Drain(ctx, host.ID(args[0]))
			if err == nil && wait {
				slow := time.AfterFunc(patience, func() { a.chat("waiting for %s to give up its boxes; the drain goes on without this command", args[0]) })
				h, err = c.AwaitDrained(ctx, h.ID)
				slow.Stop()
			}
			if err != nil {
				return err
			}
			return result(&a.printer, h, func(w io.Writer) {
				fmt.Fprintf(w, "%s is %s, and takes no run until `bailey hosts undrain %[1]s`\n", h.ID, h.State)
			})
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "return only once the host has no box")
	return cmd
}

func (a *app) undrainCommand() *cobra.Command {
	return &cobra.Command{
		Use: "undrain HOST", Short: "Let a drained host take runs again", Args: cobra.ExactArgs(1),
		Example: "  bailey hosts undrain kvm-3", ValidArgsFunction: a.completeHost,
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			h, err := c.Undrain(ctx, host.ID(args[0]))
			if err != nil {
				return err
			}
			return result(&a.printer, h, func(w io.Writer) { fmt.Fprintf(w, "%s is %s, and no longer being drained\n", h.ID, h.State) })
		}),
	}
}

func (a *app) completeHost(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if c, err := a.connect(cmd.Context(), false); err == nil {
		defer c.Close()
		hosts, _ := c.Hosts(cmd.Context()) // completion has no way to show an error
		for _, h := range hosts {
			if len(args) == 0 {
				names = append(names, cobra.CompletionWithDesc(string(h.ID), string(h.State)))
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
