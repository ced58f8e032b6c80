package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func (r *rig) idle() box.Spec {
	spec := r.command()
	spec.Idle = true
	return spec
}

func script(text string, args ...string) box.Visit {
	return box.Visit{Exec: visit.Exec{Argv: append([]string{"sh", "-c", text, "sh"}, args...)}}
}

func words(argv ...string) box.Visit { return box.Visit{Exec: visit.Exec{Argv: argv}} }

// visiting is a visit under test. It is checked as a box is.
type visiting struct {
	running
	steer  chan visit.Steer
	cancel context.CancelFunc
	result func() (box.End, error)
}

// visitAsBox gives running a visit's end in place of a box's.
type visitAsBox struct {
	box.Box
	v *visiting
}

func (b visitAsBox) Wait() box.End {
	b.v.rig.Helper()
	end, err := b.v.result()
	if err != nil {
		b.v.rig.Fatalf("%v\nstdout: %.2000q\nstderr: %.2000s", err, &b.v.stdout, &b.v.stderr)
	}
	return end
}

func (b *running) visit(order box.Visit) *visiting {
	ctx, cancel := context.WithCancel(b.rig.Context())
	v := &visiting{steer: make(chan visit.Steer, 1), cancel: cancel}
	v.rig, v.Box = b.rig, visitAsBox{v: v}
	if order.Err, order.Steering = &v.stderr, v.steer; order.Out == nil {
		order.Out = &v.stdout
	}
	order.Argv = b.rig.located(box.Spec{Argv: order.Argv}).Argv
	var end box.End
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		end, err = b.Visit(ctx, order)
	}()
	v.result = func() (box.End, error) { <-done; return end, err }
	return v
}

func (v *visiting) breaks(want error) {
	v.rig.Helper()
	if end, err := v.result(); !errors.Is(err, want) {
		v.rig.Fatalf("ended %+v, %v; want %v", end, err, want)
	}
}

func (v *visiting) isInterrupted() {
	v.rig.Helper()
	if end, err := v.result(); !problem.Is(err, visit.Interrupted) {
		v.rig.Fatalf("ended %+v, %v; want an interruption", end, err)
	}
}

func (v *visiting) number() int {
	v.rig.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(v.ends(box.Exited, 0).stdout.String()))
	v.rig.must(err)
	return n
}

// shared runs a subtest in a box that outlasts it.
func (b *running) shared(t *testing.T, name string, test func(*testing.T, *running)) {
	t.Run(name, func(t *testing.T) {
		r := *b.rig
		r.TB = t
		test(t, &running{Box: b.Box, rig: &r})
	})
}

// awaitDeath is a script that waits for the process in a file to be gone.
const awaitDeath = `while kill -0 $(cat $1) 2>/dev/null; do sleep 0.05; done`

func TestVisits(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		t.Parallel()
		spec := r.idle()
		spec.Env = append(spec.Env, "KEPT=box", "LAID=box")
		b := r.start(spec, box.Ports{
			Checkpoint: func(context.Context) error { return nil },
			Call: func(context.Context, box.Call) (box.Answer, error) {
				return box.Answer{Output: []byte("called\n")}, nil
			},
			Errand: func(_ context.Context, _ wire.Errand, stdio box.Stdio) (wire.Report, error) {
				_, err := io.Copy(stdio.Out, stdio.In)
				return wire.Report{}, err
			},
		})
		b.shared(t, "bytes and status", visitCarriesBytes)
		b.shared(t, "place", visitStartsWhereItIsTold)
		b.shared(t, "several at once", visitsRunTogether)
		b.shared(t, "background", visitLeavesItsBackground)
		b.shared(t, "withdrawn", visitIsWithdrawn)
		b.shared(t, "frozen", visitWaitsForAThaw)
		b.shared(t, "terminal", visitHasATerminal)
		b.shared(t, "shells", shellsControlTheirJobs)
		b.visit(script(`bailey-guest checkpoint && bailey-guest call any && echo tool | BAILEY_TOOL_T=x bailey-guest tool t`)).prints("called tool")

		// An idle box outlasts Terminate for as long as a visit does.
		input, typed := io.Pipe()
		lingering := script(`trap 'echo asked' TERM; echo ready; until read line; do :; done; echo $line`)
		lingering.In = input
		v := b.visit(lingering)
		v.await("ready")
		b.Terminate()
		v.await("asked")
		fmt.Fprintln(typed, "last")
		v.prints("ready asked last")
		b.ends(box.Exited, 0).visit(words("true")).isInterrupted()
	})
}

