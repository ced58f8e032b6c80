package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/internal/cluster"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// operator is what the cluster commands share.
type operator struct {
	*app
	dir  string
	wait time.Duration
}

func (a *app) clusterCommand() *cobra.Command {
	o := &operator{app: a}
	return group("cluster", "Set up a fleet, and add and revoke its members",
		o.initCommand(), o.applyCommand(), o.addCommand(), o.setCommand(), o.rotateCommand(), o.revokeCommand(), o.listCommand(), o.renewCommand(),
		o.backupCommand(), o.restoreCommand())
}

// on completes a command that works on the cluster's directory.
func (o *operator) on(cmd *cobra.Command, do func(ctx context.Context, c *cluster.Cluster, args []string) error) *cobra.Command {
	cmd.Flags().StringVar(&o.dir, "dir", "", "the cluster's `directory` ($BAILEY_CLUSTER)")
	cmd.Flags().DurationVar(&o.wait, "wait", time.Minute, "how long to wait for the nodes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := cmp.Or(o.dir, os.Getenv("BAILEY_CLUSTER"))
		if dir == "" {
			return problem.Invalid("bad_usage", "no cluster is named").Fix("add --dir with the directory that `bailey cluster init` wrote, or set BAILEY_CLUSTER")
		}
		c, err := cluster.Open(dir)
		if err != nil {
			return err
		}
		defer c.Close()
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), o.wait, fmt.Errorf("gave up after %s", o.wait))
		defer cancel()
		return do(ctx, c, args)
	}
	return cmd
}

func (o *operator) initCommand() *cobra.Command {
	var addresses []string
	cmd := &cobra.Command{
		Use: "init DIR --node HOST[:PORT[:ROUTEPORT]]...", Short: "Write a new fleet's keys, NATS configuration and first credentials", Args: cobra.ExactArgs(1),
		Long: `Write a new fleet's keys, a directory for each NATS server, and credentials for the
operator and for two of each control service. Whoever can read DIR owns the fleet.`,
		Example: "  bailey cluster init fleet --node nats1.example.com --node nats2.example.com --node nats3.example.com",
	}
	cmd.Flags().StringArrayVar(&addresses, "node", nil, "`address` of a NATS server, given 1, 3 or 5 times; the ports default to 4222 and 6222")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		nodes, err := cluster.ParseNodes(addresses)
		if err != nil {
			return err
		}
		if err := cluster.Init(args[0], nodes); err != nil {
			return err
		}
		data := struct {
			Dir   string         `json:"dir"`
			Nodes []cluster.Node `json:"nodes"`
		}{args[0], nodes}
		return result(&o.printer, data, func(w io.Writer) {
			fmt.Fprintf(w, "Wrote %s. Keep it private, and back it up.\nCopy each node's directory to its machine, and start it there:\n", data.Dir)
			for _, node := range nodes {
				fmt.Fprintf(w, "  bailey serve nats --config %s   # on %s\n", printable.Shell(data.Dir+"/nodes/"+node.Name+"/nats.conf"), node.Host)
			}
			fmt.Fprintf(w, "Then:\n  bailey cluster apply --dir %s\n", printable.Shell(data.Dir))
		})
	}
	return cmd
}

func (o *operator) applyCommand() *cobra.Command {
	var overwrite bool
	cmd := &cobra.Command{
		Use: "apply", Short: "Create the accounts and streams, and publish the roster", Args: cobra.NoArgs,
		Long: `Make the servers agree with the cluster's directory. It is safe to repeat, and
finishes any change that was cut short.

A copy of the directory that missed a change is refused. If no later copy is left,
--overwrite takes the fleet back to it: credentials revoked since can connect again,
and those added since can never be revoked.`,
		Example: "  bailey cluster apply --dir fleet",
	}
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "apply a directory that is out of date")
	return o.on(cmd, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		apply := c.Apply
		if overwrite {
			apply = c.Overwrite
		}
		applied, err := apply(ctx)
		if err != nil {
			return err
		}
		return result(&o.printer, applied, func(w io.Writer) { fmt.Fprintf(w, "The fleet is up to date.\n%s", describeSpread(applied)) })
	})
}

func describeSpread(applied cluster.Applied) string {
	if applied.NodesUp == applied.Nodes {
		return ""
	}
	return fmt.Sprintf("Only %d of %d nodes answered. A node catches up when it can reach the others again.\n", applied.NodesUp, applied.Nodes)
}

func (o *operator) renewCommand() *cobra.Command {
	return o.on(&cobra.Command{
		Use: "renew", Short: "Write new certificates for the NATS servers", Args: cobra.NoArgs, Example: "  bailey cluster renew --dir fleet",
	}, func(_ context.Context, c *cluster.Cluster, _ []string) error {
		files, err := c.Renew(time.Now())
		if err != nil {
			return err
		}
		data := struct {
			Files []string `json:"files"`
		}{files}
		return result(&o.printer, data, func(w io.Writer) {
			fmt.Fprintln(w, "Copy each of these to its node's directory, and send that server SIGHUP:")
			for _, file := range files {
				fmt.Fprintln(w, "  "+file)
			}
		})
	})
}
