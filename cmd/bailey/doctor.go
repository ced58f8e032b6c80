package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/version"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

type diagnosis struct {
	Version       string            `json:"version"`
	DaemonVersion string            `json:"daemon_version,omitempty"`
	Home          home.Dir          `json:"home,omitempty"`
	FreeBytes     uint64            `json:"free_bytes,omitempty"`
	AuditorKeys   []trust.PublicKey `json:"auditor_keys"`
	KeysPinned    bool              `json:"auditor_keys_pinned"`
	Hosts         []hostReport      `json:"hosts"`
	// HostsHidden is true for a fleet's tenant or reader, who learns nothing of the hosts.
	HostsHidden bool `json:"hosts_hidden,omitzero"`
	// Problem is why a plain `bailey run` would be refused, if it would.
	Problem *problem.Problem `json:"problem,omitempty"`
}

type hostReport struct {
	Host     host.ID `json:"host"`
	Draining bool    `json:"draining,omitzero"`
	host.Offer
}

func (a *app) doctorCommand() *cobra.Command {
	var fresh bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Show what the hosts can enforce, and how to fix what they cannot", Args: cobra.NoArgs,
		Long: "Show what the hosts can enforce, and how to fix what they cannot.\nExit 8 if a plain `bailey run` would be refused.",
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			slow := time.AfterFunc(patience/2, func() { a.chat("booting a box on each rung; the results are remembered") })
			d, err := diagnose(ctx, c, fresh)
			slow.Stop()
			if err != nil {
				return err
			}
			if d.Problem != nil {
				a.status = d.Problem.Code.ExitStatus()
			}
			return result(&a.printer, d, d.print)
		}),
	}
	cmd.Flags().BoolVar(&fresh, "probe", false, "boot a box on each rung again, whatever is remembered")
	return cmd
}

func diagnose(ctx context.Context, c *client.Client, fresh bool) (d diagnosis, err error) {
	d = diagnosis{Version: version.String(), DaemonVersion: c.DaemonVersion(), Hosts: []hostReport{}}
	d.AuditorKeys, d.KeysPinned = c.AuditorKeys()
	leases, err := c.Probe(ctx, host.Probe{Rungs: manifest.Rungs(), Fresh: fresh})
	if d.HostsHidden = problem.Is(err, client.HostsHidden); d.HostsHidden {
		return d, nil
	} else if err != nil {
		return d, err
	}
	draining, err := c.Draining(ctx)
	if err != nil {
		return d, err
	}
	for _, lease := range leases {
		d.Hosts = append(d.Hosts, hostReport{Host: lease.Holder.Host, Draining: draining[lease.Holder.Host], Offer: lease.Offer})
	}
	if _, err := (pretence{}).resolve(ctx, c, manifest.Default()); err != nil {
		d.Problem = problem.From(err)
	}
	if d.DaemonVersion == "" {
		return d, nil
	}
	if d.Home, err = home.Find(""); err != nil {
		return d, err
	}
	reserve, err := diskspace.FromEnv(string(d.Home))
	if err != nil {
		return d, err
	}
	if err := reserve.Room(0); err != nil {
		d.Problem = problem.From(err)
	}
	free, err := reserve.Free()
	d.FreeBytes = uint64(free)
	return d, err
}

func (d diagnosis) print(w io.Writer) {
	fmt.Fprintln(w, "bailey     ", d.Version)
	if d.DaemonVersion != "" {
		fmt.Fprintf(w, "home        %s (%s free)\n", printable.Line(string(d.Home)), size(int64(d.FreeBytes)))
	}
	if d.DaemonVersion != "" && d.DaemonVersion != d.Version {
		fmt.Fprintf(w, "daemon      %s; it is replaced when it is idle, or by `bailey down`\n", d.DaemonVersion)
	}
	for _, key := range d.AuditorKeys {
		fmt.Fprintln(w, "auditor key", key)
	}
	if !d.KeysPinned {
		fmt.Fprintln(w, "            as the bus announces it; ask its operator before you pin it")
	}
	for _, h := range d.Hosts {
		fmt.Fprintf(w, "\nhost %s: room for %d boxes, %s of memory, %s CPUs\n", h.Host, h.Capacity.Boxes, size(int64(h.Capacity.Memory)), h.Capacity.CPUs)
		if len(h.Labels) > 0 {
			fmt.Fprintf(w, "  labels        %s\n", printable.Line(h.Labels.String()))
		}
		if h.Draining {
			fmt.Fprintf(w, "  it takes no run until `bailey hosts undrain %s`\n", h.Host)
		}
		for _, rung := range h.Rungs {
			printRung(w, rung)
		}
	}
	if d.HostsHidden {
		fmt.Fprintln(w, "\nthe fleet takes this credential; only its operator can see its hosts\n`bailey run -- true` shows whether a run starts, or why not")
		return
	}
	if d.Problem != nil {
		fmt.Fprintf(w, "\na run would be refused: %s\nfix: %s\n", d.Problem.Message, d.Problem.Hint)
		return
	}
	fmt.Fprintln(w, "\nready to run")
}

func printRung(w io.Writer, rung host.RungOffer) {
	gap := func(indent, name, verdict string, why *problem.Problem) {
		fmt.Fprintf(w, "%s%-13s %s: %s\n", indent, name, verdict, printable.Line(why.Message))
		fmt.Fprintf(w, "%s%-13s fix: %s\n", indent, "", strings.ReplaceAll(why.Hint, "\n", "\n"+indent+strings.Repeat(" ", 19)))
	}
	detail := ""
	if rung.Detail != "" {
		detail = " (" + printable.Line(rung.Detail) + ")"
	}
	defer func() {
		for _, warning := range rung.Warnings {
			gap("    ", "", "WARNING", warning)
		}
	}()
	switch {
	case rung.Gap != nil:
		gap("  ", string(rung.Rung), "not offered"+detail, rung.Gap)
		return
	case !rung.Rung.SecurityBoundary():
		fmt.Fprintf(w, "  %-13s offered by name only: it is no security boundary%s\n", rung.Rung, detail)
		return
	}
	fmt.Fprintf(w, "  %-13s offered; meets the floor %s%s\n", rung.Rung, rung.Rung.Floor(), detail)
	for name, by := range rung.Limits.All() {
		if by.Gap != nil {
			gap("    ", "--"+string(name), "cannot be enforced", by.Gap)
		} else {
			fmt.Fprintf(w, "    %-11s %s\n", "--"+name, by.Method)
		}
	}
}
