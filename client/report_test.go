package client

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"syscall"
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
func longRun(b *testing.B, entries uint64) (_ *Run, lines []trail.Line) {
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
		text, err := event.Marshal(entry)
		check(err)
		lines = append(lines, trail.Line{Text: text, Event: data})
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
	return (&Client{bus: conn, tenant: key.Tenant, keys: runtest.Keyring(), pinned: true}).Run(key.Run), lines
}

// processorTime says more than the clock on a busy machine. It includes the server's.
func processorTime(b *testing.B) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func liveKiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1024
}

func BenchmarkReport(b *testing.B) {
	const entries = 100_000
	run, lines := longRun(b, entries)
	var r Report
	var page bytes.Buffer
	b.Run("whole", func(b *testing.B) {
		start := processorTime(b)
		for b.Loop() {
			var err error
			page.Reset()
			if r, err = run.Report(b.Context(), ReportOptions{Output: true}); err != nil || !r.AuditVerified || r.AuditEntries != entries || r.Summary.WriteHTML(&page) != nil {
				b.Fatal(err, r.AuditEntries)
			}
		}
		b.ReportMetric((processorTime(b)-start)/float64(b.N), "cpu-s/op")
		b.ReportMetric(float64(page.Len())/1024, "page-KiB")
	})
	b.Run("without-verifying", func(b *testing.B) {
		var reader *summaryReader
		start := processorTime(b)
		for b.Loop() {
			reader = new(summaryReader)
			for _, line := range lines {
				reader.add(line)
			}
			if err := reader.Summary(r.Run, r.Summary.Chain, time.Now()).WriteHTML(io.Discard); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric((processorTime(b)-start)/float64(b.N), "cpu-s/op")
		with := liveKiB()
		runtime.KeepAlive(reader)
		b.ReportMetric(with-liveKiB(), "held-KiB")
	})
	runtime.KeepAlive(lines)
}