func visitCarriesBytes(t *testing.T, b *running) {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	order := script("tee /dev/stderr </dev/stdin >/dev/stdout; exit 3")
	order.In = bytes.NewReader(data)
	if v := b.visit(order).ends(box.Exited, 3); v.stdout.String() != string(data) || v.stderr.String() != string(data) {
		t.Errorf("of %d bytes, stdout has %d and stderr %d, or they differ", len(data), len(v.stdout.String()), len(v.stderr.String()))
	}
	order = words("echo", "unread")
	order.In = rand.NewChaCha8([32]byte{})
	b.visit(order).prints("unread")
	v := b.visit(words("sleep", "600"))
	v.steer <- visit.Steer{Signal: visit.Interrupt}
	v.ends(box.Exited, 130)
}

func visitStartsWhereItIsTold(_ *testing.T, b *running) {
	b.visit(script("wc -c; mkdir sub; touch sub/here; ls sub")).prints("0 here")
	order := script(`echo * $KEPT $LAID; command -v bailey-guest >/dev/null`)
	order.Dir, order.Env = "sub", []string{"LAID=visit", "PATH=/bin:/usr/bin"}
	b.visit(order).prints("here box visit")
	order.Dir = "sub/here"
	b.visit(order).fails(box.NotStarted, box.ReasonBadDirectory)
	b.visit(words("absent")).fails(box.NotStarted, box.ReasonProgramNotFound)
	b.visit(words(boot.GuestPath, "--version")).ends(box.Exited, 0)
}

func visitsRunTogether(_ *testing.T, b *running) {
	var all []*visiting
	input, typed := io.Pipe()
	for i := range by(b.rig, map[kernel]int{hostKernel: visit.MaxOpen, gvisorKernel: 3, machineKernel: 3}) {
		order := script("echo $1; read end; exit $1", strconv.Itoa(i))
		order.In = input
		all = append(all, b.visit(order))
	}
	for _, v := range all {
		v.await("\n")
	}
	typed.Close()
	for i, v := range all {
		v.ends(box.Exited, i).said(strconv.Itoa(i))
	}
}

func visitLeavesItsBackground(_ *testing.T, b *running) {
	b.visit(script(`(until [ -e go ]; do sleep 0.05; done; head -c 300000 /dev/zero && echo >&2 && touch wrote; exec sleep 600) & echo $! >pid`)).prints("")
	b.visit(script(`touch go; until [ -e wrote ]; do sleep 0.05; done; kill $(cat pid) && `+awaitDeath, "pid")).prints("")
	b.visit(script(`yes >&2 & echo $! >pid; echo done`)).prints("done")
	b.visit(script(`kill $(cat pid)`)).prints("")
}

func visitIsWithdrawn(_ *testing.T, b *running) {
	v := b.visit(script(`(trap '' HUP; echo ready; exec sleep 600) & echo $! >deaf; trap 'touch hup' HUP; echo set; wait; wait`))
	v.await("ready").await("set")
	v.cancel()
	v.breaks(context.Canceled)

	cut := errors.New("cut short")
	order := script(`trap '' HUP; echo $$ >cut; echo ready; cat; touch whole`)
	input, typed := io.Pipe()
	order.In = io.MultiReader(input, iotest.ErrReader(cut))
	v = b.visit(order)
	v.await("ready")
	typed.Close()
	v.breaks(cut)

	// A reader that is stuck holds up no other visit, and one that is gone ends its own.
	output, writer := io.Pipe()
	order = script(`echo $$ >loud; exec yes`)
	order.Out = writer
	v = b.visit(order)
	_, err := output.Read(make([]byte, 1))
	b.rig.must(err)
	b.visit(words("true")).prints("")
	output.Close()
	v.breaks(io.ErrClosedPipe)
	b.visit(script(`gone() { ` + awaitDeath + `; }; gone deaf; gone cut; gone loud; echo hup* whole*`)).prints("hup whole*")
}

func visitWaitsForAThaw(t *testing.T, b *running) {
	thaw, err := b.Freeze()
	b.rig.must(err)
	defer thaw()
	v, withdrawn := b.visit(words("echo", "ran")), b.visit(words("touch", "withdrawn"))
	// Only time can show that nothing happens.
	time.Sleep(150 * time.Millisecond)
	if v.stdout.String() != "" {
		t.Error("a visit ran in a frozen box")
	}
	withdrawn.cancel()
	withdrawn.breaks(context.Canceled)
	thaw()
	v.prints("ran")

	// A save freezes the box at any point of a visit's start.
	var saving atomic.Bool
	saving.Store(true)
	saved := make(chan error)
	go func() {
		var err error
		for ; saving.Load() && err == nil; time.Sleep(5 * time.Millisecond) {
			_, err = b.Save(t.Context(), b.rig.store)
		}
		saved <- err
	}()
	for range by(b.rig, map[kernel]int{hostKernel: 10, gvisorKernel: 1, machineKernel: 1}) {
		b.visit(script("echo withdrawn*")).prints("withdrawn*")
	}
	saving.Store(false)
	b.rig.must(<-saved)
}

