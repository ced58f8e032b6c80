package e2e

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	deciders = 64
	// spell is one sample. It is well under a lease, which a stopped daemon cannot renew.
	spell = time.Second
)

// Each fs.exists waits for its own receipt.
const insistent = `import "std.fs" as fs
import "std.list" as list
fn main() -> [fs_walk] Int {
  list.fold(list.range(0, 100000), 0, fn (found :: Int, n :: Int) -> [fs_walk] Int { if fs.exists("here") { found + 1 } else { found } })
}
`

// BenchmarkDecisions counts the entries that are chained while every box asks for one effect after another.
// In between the daemon is stopped, and as many publishers write messages of an entry's size to a server that syncs each.
func BenchmarkDecisions(b *testing.B) {
	w := newWorld(b)
	w.write("insistent.lex", insistent)
	w.box("true").exits(0)
	daemon, audit := w.daemonPID(), w.auditStream()
	b.Cleanup(func() { _ = syscall.Kill(daemon, syscall.SIGCONT) })
	for range deciders {
		w.bailey("run", "--detach", "--exec=none", "--max-commands=100000", "insistent.lex").exits(0)
	}
	// chained counts lines of chains, and not the log's heads.
	chained := func() (entries uint64, size int) {
		info, err := audit.Info(b.Context(), jetstream.WithSubjectFilter("bailey.audit.local.*"))
		must(b, err)
		for _, lines := range info.State.Subjects {
			entries += lines
		}
		return entries, int(info.State.Bytes / info.State.Msgs)
	}
	const ours, raw = "chained decisions, 64 boxes", "raw synced publishes, 64 publishers"
	publishers, rates := rawPublishers(b), samples{}
	for b.Loop() {
		for range 10 {
			time.Sleep(spell / 4)
			before, _ := chained()
			began := time.Now()
			time.Sleep(spell)
			after, size := chained()
			rates[ours] = append(rates[ours], float64(after-before)/time.Since(began).Seconds())

			must(b, syscall.Kill(daemon, syscall.SIGSTOP))
			rates[raw] = append(rates[raw], publishRate(b, publishers, size))
			must(b, syscall.Kill(daemon, syscall.SIGCONT))
		}
	}
	if last := w.show("last"); last.Phase != "running" {
		b.Fatalf("the boxes were not all deciding: %+v", last)
	}
	rates.report(b, "1/s", figure{What: raw}, figure{What: ours, Against: raw, AtLeast: 0.5})
}

type socketDialer string

func (path socketDialer) Dial(string, string) (net.Conn, error) {
	return net.Dial("unix", string(path))
}

func (w *world) auditStream() jetstream.Stream {
	conn, err := nats.Connect("nats://daemon", nats.SetCustomDialer(socketDialer(w.home+"/bailey.sock")), nats.SkipHostLookup())
	must(w.t, err)
	w.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(w.t, err)
	stream, err := js.Stream(w.t.Context(), "BAILEY_AUDIT")
	must(w.t, err)
	return stream
}

// rawPublishers each have a connection inside this process, as the daemon's services do.
func rawPublishers(b *testing.B) (publishers []jetstream.JetStream) {
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, SyncAlways: true, StoreDir: b.TempDir()})
	must(b, err)
	s.Start()
	b.Cleanup(s.Shutdown)
	eventually(b, "the server is ready", func() bool { return s.ReadyForConnections(time.Second) })
	for range deciders {
		conn, err := nats.Connect("", nats.InProcessServer(s))
		must(b, err)
		b.Cleanup(conn.Close)
		js, err := jetstream.New(conn)
		must(b, err)
		publishers = append(publishers, js)
	}
	_, err = publishers[0].CreateStream(b.Context(), jetstream.StreamConfig{Name: "RAW", Subjects: []string{"raw.*"}})
	must(b, err)
	return publishers
}

func publishRate(b *testing.B, publishers []jetstream.JetStream, size int) (perSecond float64) {
	var stored atomic.Int64
	var all sync.WaitGroup
	began := time.Now()
	for i, js := range publishers {
		all.Go(func() {
			for subject, body := fmt.Sprint("raw.", i), make([]byte, size); time.Since(began) < spell; stored.Add(1) {
				if _, err := js.Publish(b.Context(), subject, body); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	return float64(stored.Load()) / time.Since(began).Seconds()
}
