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
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func TestCall(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		var hanging, released atomic.Int32
		serve := func(ctx context.Context, call box.Call) (box.Answer, error) {
			switch call.Command {
			case "echo":
				return box.Answer{Output: fmt.Appendf(nil, "%s/%s\n", call.Key, call.Arguments), Status: len(call.Key), Repeated: call.Key != ""}, nil
			case "grow":
				return box.Answer{Output: bytes.Repeat(call.Arguments, wire.MaxOutput/wire.MaxArguments)}, nil
			case "hang":
				hanging.Add(1)
				<-ctx.Done()
				released.Add(1)
				return box.Answer{}, ctx.Err()
			default:
				return box.Answer{}, problem.Missing("no_command", "there is no \x1b[1m%s", call.Command).Fix("Ask for another.")
			}
		}
		// Each caller takes a machine long to start.
		callers := by(r, map[kernel]int{hostKernel: 20, gvisorKernel: wire.MaxLanes + 1, machineKernel: wire.MaxLanes + 1})
		stdin, proceed := io.Pipe()
		defer proceed.Close()
		b := r.start(r.shell(`call() { bailey-guest call "$@"; echo $?; }
			call echo; call --key abc echo '{"a":1}'; call absent
			head -c 65536 /dev/zero | bailey-guest call grow - | wc -c; head -c 65537 /dev/zero | call grow -
			trap 'exit 7' TERM
			for i in $(seq $1); do bailey-guest call hang & done
			read go; bailey-guest checkpoint && echo saved; wait`, fmt.Sprint(callers)),
			box.Ports{Call: serve, Stdin: stdin, Checkpoint: func(context.Context) error { return nil }})
		eventually(t, "the calls to fill the lanes", func() bool { return hanging.Load() >= wire.MaxLanes })
		fmt.Fprintln(proceed)
		b.await("saved").Terminate()
		b.ends(box.Exited, 7).said(`/{} 0 abc/{"a":1} 3 3 1048576 2 saved`)
		if hanging.Load() != wire.MaxLanes || released.Load() != wire.MaxLanes {
			t.Errorf("%d calls were in flight, and %d had returned at the end", hanging.Load(), released.Load())
		}
		for _, want := range []string{"not run again", "absent\nAsk for another.\n", "65536 bytes at most"} {
			if said := b.stderr.String(); strings.Count(said, want) != 1 || strings.Contains(said, "\x1b") {
				t.Errorf("stderr should say %q once, as plain text: %q", want, said)
			}
		}
	})
}
