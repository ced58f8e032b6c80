package client

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// longRun stores a sealed chain of so many entries on a server of its own. Every request in it is irreversible, and to another host.
func longRun(b *testing.B, entries uint64) *Run {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: b.TempDir(), NoSigs: true})
	check(err)
	nats.Start()
	b.Cleanup(nats.Shutdown)
	nats.ReadyForConnections(time.Minute)
	conn, err := bus.ConnectServer(nats.ClientURL(), "")
	check(err)
	b.Cleanup(conn.Close)
	check(conn.Ensure(b.Context()))

	key, auditor := event.Key{Tenant: event.LocalTenant, Run: "long"}, runtest.Signer(trust.Auditor)
	head, run := chain.Head{Key: key}, fold.Run{Key: key}
	publish := func(data event.Data) {
		msg, err := bus.SignedEvent(auditor, key.AuditSubject(), event.About{Key: key}, data)
		check(err)
		_, err = conn.Publish(b.Context(), msg)
		check(err)
	}
	then := func(data event.Data) {
		writer, at, subject := runtest.Writer(data), runtest.Now.Add(time.Duration(head.Entries)*time.Second/4), key.RequestSubject()
		if writer != "" {
			subject = key.EventSubject(writer)
		}
		body, err := event.Encode(key, writer, at, data)
		check(err)
		entry, err := head.Link(event.Entry{Time: at, Message: event.Stored{Subject: subject, Sequence: head.Entries + 1}, Verdict: event.Accepted, Event: body})
		check(err)
		publish(entry)
		run, head.Entries, head.Hash = runtest.Then(b, run, data), head.Entries+1, entry.Hash
	}
	then(runtest.Request(manifest.Manifest{}))
	for run.Phase != fold.Ended {
		if run.Phase != fold.Running || head.Entries+4 > entries {
			then(runtest.Next(run))
			continue
		}
		used, step := event.Usage{APICalls: 1, MoneyMillionths: 100}, event.Step{Box: run.Box(), Number: run.Step + 1}
		then(event.EffectAllowed{Step: step, Reserved: used, Effect: event.Effect{
			Kind: event.EffectRequest, Method: "POST", Host: fmt.Sprintf("h%d.example.com", step.Number), Port: 443, Path: "/v1/send", Class: route.IrreversibleBounded,
		}})
		step.Number++
		then(event.BudgetCharged{Step: step, Of: run.Step, Released: used, Cost: used, Result: event.Result{Status: 200, BytesSent: 900, BytesReceived: 4000}})
	}
	publish(head.Seal(auditor))
	return (&Client{bus: conn, tenant: key.Tenant, keys: runtest.Keyring(), pinned: true}).Run(key.Run)
}

func BenchmarkReport(b *testing.B) {
	const entries = 100_000
	run := longRun(b, entries)
	b.Run("whole", func(b *testing.B) {
		var page bytes.Buffer
		for b.Loop() {
			page.Reset()
			r, err := run.Report(b.Context(), ReportOptions{Output: true})
			if err != nil || !r.AuditVerified || r.AuditEntries != entries || r.Summary.WriteHTML(&page) != nil {
				b.Fatal(err, r.AuditEntries)
			}
		}
		b.ReportMetric(float64(page.Len())/1024, "page-KiB")
	})
	b.Run("verifying-alone", func(b *testing.B) {
		for b.Loop() {
			if _, err := run.Status(b.Context()); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("memory", func(b *testing.B) {
		live := func() float64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return float64(stats.HeapAlloc)
		}
		reader := new(summaryReader)
		if _, err := run.read(b.Context(), func(l trail.Line) error { reader.add(l); return nil }); err != nil {
			b.Fatal(err)
		}
		with := live()
		runtime.KeepAlive(reader)
		b.ReportMetric((with-live())/1024, "held-KiB")
		b.ReportMetric(0, "ns/op")
	})
}
