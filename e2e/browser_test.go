package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"syscall"
	"testing"
	"time"
)

// browser is one tab of a headless Chromium, driven over its DevTools pipe.
type browser struct {
	t       testing.TB
	in      *os.File
	out     *bufio.Reader
	session string
	calls   int
	// requested is every URL that the page has asked for, whether or not that was then blocked.
	requested []string
}

type fields = map[string]any

// newBrowser is a method of internet, so that it can only start where it has no way out.
func (*internet) newBrowser(w *world) *browser {
	t := w.t
	needProgram(t, "chromium")
	cmd := w.command("chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+w.dir+"/chromium", "--disable-gpu", "--disable-quic",
		"--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-breakpad", "--hide-scrollbars")
	if w.uid == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirIn, in, err := os.Pipe()
	must(t, err)
	out, theirOut, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	// A network namespace does not hide the host's D-Bus.
	cmd.Env = append(cmd.Env, "TMPDIR="+w.dir, "DBUS_SYSTEM_BUS_ADDRESS=disabled:", "DBUS_SESSION_BUS_ADDRESS=disabled:")
	p := w.spawn(cmd)
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // its own session, which its helpers share
		if ended := p.wait(); t.Failed() {
			t.Log(ended)
		}
		in.Close()
		out.Close()
	})
	must(t, out.SetReadDeadline(time.Now().Add(hang)))
	b := &browser{t: t, in: in, out: bufio.NewReader(out)}
	tab := parse[struct{ TargetID string }](t, b.call("Target.createTarget", fields{"url": "about:blank"}))
	b.session = parse[struct{ SessionID string }](t, b.call("Target.attachToTarget", fields{"targetId": tab.TargetID, "flatten": true})).SessionID
	b.call("Network.enable", fields{})
	return b
}

func (b *browser) call(method string, params fields) string {
	b.t.Helper()
	b.calls++
	request := fields{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	must(b.t, err)
	_, err = b.in.Write(append(text, 0))
	must(b.t, err)
	for {
		if id, result := b.next(); id == b.calls {
			return result
		}
	}
}

func (b *browser) next() (id int, result string) {
	b.t.Helper()
	text, err := b.out.ReadString(0)
	must(b.t, err)
	m := parse[struct {
		ID            int
		Method        string
		Result, Error json.RawMessage
		Params        struct{ Request struct{ URL string } }
	}](b.t, text[:len(text)-1])
	switch {
	case m.Error != nil:
		b.t.Fatalf("Chromium says %s", m.Error)
	case m.Method == "Network.requestWillBeSent":
		b.requested = append(b.requested, m.Params.Request.URL)
	}
	return m.ID, string(m.Result)
}

// open returns once the file, and all that it asked for, has loaded.
func (b *browser) open(path string, width int, scheme string) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", fields{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.call("Emulation.setEmulatedMedia", fields{"features": []fields{{"name": "prefers-color-scheme", "value": scheme}}})
	b.requested = nil
	b.call("Page.navigate", fields{"url": "file://" + path})
	eventually(b.t, path+" has loaded", func() bool { return evaluate[string](b, "location.pathname + document.readyState") == path+"complete" })
}

// evaluate runs in the debugger, which a page's policy does not bind.
func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	answer := parse[struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}](b.t, b.call("Runtime.evaluate", fields{"expression": expression, "returnByValue": true}))
	if answer.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value
}
