package vm

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// impostor is a machine whose guest is a function of the test's.
type impostor struct {
	guest   func(net.Conn)
	channel net.Conn
	exited  chan struct{}
	kill    func()
	paused  atomic.Bool
}

func (m *impostor) Survey() (string, *problem.Problem)                    { return "", nil }
func (m *impostor) Describe(context.Context) (string, []*problem.Problem) { return "", nil }
func (m *impostor) Channel(context.Context) (io.ReadWriteCloser, error)   { return m.channel, nil }
func (m *impostor) Pause() error                                          { m.paused.Store(true); return nil }
func (m *impostor) Resume()                                               { m.paused.Store(false) }
func (m *impostor) Kill()                                                 { m.kill() }
func (m *impostor) Exited() <-chan struct{}                               { return m.exited }
func (m *impostor) Console() string                                       { return "Kernel panic\x1b[2J" }

func (m *impostor) Boot(context.Context, *hostbox.Site, Plan) (Machine, error) {
	var theirs net.Conn
	m.channel, theirs = net.Pipe()
	m.exited = make(chan struct{})
	m.kill = sync.OnceFunc(func() { theirs.Close(); close(m.exited) })
	go m.guest(theirs)
	return m, nil
}

// running is a guest that builds its box and says that the program runs, and
// leaves the rest to onStart and onOrder.
func running(onStart func(channel net.Conn, control, stdout wire.Stream), onOrder func(machine.Order, wire.Stream)) func(net.Conn) {
	return func(channel net.Conn) {
		_, _ = io.WriteString(channel, machine.Hello)
		session, _ := wire.NewGuest(channel)
		streams := map[wire.Purpose]wire.Stream{}
		for {
			purpose, stream, err := session.Accept()
			if err != nil {
				return
			}
			var order machine.Order
			switch streams[purpose] = stream; {
			case purpose == wire.Stderr:
				_ = wire.WriteFrame(streams[wire.Control], wire.Message{Type: wire.Started, Version: wire.Version})
				go onStart(channel, streams[wire.Control], streams[wire.Stdout])
			case purpose != machine.Purpose || wire.ReadFrame(stream, wire.MaxHostFrame, &order) != nil:
			case order.Build != nil, order.Furnish != nil:
				finish(stream, machine.Files{})
			default:
				go onOrder(order, stream)
			}
		}
	}
}

func idle(net.Conn, wire.Stream, wire.Stream) {}

func deaf(machine.Order, wire.Stream) {}

func finish(stream wire.Stream, files machine.Files) {
	_ = wire.WriteFrame(stream, machine.Step{Done: &machine.Done{Files: files}})
}

type rig struct {
	*testing.T
	store *treetest.Store
	// other is another run's tree, in the same store.
	other digest.Digest
	spec  box.Spec
	cache string
	// waiting, if set, is called while the machine is a spare.
	waiting func(*impostor)
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, store: treetest.New(), cache: t.TempDir()}
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/secret", []byte("another run's"), 0o600); err != nil {
		t.Fatal(err)
	}
	summary, err := tree.Scan(t.Context(), dir, r.store, tree.ScanOptions{})
	if err != nil {
		t.Fatal(err)
	}
	r.other, r.spec = summary.ID, box.Spec{
		Grant: grant.Grant{Filesystem: grant.FilesystemReadWrite}, Resources: manifest.Resources{Disk: 4 << 20}, Argv: []string{"x"}, Blobs: r.store,
	}
	return r
}

// start also sees to it, when the test ends, that the machine is dead and nothing is left.
func (r *rig) start(guest func(net.Conn), ports box.Ports) (box.Box, error) {
	r.Helper()
	m := &impostor{guest: guest}
	config := box.Config{
		Dir: r.TempDir(), Cache: r.cache, Guest: "/proc/self/exe", Kernel: os.Getenv("BAILEY_TEST_KERNEL"), BootTimeout: 3 * time.Second,
	}
	made := New(config, manifest.RungQEMU, m)
	if _, gap := made.(box.Costly).Survey(); gap != nil {
		testneed.Missing(r, gap.Message)
	}
	start := made.Start
	if r.waiting != nil {
		start = func(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
			blank, _, _ := made.(box.Poolable).Blank(spec)
			spare, err := made.(box.Poolable).Boot(ctx, blank)
			if err != nil {
				return nil, err
			}
			r.waiting(m)
			return spare.Start(ctx, r.spec, ports)
		}
	}
	b, err := start(r.Context(), r.spec, ports)
	if problem.Is(err, box.ReasonKernelMissing) {
		testneed.Missing(r, err.Error())
	}
	r.Cleanup(func() {
		if b != nil {
			if err := b.Destroy(); err != nil {
				r.Error(err)
			}
		}
		<-m.exited
		if left, _ := os.ReadDir(config.Dir); len(left) > 0 {
			r.Errorf("left behind: %v", left)
		}
	})
	return b, err
}

func (r *rig) mustStart(guest func(net.Conn), ports box.Ports) box.Box {
	r.Helper()
	b, err := r.start(guest, ports)
	if err != nil {
		r.Fatal(err)
	}
	return b
}

