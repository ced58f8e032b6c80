package main

import (
	"fmt"
	"io"

	"github.com/bailey-runtime/bailey/client"
)

// verifyLexOS is `audit verify --log` for a log that lex-os wrote.
func (a *app) verifyLexOS(log io.Reader, options client.Options) error {
	found, err := client.VerifyLexOSLog(log, options)
	if err != nil {
		return err
	}
	return result(&a.printer, struct {
		Format        string `json:"format"`
		Verified      bool   `json:"audit_verified"`
		Authenticated bool   `json:"audit_authenticated"`
		client.LexOSLog
	}{"lex-os", true, false, found}, func(w io.Writer) {
		fmt.Fprintf(w, "consistent but unauthenticated: a lex-os log, %s, head %s, ending in %.40q\n",
			plural(found.Entries, "entry", "entries"), found.Head, found.LastEvent)
		for _, what := range found.Unproven {
			fmt.Fprintln(w, "it cannot prove "+what)
		}
	})
}