func TestTheEndOfABoxEndsItsVisits(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		for _, end := range variants(r,
			func(b *running) { b.Kill(); b.ends(box.Killed, 137) },
			func(b *running) {
				b.visit(words("bailey-guest", "dispose")).isInterrupted()
				b.fails(box.Died, box.ReasonDisposed)
			},
		) {
			b := r.run(r.idle())
			v := b.visit(script("echo ready; exec sleep 600"))
			v.await("ready")
			end(b)
			v.isInterrupted()
		}
	})
}

func TestVisitsAreJailedAsTheProgramIs(t *testing.T) {
	everyWalledRung(t, func(_ *testing.T, r *rig) {
		const report = `"$subject" privileges; ulimit -a; export -p; echo /proc/self/fd/*; cat /proc/self/cgroup 2>&1; echo end`
		levels := []grant.Exec{grant.ExecFull, grant.ExecSandboxed}
		if r.kernel != hostKernel {
			levels = levels[:1] // Other tests visit as the other user, and these kernels are slow to boot.
		}
		for _, level := range levels {
			spec := r.shell(report + "; exec sleep 600")
			spec.Grant.Exec, spec.Grant.Filesystem = level, grant.FilesystemFull
			b := r.run(spec).await("end\n")
			b.visit(script(report)).prints(b.stdout.String())
			// Each visit starts as the file at the guest's path, before it is jailed.
			b.visit(script(can + `can 'rm /bailey/bin/bailey-guest'; can 'mv /bailey/bin /bailey/old'; can 'mv /bailey /old'`)).prints("no no no")
			order := words("true")
			order.Dir = "/proc/1/root"
			b.visit(order).fails(box.NotStarted, box.ReasonBadDirectory)
		}
		if r.kernel != machineKernel {
			const want = "threads=ok spawn=EPERM execve=EPERM execveat=EPERM"
			spec := r.idle()
			spec.Grant.Exec = grant.ExecNone
			b := r.run(spec)
			b.visit(words(subject(), "alone")).prints(want)
			b.visit(onTerminal(words(subject(), "alone"), nil)).prints(want)
		}
	})
}

func TestProcessAndMemoryLimitsAreSharedByVisits(t *testing.T) {
	everyWalledRung(t, func(t *testing.T, r *rig) {
		limits := manifest.Resources{Pids: 24}
		if !r.enforces(r.offer.Limits.Pids, limits) {
			return
		}
		oom := r.offer.Limits.Memory.Gap == nil && r.allowance == 0
		if oom {
			limits.Memory = 48 << 20
		}
		input, typed := io.Pipe()
		b := r.start(limited(r.shell("read end; kill -KILL $$"), limits), box.Ports{Stdin: input})
		if oom {
			b.visit(words(subject(), "hog", "96")).ends(box.Exited, 137)
		}
		// Each shell stops at its first fork that fails. A full box still takes a visit.
		for range 2 {
			if v := b.visit(script(`for i in 1 2 3 4 5 6 7 8 9 0 1 2 3 4 5 6 7; do sleep 600 & done`)); v.Wait().Kind != box.Exited {
				t.Fatal(v.Wait())
			}
		}
		if count := b.visit(script(`set -- /proc/[0-9]*; echo $(($# - 2))`)).number(); count > int(limits.Pids) || count < 12 {
			t.Errorf("the box has %d processes besides the guest and this visit", count)
		}
		open := script("echo ready; read never")
		open.In, _ = io.Pipe()
		v := b.visit(open)
		v.await("ready")
		typed.Close()
		b.ends(box.Exited, 137)
		v.isInterrupted()
	})
}

func TestVisitsLeaveNothingOpen(t *testing.T) {
	only(t, manifest.RungProcess)
	r := newRig(t, manifest.RungProcess)
	b := r.run(r.idle())
	const count = `ls /proc/$PPID/fd | wc -l`
	before := b.visit(script(count)).number()
	for range 20 {
		b.visit(words("true")).prints("")
		b.visit(onTerminal(words("true"), nil)).prints("")
		b.visit(onTerminal(words("absent"), nil)).ends(box.NotStarted, 127)
		b.visit(words("sleep", "600")).cancel()
	}
	eventually(t, "the guest to close its descriptors", func() bool { return b.visit(script(count)).number() <= before })
}

func BenchmarkVisit(b *testing.B) {
	for _, name := range chosen(b) {
		b.Run(string(name), func(b *testing.B) {
			r := newRig(b, name)
			idle := r.run(r.idle())
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				idle.visit(words("true")).ends(box.Exited, 0)
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[0]), "least-ns")
			b.ReportMetric(float64(times[len(times)/2]), "median-ns")
		})
	}
}
