package e2e

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func (w *world) tail(flags ...string) result {
	w.t.Helper()
	return w.bailey(append([]string{"audit", "tail", "--no-follow"}, flags...)...)
}

// placeIn is zero until the file has a place.
func (w *world) placeIn(file string) int {
	text, err := os.ReadFile(w.work + "/" + file)
	if err != nil {
		return 0
	}
	return parse[struct {
		Seq int `json:"stream_seq"`
	}](w.t, string(text)).Seq
}

func TestTailLosesNoLineWhenItIsKilled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Each of these entries is more than the pipe holds, so the reader is killed in the middle of one.
	for range 2 {
		w.box("true", "--env=PAD="+strings.Repeat("x", 90_000)).exits(0)
	}
	all := w.tail().exits(0).stdout

	from, to, err := os.Pipe()
	must(t, err)
	defer from.Close()
	cmd := w.command("bailey", "audit", "tail", "--position=place")
	cmd.Stdout = to
	killed := w.spawn(cmd)
	t.Cleanup(killed.kill)
	to.Close()
	pipe := bufio.NewReader(from)
	first, err := pipe.ReadString('\n')
	must(t, err)
	eventually(t, "a place is saved", func() bool { return w.placeIn("place") > 0 })
	w.tail(asJSON, "--position=place").exits(8).fails(refused, "position_in_use")
	killed.kill()
	rest, err := io.ReadAll(pipe)
	must(t, err)
	before := first + string(rest)
	if strings.HasSuffix(before, "\n") || !strings.HasPrefix(all, before) {
		t.Fatalf("it was not killed in a line, but after %d of %d bytes", len(before), len(all))
	}

	w.write("feed", before)
	w.sh("bailey audit tail --no-follow --position=place >> feed")
	after := strings.TrimPrefix(w.read("feed"), before+"\n")
	if whole := strings.LastIndexByte(before, '\n') + 1; !strings.HasSuffix(all, after) || len(all)-len(after) > whole || after == all {
		t.Fatalf("of %d bytes, %d came in whole lines before the kill, and %d after", len(all), whole, len(after))
	}

	live := w.start(nil, "audit", "tail", "--position=place")
	w.box("true").exits(0)
	live.printed(`"seal"`)
	live.signal(syscall.SIGTERM)
	live.wait().exits(0).prints(strings.TrimPrefix(w.tail().stdout, all))
	w.tail("--position=place").exits(0).prints("")
}

func TestTailRefusesAPositionThatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	copyStore := func(from, to string) {
		c.stopNATS()
		c.exec(nil, "sh", "-ec", `rm -rf "$1"; cp -a "$0" "$1"`, from, to).exits(0)
		c.startNATS()
	}
	c.box("true").exits(0)
	c.tail("--position=early").exits(0)
	copyStore(c.options.StoreDir, c.dir+"/backup")
	live := c.start(nil, "audit", "tail", "--position=live")
	live.printed(c.box("true", asJSON).exits(0).run().RunID)
	c.tail("--position=place").exits(0)
	saved := c.read("place")

	c.tail(asJSON, "--position=place", "--denied").exits(8).fails(refused, "position_mismatch")
	c.tail(asJSON, "--position=place", "--tenant=other").exits(8).fails(refused, "position_mismatch")
	c.tail(asJSON, "--position=place", "last").exits(8).fails(refused, "position_mismatch")
	newWorld(t).tail("--position", c.work+"/place").exits(8).says("is in the log of the key")

	for _, name := range serviceNames {
		c.services[name].kill()
	}
	copyStore(c.dir+"/backup", c.options.StoreDir)
	live.wait().exits(8).says("restored, rolled back or replaced")
	c.tail("--position=place").exits(8).prints("").says("has no such message")
	// The log grows past the place again.
	other := connect(t, c.nats.ClientURL())
	for range c.placeIn("place") {
		other.publish("bailey.audit.local.junk", `{"v": 1}`, nil)
	}
	c.tail("--position=place").exits(8).prints("").says("has another message there")
	c.tail("--position=early").exits(0).prints("").says("skipped message")
	if c.read("place") != saved {
		t.Error("a position that was refused has moved")
	}
}

func TestTailFiltersOnAFleet(t *testing.T) {
	t.Parallel()
	f := fleetOf(t, 1)
	acme, rival := f.addTenant("acme"), f.addTenant("rival")
	f.bailey("cluster", "add", "reader", "siem").exits(0)
	siem := f.as("reader-siem")
	first := acme.box("! bailey-guest call absent", asJSON, "--net=full").exits(0).run().RunID
	between := time.Now().Format(time.RFC3339Nano)
	rival.box("true", "--mount-ro=/opt").exits(8)
	eventually(t, "the reader has both seals", func() bool { return strings.Count(siem.tail("--type=chain.sealed").stdout, "\n") == 2 })

	for want, flags := range map[string][]string{
		"effect.denied run.refused":   {"--denied"},
		"run.refused":                 {"--denied", "--tenant=rival"},
		"effect.denied":               {"--kind=call,connect", "--verdict=accepted"},
		"run.requested run.ended":     {"--type=run.ended,bailey.run.requested.v1", "--since", between},
		"run.admitted run.ended":      {"--type=run.ended", "--type=run.admitted", "--tenant=acme", first, "--position=one"},
		"run.requested run.requested": {"--type=run.requested", "--since=1h"},
		"":                            {"--verdict=void,rejected", "--type=run.requested"},
	} {
		var got []string
		for _, e := range entries(t, siem.tail(flags...).exits(0).stdout) {
			got = append(got, strings.TrimSuffix(strings.TrimPrefix(e.Event.Type, "bailey."), ".v1"))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%v gave %v", flags, got)
		}
	}
	siem.tail("--type=run.admitted,run.ended", "--tenant=acme", first, "--position=one").exits(0).prints("")
	acme.tail("--position=acme").exits(0).says(first).omits("rival")
	siem.tail(asJSON, "--position=acme", "--tenant=acme").exits(8).fails(refused, "position_mismatch")
	for _, flags := range [][]string{{"--type=denied"}, {"--denied", "--type=run.ended"}, {"--since=yesterday"}, {"--since=1h", "--position=new"}, {"--position=."}} {
		siem.tail(flags...).exits(2).prints("")
	}

	acme.write("tight.json", siem.bailey("manifest", "suggest", "--tenant=acme", first).exits(0).says("Full, now None", "call absent").stdout)
	acme.box("true", "--manifest=tight.json").exits(0)
}
