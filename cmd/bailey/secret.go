package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bailey-runtime/bailey/internal/preset"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func (a *app) secretCommand() *cobra.Command {
	return group("secret", "Keep keys that runs can use but not see", a.secretSetCommand(), a.secretListCommand(), a.secretRemoveCommand())
}

// oneName does not quote the arguments, as cobra's own checks may: one could be the key.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return problem.Invalid("bad_usage", "%s takes one name, and was given %d arguments", cmd.CommandPath(), len(args)).
			Fix("give the name alone; a value comes from stdin, never from the command line")
	}
	_, err := manifest.ParseSecretName(args[0])
	if err != nil {
		return problem.Invalid("bad_usage", "%v", err).Fix("%s", problem.From(err).Hint)
	}
	return nil
}

func (a *app) secretSetCommand() *cobra.Command {
	var (
		hosts   []string
		metered bool
	)
	cmd := &cobra.Command{
		Use: "set NAME [--host HOST]...", Short: "Store a key, read from stdin, for the hosts that may be sent it", Args: oneName,
		Example: `  bailey secret set ANTHROPIC_API_KEY
  bailey secret set SEARCH_KEY --host api.example.com < key.txt
  bailey secret set ANTHROPIC_API_KEY --creds tenant-acme`,
		ValidArgsFunction: a.completeSecret(true),
	}
	cmd.Flags().StringArrayVar(&hosts, "host", nil, "`host` that may be sent the key, written as for --allow; a well-known name has its own (repeatable)")
	cmd.Flags().BoolVar(&metered, "metered", false, "the hosts charge as a model provider does, so a money cap covers them")
	cmd.RunE = a.onSecrets(func(ctx context.Context, store secretKeeper, args []string) error {
		secret, err := bind(manifest.SecretName(args[0]), hosts, metered)
		if err != nil {
			return err
		}
		if secret.Value, err = readValue(secret.Name); err != nil {
			return err
		}
		if err := store.set(ctx, secret); err != nil {
			return err
		}
		return result(&a.printer, secret, func(w io.Writer) { fmt.Fprintf(w, "stored %s for %s\n", secret.Name, joined(secret.Hosts)) })
	})
	return cmd
}

func bind(name manifest.SecretName, hosts []string, metered bool) (secrets.Secret, error) {
	known, _ := secrets.Lookup(name)
	secret := known.Secret(secrets.Value{})
	secret.Name, secret.Metered = name, secret.Metered || metered
	var entries []egress.Entry
	for _, host := range hosts {
		if err := gather(&entries, host, egress.Parse); err != nil {
			return secret, fmt.Errorf("--host: %w", err)
		}
	}
	if entries != nil {
		secret.Hosts = preset.Union(nil, entries)
	}
	if secret.Hosts == nil {
		return secret, problem.Invalid("bad_usage", "Bailey does not know which hosts %s is for", name).Fix("name each host that may be sent it with --host")
	}
	return secret, nil
}

func readValue(name manifest.SecretName) (secrets.Value, error) {
	// Room for a byte order mark and a line end, and for ParseValue to see that there is more.
	const most = secrets.MaxValueSize + 64
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, most)) }
	if term.IsTerminal(int(os.Stdin.Fd())) {
		read = func() ([]byte, error) { return prompt(name) }
	}
	data, err := read()
	switch {
	case err != nil:
		return secrets.Value{}, problem.Invalid(secrets.ReasonBadSecret, "cannot read the value: %v", err).Fix("pipe the key to stdin, or type it at the prompt")
	case len(data) == most:
		data = bytes.Repeat([]byte{'x'}, most) // Too long, whatever its end holds.
	}
	return secrets.ParseValue(data)
}

func joined[T fmt.Stringer](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, ", ")
}

func (a *app) secretListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the stored secrets and their hosts, never their values", Args: cobra.NoArgs,
		RunE: a.onSecrets(func(ctx context.Context, store secretKeeper, _ []string) error {
			stored, err := store.list(ctx)
			if err != nil {
				return err
			}
			return result(&a.printer, struct {
				Secrets []secrets.Secret `json:"secrets"`
			}{append([]secrets.Secret{}, stored...)}, func(w io.Writer) {
				table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "NAME\tMETERED\tHOSTS")
				for _, secret := range stored {
					fmt.Fprintf(table, "%s\t%s\t%s\n", secret.Name, map[bool]string{true: "yes", false: "no"}[secret.Metered], joined(secret.Hosts))
				}
				table.Flush()
			})
		}),
	}
}

func (a *app) secretRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rm NAME", Aliases: []string{"remove"}, Short: "Forget a stored secret", Args: oneName, ValidArgsFunction: a.completeSecret(false),
		RunE: a.onSecrets(func(ctx context.Context, store secretKeeper, args []string) error {
			name := manifest.SecretName(args[0])
			if err := store.remove(ctx, name); err != nil {
				return err
			}
			return result(&a.printer, struct {
				Name manifest.SecretName `json:"name"`
			}{name}, func(w io.Writer) { fmt.Fprintf(w, "removed %s\n", name) })
		}),
	}
}

func (a *app) completeSecret(wellKnownToo bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if store, err := a.secrets(); err == nil {
			stored, _ := store.list(cmd.Context()) // completion has no way to show an error
			for _, secret := range stored {
				names = append(names, string(secret.Name))
			}
		}
		for _, known := range secrets.WellKnown() {
			if wellKnownToo && !slices.Contains(names, string(known.Name)) {
				names = append(names, string(known.Name))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
