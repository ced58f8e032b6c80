package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/internal/cluster"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// onMember completes a command whose arguments are ROLE NAME. say words its outcome.
func (o *operator) onMember(cmd *cobra.Command, do func(context.Context, *cluster.Cluster, cluster.Who) (cluster.Change, error), say func(cluster.Change) string) *cobra.Command {
	cmd.Args, cmd.ValidArgs = cobra.ExactArgs(2), cluster.Roles()
	return o.on(cmd, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		who, err := cluster.ParseWho(args[0], args[1])
		if err != nil {
			return err
		}
		change, err := do(ctx, c, who)
		if err != nil {
			return err
		}
		return result(&o.printer, change, func(w io.Writer) { fmt.Fprintf(w, "%s\n%s", say(change), describeSpread(change.Applied)) })
	})
}

func (o *operator) addCommand() *cobra.Command {
	var restore bool
	cmd := &cobra.Command{
		Use: "add ROLE NAME", Short: "Add a worker, tenant, audit reader or control service, and write its credential",
		Long: "Add a member, and write its credential. ROLE is one of " + strings.Join(cluster.Roles(), ", ") + `.
A reader reads the chains of the tenant that --tenant names, or else every tenant's.

` + privilegesHelp,
		Example: `  bailey cluster add worker kvm-1 --dir fleet
  bailey cluster add tenant acme --max-runs 10 --grant secrets --dir fleet
  bailey cluster add reader siem --tenant acme --dir fleet`,
	}
	flags := newTermFlags(cmd)
	cmd.Flags().BoolVar(&restore, "restore", false, "give a revoked tenant's chains and files to the new credential")
	return o.onMember(cmd, func(ctx context.Context, c *cluster.Cluster, who cluster.Who) (cluster.Change, error) {
		switch {
		case who.Role != member.Tenant && (flags.given() || restore):
			return cluster.Change{}, problem.Invalid("bad_usage", "a %s has no terms", who.Word()).Fix("leave out the flags that are for a tenant")
		case who.Role != member.Reader && cmd.Flags().Changed("tenant"):
			return cluster.Change{}, problem.Invalid("bad_usage", "--tenant is for a reader, and not for a %s", who.Word()).Fix("leave it out")
		case cmd.Flags().Changed("tenant") && o.tenant == "":
			return cluster.Change{}, problem.Invalid("bad_usage", "--tenant is empty").Fix("name a tenant, or leave it out for a reader of every tenant")
		case who.Role != member.Tenant:
			return c.Add(ctx, who, event.Tenant(o.tenant))
		}
		terms, err := flags.over(cluster.DefaultTerms(event.Tenant(who.Name)))
		if err != nil {
			return cluster.Change{}, err
		}
		return c.AddTenant(ctx, terms, restore)
	}, func(c cluster.Change) string {
		if !c.Changed {
			return fmt.Sprintf("The %s was there already. Its credential was written to %s", c.Who, c.Dir)
		}
		return fmt.Sprintf("Added the %s. Its credential, for --creds, is %s", c.Who, c.Dir)
	})
}

func (o *operator) setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set tenant NAME", Short: "Change a tenant's ceiling, quota, retention or storage",
		Long:    "Change a tenant's terms. What is not named stays as it is. A box that is running keeps what it was given.\n\n" + privilegesHelp,
		Example: "  bailey cluster set tenant acme --max-runs 20 --grant mount=/opt/models --withhold secrets --dir fleet",
	}
	flags := newTermFlags(cmd)
	return o.onMember(cmd, func(ctx context.Context, c *cluster.Cluster, who cluster.Who) (cluster.Change, error) {
		if who.Role != member.Tenant || !flags.given() {
			return cluster.Change{}, problem.Invalid("bad_usage", "there is nothing to set for the %s", who).Fix("name a tenant and a term; see `bailey cluster set --help`")
		}
		terms, err := c.Terms(event.Tenant(who.Name))
		if err == nil {
			terms, err = flags.over(terms)
		}
		if err != nil {
			return cluster.Change{}, err
		}
		return c.SetTenant(ctx, terms)
	}, func(c cluster.Change) string { return fmt.Sprintf("The terms of the %s are in force.", c.Who) })
}

func (o *operator) rotateCommand() *cobra.Command {
	return o.onMember(&cobra.Command{
		Use: "rotate ROLE NAME", Short: "Write a second credential for a member, to replace its first",
		Example: `  bailey cluster rotate worker kvm-1 --dir fleet
  bailey cluster revoke worker kvm-1 --old --dir fleet`,
	}, func(ctx context.Context, c *cluster.Cluster, who cluster.Who) (cluster.Change, error) {
		return c.Rotate(ctx, who)
	}, func(c cluster.Change) string {
		did := "has a new"
		if !c.Changed {
			did = "already had a second"
		}
		return fmt.Sprintf("The %s %s credential: %s\nThe old one works until you run `bailey cluster revoke %[1]s --old`.", c.Who, did, c.Dir)
	})
}

func (o *operator) revokeCommand() *cobra.Command {
	var old bool
	cmd := &cobra.Command{
		Use: "revoke ROLE NAME", Short: "Cut a member off",
		Long: `End a member's connections, and refuse its credentials and signing keys from now on.
A worker's runs are rebuilt elsewhere. A tenant's are stopped, and its chains stay.`,
		Example: "  bailey cluster revoke worker kvm-1 --dir fleet",
	}
	cmd.Flags().BoolVar(&old, "old", false, "keep the newest credential, and revoke only the one that it replaces")
	return o.onMember(cmd, func(ctx context.Context, c *cluster.Cluster, who cluster.Who) (cluster.Change, error) {
		if old {
			return c.RevokeOld(ctx, who)
		}
		return c.Revoke(ctx, who)
	}, func(c cluster.Change) string {
		if old {
			return fmt.Sprintf("The only credential of the %s is now %s", c.Who, c.Dir)
		}
		return fmt.Sprintf("The %s is revoked.", c.Who)
	})
}
