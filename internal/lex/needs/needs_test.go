package needs_test

import (
	"slices"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/needs"
	"github.com/bailey-runtime/bailey/schemas/grant"
)

func TestEveryFunctionIsClassified(t *testing.T) {
	for _, f := range check.Library() {
		need, known := needs.Of(f.Name)
		if !known {
			t.Errorf("%s is not classified", f.Name)
		}
		if len(f.Effects) == 0 && need != (grant.Grant{}) {
			t.Errorf("%s is pure, and needs %s", f.Name, need)
		}
		for _, effect := range f.Effects {
			if !slices.Contains(needs.Effects(), effect) {
				t.Errorf("%s has the unknown effect %s", f.Name, effect)
			}
			reads := (effect == "fs_read" || effect == "fs_walk") && need.Filesystem < grant.FilesystemReadOnly
			if reads || effect == "fs_write" && need.Filesystem < grant.FilesystemReadWrite {
				t.Errorf("%s has %s, and needs only %s", f.Name, effect, need)
			}
		}
	}
}

func TestAFunctionNeedsWhatItTouches(t *testing.T) {
	for want, functions := range map[string][]string{
		"fs=none net=none exec=none":            {"io.print", "io.readline", "env.get", "log.info", "process.wait", "stream.next", "kv.put", "redis.get"},
		"fs=read-only net=none exec=none":       {"io.read", "fs.walk", "arrow.read_csv"},
		"fs=read-write net=none exec=none":      {"io.write", "fs.copy", "log.set_sink", "kv.open"},
		"fs=none net=loopback exec=none":        {"net.serve", "net.serve_ws_fn"},
		"fs=read-only net=loopback exec=none":   {"net.serve_tls"},
		"fs=none net=allowlist exec=none":       {"net.get", "http.send", "agent.local_complete", "agent.send_a2a", "redis.connect"},
		"fs=read-write net=allowlist exec=none": {"sql.open"},
		"fs=none net=none exec=sandboxed":       {"process.run", "process.spawn", "agent.call_mcp"},
	} {
		for _, name := range functions {
			if got, known := needs.Of(name); !known || got.String() != want {
				t.Errorf("%s needs %s (known: %v), want %s", name, got, known, want)
			}
		}
	}
	for _, name := range []string{"", "io", "io.", "list", "io.erase", "net.ping", "nope.get", "io.argv print"} {
		if _, known := needs.Of(name); known {
			t.Errorf("%q is known", name)
		}
	}
}
