package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/cluster"
	"github.com/bailey-runtime/bailey/internal/member"
)

func (o *operator) listCommand() *cobra.Command {
	return o.on(&cobra.Command{
		Use: "list", Short: "Show the nodes, credentials and tenants", Args: cobra.NoArgs, Example: "  bailey cluster list --dir fleet",
	}, func(_ context.Context, c *cluster.Cluster, _ []string) error {
		listing := c.List(time.Now())
		for _, warning := range listing.Warnings {
			o.chat("warning: %s", warning)
		}
		return result(&o.printer, listing, func(w io.Writer) {
			table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
			defer table.Flush()
			listNodes(table, listing.Nodes)
			listCredentials(table, listing.Credentials)
			listTenants(table, listing.Tenants)
		})
	})
}

func listNodes(w io.Writer, nodes []cluster.NodeStatus) {
	fmt.Fprintln(w, "NODE\tURL\tSTATE")
	for _, node := range nodes {
		state := "down: " + node.Problem
		if node.Up {
			state = "up, certified until " + node.Expires.Format(time.DateOnly)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", node.Name, node.URL(), state)
	}
}

func listCredentials(w io.Writer, credentials []cluster.Listed) {
	fmt.Fprintln(w, "\nROLE\tNAME\tSTATE\tWRITTEN TO")
	for _, c := range credentials {
		state := "active"
		if c.Revoked {
			state = "revoked"
		} else if c.Role == member.Reader {
			state = "reads " + cmp.Or(string(c.Tenant), "every tenant")
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", c.Word(), c.Name, state, c.Dir)
	}
}

func listTenants(w io.Writer, tenants []cluster.Terms) {
	if len(tenants) > 0 {
		fmt.Fprintln(w, "\nTENANT\tMAX RUNS\tQUEUE\tRETAIN\tSTORAGE\tGRANTED")
	}
	span := func(secs uint32, zero string) string {
		if secs == 0 {
			return zero
		}
		return (time.Duration(secs) * time.Second).String()
	}
	for _, t := range tenants {
		runs, granted := "any", fmt.Sprint(ceiling.Granted(t.Ceiling))
		if t.MaxRuns > 0 {
			runs = strconv.Itoa(int(t.MaxRuns))
		}
		if t.Revoked {
			granted = "revoked"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", t.Name, runs, span(t.QueueSecs, "default"), span(t.RetainSecs, "until gc"), t.Storage, granted)
	}
}
