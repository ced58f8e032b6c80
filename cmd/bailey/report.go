package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func (a *app) reportCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "report RUN", Short: "Write a page that says what a run did",
		Long: `Write one HTML file that says what a run did: its verdict, timeline, spending,
hosts, irreversible actions, children, diff and last output. The page has no
script and makes no request. The file's name is printed.

If the chain is broken, the page says so first, and the exit status is 8.`,
		Example: "  bailey report last\n  bailey report last -o morning.html",
	}
	cmd.Flags().StringVarP(&file, "out", "o", "", "`file` to write, or - for stdout (default bailey-RUN.html)")
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		if file == "-" && a.json {
			return problem.Invalid("bad_usage", "stdout cannot hold both the page and JSON").Fix("name a file with -o")
		}
		_ = a.warnOfLog(run.client.GlanceAtLog(ctx)) // it has been printed
		r, broken := run.Report(ctx, client.ReportOptions{Output: true})
		if broken != nil && r.Summary.Chain.Broken == nil {
			return broken
		}
		var page bytes.Buffer
		if err := r.Summary.WriteHTML(&page); err != nil {
			return err
		}
		if file == "-" {
			_, err := page.WriteTo(os.Stdout)
			return cmp.Or(broken, err)
		}
		path := cmp.Or(file, "bailey-"+string(run.ID())+".html")
		if err := savePage(path, page.Bytes(), file != ""); err != nil {
			return errors.Join(broken, problem.Invalid("unwritable_file", "cannot write the report to %s: %v", path, err).Fix("name another file with -o"))
		}
		if broken != nil {
			a.runID = run.ID()
			return problem.From(broken).Fix("do not trust this record; %s shows the part that verified", path)
		}
		return result(&a.printer, struct {
			RunID    event.RunID   `json:"run_id"`
			File     string        `json:"file"`
			Bytes    int           `json:"bytes"`
			Outcome  event.Outcome `json:"outcome,omitzero"`
			Verified bool          `json:"audit_verified"`
		}{r.RunID, path, page.Len(), r.Outcome, r.AuditVerified}, func(w io.Writer) { fmt.Fprintln(w, printable.Line(path)) })
	})
}

// savePage replaces a file whole, with one that only its owner can read. It
// follows a link only if the user named it, since `apply` may have planted one.
func savePage(path string, page []byte, named bool) (err error) {
	defer func() {
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err
		}
	}()
	if info, err := os.Lstat(path); err == nil && named && !info.Mode().IsRegular() {
		return os.WriteFile(path, page, 0o600)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".bailey-report")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(page)
	if err = cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
