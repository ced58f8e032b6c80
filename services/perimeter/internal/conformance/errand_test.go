package conformance

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// errandHost stands in for the perimeter. What it does depends on the tool's name.
type errandHost struct{ hanging, released atomic.Int32 }

func (h *errandHost) serve(ctx context.Context, errand wire.Errand, stdio box.Stdio) (wire.Report, error) {
	report := wire.Report{Run: "child", Outcome: "GoalMet", Rung: "process"}
	if spawn := errand.Spawn; spawn != nil {
		input, err := io.ReadAll(stdio.In)
		fmt.Fprintf(stdio.Out, "%s %q %s %t %s [%s]\n", spawn.Manifest, spawn.Argv, spawn.Env, spawn.Workspace, spawn.Tools, input)
		fmt.Fprint(stdio.Err, "no newline")
		report.Outcome, report.Status = "Failed", 5
		return report, err
	}
	switch errand.Tool.Name {
	case "echo-all":
		input, err := io.ReadAll(stdio.In)
		if err == nil {
			_, err = stdio.Out.Write(input)
		}
		report.Tool, report.Digest, report.Rung, report.SecurityBoundary = "echo-all", digest.Of(nil), "gvisor", true
		return report, err
	case "yes":
		defer h.released.Add(1)
		for lines := bytes.Repeat([]byte("y\n"), 4096); ; {
			if _, err := stdio.Out.Write(lines); err != nil {
				return report, err
			}
		}
	case "hang":
		defer h.released.Add(1)
		h.hanging.Add(1)
		<-ctx.Done()
		return report, ctx.Err()
	default:
		return report, problem.Refused("bad_handle", "\x1b[1m%s has the handle [%s]", errand.Tool.Name, errand.Tool.Handle).Fix("Ask for another.")
	}
}

func TestErrands(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		// The limit is the guest's own code, and each asker is slow to start on another kernel.
		askers := by(r, map[kernel]int32{hostKernel: wire.MaxErrands, gvisorKernel: 1, machineKernel: 1})
		stdin, proceed := io.Pipe()
		defer proceed.Close()
		spec := r.shell(`guest() { bailey-guest "$@"; echo $?; }
			printf '{}' >m; head -c 700000 /dev/urandom >data
			bailey-guest tool echo-all --result-file result <data | cmp - data && cut -c1-28 result
			guest spawn --manifest m --env A=b --tool echo-all --workspace -- sh --stdin "$(printf '\377')" <data
			guest tool absent <data
			bailey-guest tool yes </dev/null | head -n 1
			bailey-guest tool hang </dev/zero & read go; kill -9 $!; read go
			trap 'exit 7' TERM
			for i in $(seq $1); do bailey-guest tool hang & done; read go
			if [ $1 -gt 1 ]; then bailey-guest tool hang 2>&1 | grep -q 'under way' || echo admitted; bailey-guest call any; fi
			bailey-guest checkpoint && echo saved; wait`, fmt.Sprint(askers))
		spec.Env = append(spec.Env, "BAILEY_TOOL_ECHO_ALL=secret")
		var h errandHost
		var called atomic.Bool
		b := r.start(spec, box.Ports{
			Errand: h.serve, Stdin: stdin, Checkpoint: func(context.Context) error { return nil },
			Call: func(context.Context, box.Call) (box.Answer, error) { called.Store(true); return box.Answer{}, nil },
		})
		eventually(t, "an errand that is silent, with its stdin unread", func() bool { return h.hanging.Load() == 1 })
		fmt.Fprintln(proceed)
		eventually(t, "the errands of dead askers to end", func() bool { return h.released.Load() == 2 })
		fmt.Fprintln(proceed)
		eventually(t, "the errands to fill the lanes", func() bool { return h.hanging.Load() == 1+askers })
		fmt.Fprintln(proceed)
		b.await("saved").Terminate()
		b.ends(box.Exited, 7).said(`{"ok":true,"command":"tool", {} ["sh" "--stdin" "\xff"] [A=b] true [{echo-all secret}] [] 5 8 y saved`)
		if h.released.Load() != 2+askers || called.Load() != (askers > 1) {
			t.Errorf("%d errands had returned at the end; a call got through: %t", h.released.Load(), called.Load())
		}
		want := "bailey-guest: tool echo-all (" + digest.Of(nil).String() + "), run child: GoalMet on gvisor\n" +
			"no newline\nbailey-guest: run child: Failed on process, with no security boundary\n" +
			"bailey-guest: \\x1b[1mabsent has the handle []\nAsk for another.\n"
		if said := b.stderr.String(); !strings.HasPrefix(said, want) {
			t.Errorf("stderr: %q\nwant:   %q", said, want)
		}
	})
}
