// Bailey runs a program unattended, inside limits that it cannot change, and
// proves afterwards what it did.
package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/internal/version"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// app is one invocation: the global flags, and what it has to say.
type app struct {
	printer
	output, server, creds, tenant, key string
	// status is the exit status of a command that returned no error.
	status int
	// began is true once the command line has been accepted.
	began bool
}

func main() {
	postponeCollection()
	a := &app{printer: newPrinter(os.Args[1:])}
	cmd, err := a.execute()
	a.name(cmd)
	if err != nil {
		if _, described := errors.AsType[*problem.Problem](err); !described && !a.began {
			err = problem.Invalid("bad_usage", "%s", strings.Join(strings.Fields(err.Error()), " ")).Fix("see `%s --help`", cmd.CommandPath())
		}
		if status := a.fail(err); a.status == 0 {
			a.status = status
		}
	}
	os.Exit(a.status)
}

// execute leaves the terminal as it found it, also on a panic.
func (a *app) execute() (*cobra.Command, error) {
	defer func() { a.console.Restore() }()
	return a.root().ExecuteContextC(context.Background())
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "bailey",
		Short: "Run a program unattended, inside limits it cannot change, and prove what it did",
		Example: `  bailey demo
  bailey run --workspace . -- sh -c 'make test'
  bailey diff last
  bailey apply last`,
		Version: version.String(), SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains([]string{"text", "json"}, a.output) {
				return problem.Invalid("bad_usage", "--output is %q", a.output).Fix("use text or json")
			}
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			// As when a script's variable is unset. To go on without it would pass a forgery.
			for _, name := range []string{"key", "log"} {
				if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
					return problem.Invalid("bad_usage", "--%s is empty", name).Fix("give it a value, or leave it out")
				}
			}
			a.name(cmd)
			a.json, a.resultFile, a.began = a.output == "json", "", true
			return nil
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.output, "output", "text", "`format` of the result: text or json")
	flags.StringVar(&a.server, "server", "", "`URL` of a NATS server, in place of the local daemon ($BAILEY_SERVER)")
	flags.StringVar(&a.creds, "creds", "", "`path` of a fleet's credential, or of an NKey or credentials file for --server ($BAILEY_CREDS)")
	flags.StringVar(&a.tenant, "tenant", "", "`name` of the tenant whose runs these are (default: the credential's, or else local)")
	flags.StringVar(&a.key, "key", "", "believe only the auditor with this public `key`")
	offer(root, "output", "text", "json")
	root.AddCommand(
		a.runCommand(), a.execCommand(), a.checkCommand(), a.psCommand(), a.showCommand(), a.reportCommand(), a.logsCommand(), a.waitCommand(), a.stopCommand(), a.revokeCommand(),
		a.cpCommand(), a.lsCommand(), a.diffCommand(), a.applyCommand(), a.resolveCommand(), a.manifestCommand(), a.auditCommand(),
		a.secretCommand(), a.presetCommand(), a.capsuleCommand(), a.mcpCommand(),
		a.demoCommand(), a.doctorCommand(), a.gcCommand(), a.downCommand(), withNATS(a.serveCommand()), a.clusterCommand(), a.hostsCommand(),
	)
	return root
}

// group is a command that only holds others. Cobra would take an unknown one for success.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return problem.Invalid("bad_usage", "%s needs a subcommand", cmd.CommandPath()).Fix("see `%s --help`", cmd.CommandPath())
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// offer gives a flag's values to shell completion.
func offer(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func (a *app) options() (client.Options, error) {
	options := client.Options{Server: a.server, Creds: a.creds, Tenant: event.Tenant(a.tenant)}
	if options.Server == "" {
		options.Server = os.Getenv("BAILEY_SERVER")
	}
	if options.Creds == "" {
		options.Creds = os.Getenv("BAILEY_CREDS")
	}
	if _, err := os.Stat(options.Creds); options.Creds != "" && options.Server == "" && err != nil {
		return options, problem.Invalid("bad_credentials", "reading the credential: %v", err).Fix("check --creds and BAILEY_CREDS")
	}
	if a.creds != "" && options.Server == "" && !member.Is(a.creds) {
		return options, problem.Invalid("bad_usage", "--creds is for a NATS server, and none is named").Fix("add --server URL, or name the directory of a fleet's credential")
	}
	if a.key != "" {
		options.Key = new(trust.PublicKey)
		if err := options.Key.UnmarshalText([]byte(a.key)); err != nil {
			return options, problem.Invalid("bad_usage", "--key: %v", err).Fix("`bailey doctor` shows the auditor's key")
		}
	}
	var err error
	options.Executable, err = os.Executable()
	return options, err
}

func (a *app) connect(ctx context.Context, start bool) (*client.Client, error) {
	options, err := a.options()
	if err != nil {
		return nil, err
	}
	options.NoStart = !start
	return client.Connect(ctx, options)
}

type runE = func(*cobra.Command, []string) error

// connected makes a command out of something that needs a client.
func (a *app) connected(do func(ctx context.Context, c *client.Client, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect(cmd.Context(), true)
		if err != nil {
			return err
		}
		defer c.Close()
		return do(cmd.Context(), c, args)
	}
}

// subject is the run that a command is about.
type subject struct {
	*client.Run
	client *client.Client
	// args are the command's arguments after RUN.
	args []string
}

// onRun completes a command whose first argument names a run.
func (a *app) onRun(cmd *cobra.Command, do func(context.Context, subject) error) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = cobra.ExactArgs(1)
	}
	cmd.ValidArgsFunction = a.completeRun
	cmd.RunE = a.connected(func(ctx context.Context, c *client.Client, args []string) error {
		run, err := c.Find(ctx, args[0])
		if err != nil {
			return err
		}
		return do(ctx, subject{Run: run, client: c, args: args[1:]})
	})
	return cmd
}

func (a *app) completeRun(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return a.completeRuns(cmd, func(client.Status) bool { return true })
}

func (a *app) completeRuns(cmd *cobra.Command, wanted func(client.Status) bool) ([]string, cobra.ShellCompDirective) {
	names := []string{client.Last}
	if c, err := a.connect(cmd.Context(), false); err == nil {
		defer c.Close()
		runs, _ := c.List(cmd.Context(), recentRuns) // completion has no way to show an error
		for _, run := range runs {
			if wanted(run) {
				names = append(names, cobra.CompletionWithDesc(string(run.RunID), commandLine(run)))
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