func (r *rig) expect(what string, err error, reason problem.Reason) {
	r.Helper()
	if !problem.Is(err, reason) || problem.From(err).Hint == "" || strings.Contains(err.Error(), "\x1b") {
		r.Errorf("%s: got %q, want the reason %s, a fix, and no control character", what, err, reason)
	}
}

func TestMachinesThatDoNotBoot(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for name, c := range map[string]struct {
		guest  func(net.Conn)
		reason problem.Reason
	}{
		"hangs":   {func(net.Conn) {}, box.ReasonBootTimeout},
		"crashes": {func(c net.Conn) { c.Close() }, box.ReasonBootFailed},
		"babbles": {func(c net.Conn) { _, _ = c.Write(bytes.Repeat([]byte{0x1b}, 99)) }, box.ReasonProtocol},
		"greets, then babbles": {func(c net.Conn) {
			_, _ = io.WriteString(c, machine.Hello+strings.Repeat("garbage", 99))
		}, box.ReasonProtocol},
		"greets, then hangs": {func(c net.Conn) { _, _ = io.WriteString(c, machine.Hello) }, box.ReasonChannelLost},
	} {
		_, err := r.start(c.guest, box.Ports{})
		r.expect(name, err, c.reason)
	}
}

func TestAGuestThatBreaksTheChannelDies(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	emptyFrame := []byte{0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0}
	for name, noise := range map[string][]byte{"garbage": []byte("garbage, garbage"), "a flood": emptyFrame} {
		begin := make(chan struct{})
		b := r.mustStart(running(func(channel net.Conn, _, _ wire.Stream) {
			<-begin
			for {
				if _, err := channel.Write(noise); err != nil {
					return
				}
			}
		}, deaf), box.Ports{})
		close(begin)
		end := b.Wait()
		if r.expect(name, end.Problem, box.ReasonProtocol); end.Kind != box.Died {
			t.Errorf("%s: ended %+v", name, end)
		}
	}
}

func TestTheWatchdogKillsAGuestThatIgnoresKill(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	b := r.mustStart(running(idle, deaf), box.Ports{})
	b.Kill()
	if end := b.Wait(); end.Kind != box.Killed {
		t.Fatalf("ended %+v", end)
	}
	_, err := b.Save(t.Context(), r.store)
	r.expect("saving", err, box.ReasonChannelLost)
}

// slow is a reader that never quite catches up.
type slow struct{}

func (slow) Write(p []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return len(p), nil
}

func TestOutputAfterTheExitDoesNotKeepARunOpen(t *testing.T) {
	t.Parallel()
	b := newRig(t).mustStart(running(func(_ net.Conn, control, stdout wire.Stream) {
		for exited := false; ; exited = true {
			if _, err := stdout.Write(make([]byte, wire.Window)); err != nil {
				return
			}
			if !exited {
				_ = wire.WriteFrame(control, wire.Message{Type: wire.Exited})
			}
		}
	}, deaf), box.Ports{Stdout: slow{}})
	if end := b.Wait(); end.Kind != box.Exited {
		t.Fatalf("ended %+v", end)
	}
}

func TestASaveIsNotBelieved(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for name, answer := range map[string]func(wire.Stream){
		"reads another run's blob": func(s wire.Stream) { _ = wire.WriteFrame(s, machine.Step{Get: r.other}) },
		"names another run's tree": func(s wire.Stream) { finish(s, machine.Files{Workspace: r.other}) },
		"names a tree it never sent": func(s wire.Stream) {
			finish(s, machine.Files{Home: digest.Of([]byte("nothing"))})
		},
		"sends a huge blob": func(s wire.Stream) { _ = wire.WriteFrame(s, machine.Step{Put: 1 << 40}) },
		"sends empty steps": func(s wire.Stream) { _ = wire.WriteFrame(s, machine.Step{}) },
		"sends without end": func(s wire.Stream) {
			for wire.WriteFrame(s, machine.Step{Put: tree.MaxBlobSize}) == nil {
				_, _ = s.Write(make([]byte, tree.MaxBlobSize))
			}
		},
	} {
		b := r.mustStart(running(idle, func(_ machine.Order, s wire.Stream) { answer(s) }), box.Ports{})
		_, err := b.Save(t.Context(), r.store)
		if r.expect(name, err, box.ReasonProtocol); b.Wait().Kind != box.Died {
			t.Errorf("%s: the box lives on", name)
		}
	}

	r.spec.Grant.Filesystem = grant.FilesystemReadOnly
	b := r.mustStart(running(idle, func(_ machine.Order, s wire.Stream) { finish(s, machine.Files{Workspace: r.other}) }), box.Ports{})
	if files, err := b.Save(t.Context(), r.store); err != nil || files != r.spec.Files {
		t.Errorf("a read-only workspace became %v, %v", files, err)
	}
}

func TestAConsoleIsBounded(t *testing.T) {
	t.Parallel()
	p, err := StartProcess(exec.Command("sh", "-c", "seq 30000"))
	if err != nil {
		t.Fatal(err)
	}
	if <-p.Exited(); len(p.Console()) > consoleKept || !strings.HasSuffix(p.Console(), "30000\n") {
		t.Fatalf("kept %d bytes", len(p.Console()))
	}
}
