package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func (a *app) suggestCommand() *cobra.Command {
	var headroom uint64
	cmd := &cobra.Command{
		Use: "suggest RUN...", Short: "Print the least manifest that covers what these runs did", Args: cobra.MinimumNArgs(1),
		Long: `Print the least manifest that covers what these runs did, from their verified chains.

Stdout is the manifest alone. Stderr lists the unused authority that it drops, what
it keeps without proof of use, and the requests that were denied, which are never
added. With --output json those lists are one line of JSON there.

A box chooses its own traffic, so read the result before you rely on it.`,
		Example: `  bailey manifest suggest last > tight.json
  bailey run --manifest tight.json --workspace . -- ./agent`,
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
			return a.completeRun(cmd, nil, word)
		},
	}
	cmd.Flags().Uint64Var(&headroom, "headroom", client.DefaultHeadroom, "`percent` to add to what the runs used of each budget")
	cmd.RunE = a.connected(func(ctx context.Context, c *client.Client, names []string) error {
		var ids []event.RunID
		for _, name := range names {
			run, err := c.Find(ctx, name)
			if err != nil {
				return err
			}
			ids = append(ids, run.ID())
		}
		s, err := c.Suggest(ctx, headroom, ids...)
		if err != nil {
			return err
		}
		if err := printManifest(s.Manifest); err != nil {
			return err
		}
		out := guarded(os.Stderr, plainText)
		if a.json {
			err = json.NewEncoder(out).Encode(s)
		} else {
			explainSuggestion(out, s, headroom)
		}
		return errors.Join(err, out.Close())
	})
	return cmd
}

// printManifest writes JSON, in which no text of a box's can be anything but a string.
func printManifest(m manifest.Manifest) error {
	text, err := json.MarshalIndent(m, "", "  ")
	if len(text) >= manifest.MaxSize {
		text, err = json.Marshal(m) // Indented, it would be too large to load.
	}
	if err != nil {
		return err
	}
	out := stdout(plainText)
	_, err = out.Write(append(text, '\n'))
	return errors.Join(err, out.Close())
}

func explainSuggestion(w io.Writer, s client.Suggestion, headroom uint64) {
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(w, "bailey: %s:\n", title)
		}
		for _, line := range lines {
			fmt.Fprintln(w, "  "+printable.Line(line))
		}
	}
	lines := func(notes []client.SuggestionNote) (all []string) {
		for _, note := range notes {
			all = append(all, note.Field+": "+note.Text)
		}
		return all
	}
	fmt.Fprintf(w, "bailey: this covers %s, with %d%% of headroom on each budget and a minute more on the clock, up to what was given\n",
		plural(len(s.Runs), "run", "runs"), headroom)
	if len(s.Dropped) == 0 {
		fmt.Fprintln(w, "bailey: the record shows nothing that can be dropped")
	}
	section("dropped, as unused", lines(s.Dropped))
	section("to review", lines(s.Review))
	var denied []string
	for _, d := range s.Denied {
		denied = append(denied, deniedLine(d))
	}
	if s.DeniedOmitted > 0 {
		denied = append(denied, fmt.Sprintf("and %d more", s.DeniedOmitted))
	}
	section("denied, and not added", denied)
}

func deniedLine(d client.SuggestionDenial) string {
	place, why := d.Host, string(d.Reason)
	if d.Port != 0 {
		place = net.JoinHostPort(d.Host, fmt.Sprint(d.Port))
	}
	if d.Count > 1 {
		why += fmt.Sprintf(", %d times", d.Count)
	}
	if d.Expected {
		why += ", expected"
	}
	what := strings.Fields(strings.Join([]string{string(d.Kind), d.Function, d.Target, string(d.Method), place + d.Path}, " "))
	return fmt.Sprintf("%s (%s)", strings.Join(what, " "), why)
}
