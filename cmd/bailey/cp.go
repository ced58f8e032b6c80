package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// place is one side of a copy. It is local if it has no run.
type place struct{ run, path string }

var standardStream = place{path: "-"}

func parsePlace(arg string) place {
	if run, path, found := strings.Cut(arg, ":"); found && run != "" && !strings.Contains(run, "/") {
		return place{run, cmp.Or(path, ".")}
	}
	return place{path: arg}
}

func (a *app) cpCommand() *cobra.Command {
	var include []string
	cmd := &cobra.Command{
		Use: "cp SOURCE DESTINATION", Short: "Copy a file or a directory into or out of a run's workspace", Args: cobra.ExactArgs(2),
		Long: `Copy a file or a directory, as cp -r does. One side is RUN:PATH, with PATH in /workspace.
The other is a local path, or - for stdin or stdout. Write ./a:b for a local name with a colon.
A run that has ended is read from its last checkpoint.`,
		Example: `  bailey cp main.py last:
  bailey cp src/. last:app
  bailey cp last:dist .
  bailey cp last:out.json - | jq .`,
	}
	cmd.Flags().StringArrayVar(&include, "include", nil, "copy in what matches this `pattern`, though it is ignored or looks like a credential")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, to := parsePlace(args[0]), parsePlace(args[1])
		if err := a.checkCopy(from, to, include); err != nil {
			return err
		}
		return a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			run, err := c.Find(ctx, from.run+to.run)
			if err != nil {
				return err
			}
			copied, err := a.copy(ctx, run, from, to, include)
			if err != nil || to == standardStream {
				return err
			}
			a.uploaded(copied.Upload)
			for _, note := range copied.Skipped {
				a.chat("skipped %s: %s", note.Path, note.Why)
			}
			a.chat("copied %s (%s) to %s", plural(copied.Files, "file", "files"), size(copied.Bytes), copied.To)
			return result(&a.printer, struct {
				RunID event.RunID `json:"run_id"`
				client.Copied
			}{run.ID(), copied}, nil)
		})(cmd, args)
	}
	return cmd
}

func (a *app) checkCopy(from, to place, include []string) error {
	switch {
	case (from.run == "") == (to.run == ""):
		return problem.Invalid("bad_usage", "exactly one side of a copy must be RUN:PATH").Fix("for example `bailey cp notes.txt last:`; write ./a:b for a local name with a colon")
	case from.path == "" || to.path == "":
		return problem.Invalid("bad_usage", "the local path is empty").Fix("name a file or a directory")
	case to == standardStream && a.json:
		return problem.Invalid("bad_usage", "stdout cannot hold both the file and JSON").Fix("copy to a file, or use text mode")
	case from == standardStream && strings.HasSuffix(to.path, "/"):
		return problem.Invalid("bad_usage", "stdin has no name to take into a directory").Fix("name the file, as in RUN:dir/file")
	case include != nil && to.run == "":
		return problem.Invalid("bad_usage", "--include is for copying a directory in").Fix("to copy out a file that was skipped, name it alone")
	}
	return nil
}

func (a *app) copy(ctx context.Context, run *client.Run, from, to place, include []string) (client.Copied, error) {
	switch {
	case from == standardStream:
		return copyStdin(ctx, run, to.path)
	case to.run != "":
		return run.CopyIn(ctx, from.path, to.path, include...)
	}
	files := run.Files()
	defer a.noteEnded(files)
	if to == standardStream {
		out := stdout(plainText)
		return client.Copied{}, errors.Join(files.Read(ctx, from.path, out), out.Close())
	}
	// What has arrived so far is removed on the way out.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	copied, err := files.CopyOut(ctx, from.path, to.path)
	if err != nil && ctx.Err() != nil {
		err = problem.Failed(visit.Abandoned, "the copy was interrupted").Fix("no file is half written; copy it again")
	}
	return copied, err
}

// copyStdin goes by way of a temporary file, as a write announces its size.
func copyStdin(ctx context.Context, run *client.Run, to string) (client.Copied, error) {
	name, err := visit.Local(to)
	if err != nil {
		return client.Copied{}, err
	}
	noRoom := func(err error) error {
		return problem.Failed(visit.Broken, "keeping stdin in a temporary file: %v", err).Fix("set TMPDIR to a directory with room")
	}
	kept, err := os.CreateTemp("", "bailey-cp-")
	if err != nil {
		return client.Copied{}, noRoom(err)
	}
	defer kept.Close()
	removed := os.Remove(kept.Name())
	n, err := io.Copy(kept, io.LimitReader(os.Stdin, visit.MaxTransfer+1))
	if err := cmp.Or(removed, err); err != nil {
		return client.Copied{}, noRoom(err)
	}
	copied := client.Copied{To: path.Join(visit.Workspace, name), Upload: client.Upload{Files: 1, Bytes: n}}
	return copied, run.WriteFile(ctx, name, io.NewSectionReader(kept, 0, n), n, 0)
}

func (a *app) noteEnded(files *client.Files) {
	if s := files.Ended; s != nil {
		a.chat("run %s has ended; this is its last checkpoint", s.RunID)
		a.warnUnsaved(*s)
	}
}

func (a *app) lsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls RUN[:PATH]", Short: "List a directory of a run's workspace", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeRun}
	cmd.RunE = a.connected(func(ctx context.Context, c *client.Client, args []string) error {
		name, dir, _ := strings.Cut(args[0], ":")
		run, err := c.Find(ctx, name)
		if err != nil {
			return err
		}
		files := run.Files()
		entries, err := files.List(ctx, dir)
		if a.noteEnded(files); err != nil {
			return err
		}
		return result(&a.printer, struct {
			RunID   event.RunID   `json:"run_id"`
			Entries []visit.Entry `json:"entries"`
		}{run.ID(), entries}, func(w io.Writer) { listEntries(w, entries) })
	})
	return cmd
}

func listEntries(w io.Writer, entries []visit.Entry) {
	letters := map[visit.Kind]string{visit.Regular: "-", visit.Directory: "d", visit.Link: "l", visit.Special: "?"}
	for _, e := range entries {
		if e.Kind == visit.Link {
			e.Name += " -> " + e.Target
		}
		fmt.Fprintf(w, "%s%s %11d %s\n", letters[e.Kind], e.Mode.String()[1:], e.Size, printable.Line(e.Name))
	}
}
