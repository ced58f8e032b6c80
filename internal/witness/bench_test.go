package witness

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var sizes = []int{100_000, 1_000_000}

// author makes chains whose entries are as large as a real run's.
type author struct {
	b      *testing.B
	filler []event.Entry
	stored uint64
}

func newAuthor(b *testing.B) *author {
	a := &author{b: b}
	text, err := os.ReadFile("../chain/testdata/v1.ndjson")
	must(b, err)
	for line := range bytes.Lines(text) {
		var entry event.Entry
		if must(b, json.Unmarshal(line, &entry)); entry.Event != nil {
			entry.Verdict = event.Void
			a.filler = append(a.filler, entry)
		}
	}
	return a
}

// run makes a request, void copies of the real run's events, an end and a seal.
func (a *author) run(id event.RunID, entries int, emit func(event.Key, event.Data, []byte)) {
	head := chain.Head{Key: event.Key{Tenant: event.LocalTenant, Run: id}}
	put := func(data event.Data) {
		line, err := event.Marshal(data)
		must(a.b, err)
		emit(head.Key, data, line)
	}
	accepted := func(subject string, data event.Data) event.Entry {
		body, err := event.Encode(head.Key, runtest.Writer(data), runtest.Now, data)
		must(a.b, err)
		return event.Entry{Time: runtest.Now, Verdict: event.Accepted, Event: body, Message: event.Stored{Subject: subject, SHA256: digest.Of(body)}}
	}
	for i := range entries {
		entry := a.filler[i%len(a.filler)]
		switch i {
		case 0:
			entry = accepted(head.Key.RequestSubject(), runtest.Request(manifest.Default()))
		case entries - 1:
			entry = accepted(head.Key.EventSubject(trust.Supervisor), event.RunEnded{Attempt: 1, Outcome: event.Stopped})
		}
		a.stored++
		entry.Message.Sequence = a.stored
		entry, err := head.Link(entry)
		must(a.b, err)
		head.Entries, head.Hash = head.Entries+1, entry.Hash
		put(entry)
	}
	put(head.Seal(auditor))
}

// lines is a file of all the lines that are verified.
func lines(b *testing.B, fill func(put func([]byte))) (path string) {
	file, err := os.Create(filepath.Join(b.TempDir(), "lines"))
	must(b, err)
	out := bufio.NewWriter(file)
	fill(func(line []byte) { fmt.Fprintf(out, "%s\n", line) })
	must(b, out.Flush())
	must(b, file.Close())
	return file.Name()
}

// measure runs the built binary, and then plain SHA-256 over the same lines.
func measure(b *testing.B, entries int, path, want string, args ...string) {
	if os.Getenv("BAILEY_BIN") == "" {
		b.Skip("this needs the built binary; run `make bench-verify`")
	}
	var out bytes.Buffer
	cmd := exec.Command(os.Getenv("BAILEY_BIN")+"/bailey", append([]string{"audit", "verify", "--key", auditor.Public().String()}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + b.TempDir()}, &out, &out
	began := time.Now()
	must(b, cmd.Start())
	peak := peakOf(cmd.Process.Pid)
	err := cmd.Wait()
	took := time.Since(began)
	if err != nil || !bytes.Contains(out.Bytes(), []byte(want)) {
		b.Fatalf("%v: %s", err, &out)
	}
	file, err := os.Open(path)
	must(b, err)
	defer file.Close()
	began = time.Now()
	size, err := io.Copy(sha256.New(), file)
	must(b, err)
	b.ReportMetric(float64(size)/1e6/time.Since(began).Seconds(), "sha256-MB/s")
	b.ReportMetric(float64(size)/1e6/took.Seconds(), "verify-MB/s")
	b.ReportMetric(float64(entries)/took.Seconds(), "entries/s")
	b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
	b.ReportMetric(float64(peak)/1024, "peak-MiB")
	b.ReportMetric(0, "ns/op")
}

// peakOf follows a process's high-water mark, in KiB, until it exits. What wait4 reports would start from ours.
func peakOf(pid int) (peak int) {
	for pattern := regexp.MustCompile(`VmHWM:\s*(\d+)`); ; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		found := pattern.FindSubmatch(status)
		if found == nil {
			return peak
		}
		peak, _ = strconv.Atoi(string(found[1]))
	}
}

func BenchmarkVerifyAnExport(b *testing.B) {
	for _, entries := range sizes {
		b.Run(strconv.Itoa(entries), func(b *testing.B) {
			path := lines(b, func(put func([]byte)) {
				newAuthor(b).run("long", entries, func(_ event.Key, _ event.Data, line []byte) { put(line) })
			})
			measure(b, entries, path, fmt.Sprint(entries, " entries"), "--log", path)
		})
	}
}

func BenchmarkVerifyTheWholeLog(b *testing.B) {
	const perRun = 100
	for _, entries := range sizes {
		b.Run(strconv.Itoa(entries), func(b *testing.B) {
			// Not Bailey's broker, which would sync each of a million writes.
			s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: b.TempDir(), NoSigs: true})
			must(b, err)
			s.Start()
			defer s.Shutdown()
			s.ReadyForConnections(time.Minute)
			conn, err := bus.Connect(s.ClientURL())
			must(b, err)
			defer conn.Close()
			must(b, conn.Ensure(b.Context()))
			ring, _ := json.Marshal(runtest.Keyring())
			must(b, conn.Conn.PublishMsg(bus.Signed(auditor, bus.State.Subject(bus.KeyringKey), ring)))
			path := lines(b, func(put func([]byte)) { fillLog(b, conn, entries/perRun, perRun, put) })
			measure(b, entries, path, fmt.Sprintf("%d heads; %[1]d runs sealed", entries/perRun), "--all", "--server", s.ClientURL())
		})
	}
}

func fillLog(b *testing.B, conn *bus.Bus, runs, perRun int, put func([]byte)) {
	var tree merkle.Tree
	a := newAuthor(b)
	for i := range runs {
		a.run(event.RunID(fmt.Sprint("r", i)), perRun, func(key event.Key, data event.Data, line []byte) {
			msg, err := bus.SignedEvent(auditor, key.AuditSubject(), event.About{Key: key}, data)
			must(b, err)
			must(b, conn.Conn.PublishMsg(msg))
			tree = tree.Append(merkle.LeafHash(line))
			put(line)
		})
		proof, err := tree.Prove(merkle.OriginOf(runtest.Keyring()), auditor)
		must(b, err)
		msg, err := bus.SignedEvent(auditor, event.HeadSubject, event.About{}, event.LogSigned{Inclusion: proof, Leaf: tree.Last()})
		must(b, err)
		_, err = conn.Publish(b.Context(), msg)
		must(b, err)
	}
}
