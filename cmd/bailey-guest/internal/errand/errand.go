// Package errand is `bailey-guest spawn` and `bailey-guest tool`: their command
// lines, and what they say of a child run.
package errand

import (
	"io"
	"os"
	"strings"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Main carries out helper.Spawn or helper.Tool, and returns the exit status.
func Main(request helper.Request, args []string) (status int) {
	line, err := parse(request, args)
	p := &printer{command: request, stderr: os.Stderr, lexFile: line.lexFile()}
	// The file is emptied first, so that it never holds an earlier result, and
	// no child runs whose result would have nowhere to go.
	if line.resultFile != "" {
		file, unwritable := os.Create(line.resultFile)
		if unwritable != nil {
			return p.conclude(wire.Result{}, problem.Invalid("bad_usage", "--result-file cannot be written: %v", unwritable).Fix("Name a file under /tmp."))
		}
		defer file.Close()
		p.resultFile = file
	}
	if err != nil {
		return p.conclude(wire.Result{}, err)
	}
	errand, err := line.errand()
	if err != nil {
		return p.conclude(wire.Result{}, err)
	}
	var stdin io.Reader = strings.NewReader("")
	if line.stdin {
		stdin = os.Stdin
	}
	return p.conclude(helper.Send(request, errand, stdin, os.Stdout, p))
}
