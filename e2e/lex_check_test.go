package e2e

import (
	"fmt"
	"os"
	"testing"
)

// withExamples is a world with the programs of docs/lex.md in lex/.
func withExamples(t *testing.T) *world {
	t.Parallel()
	w := newWorld(t)
	must(t, os.CopyFS(w.work+"/lex", os.DirFS("../examples/lex")))
	return w
}

func TestCheckHoldsAProgramToTheGrant(t *testing.T) {
	w := withExamples(t)
	const gap = "effect `net` needs network ≥ `allowlist` but the grant only provides `none`"
	w.bailey("check", "lex/fetch.lex").exits(8).prints("").
		says(gap, "lex/fetch.lex:5:3", "\n    |   ^\n", "path: main (lex/fetch.lex:9:18)", "--allow example.com")
	w.bailey("check", "--allow", "example.com", "lex/fetch.lex").exits(0).says("hosts    example.com")
	w.bailey("check", "--allow", "example.com", "--http", "POST example.com", "lex/fetch.lex").exits(8).says("--http 'GET example.com/**'")
	w.bailey("check", "--fs", "none", "lex/words.lex").exits(8).says("--fs read-only")

	r := w.bailey("check", asJSON, "lex/fetch.lex").exits(8)
	r.fails(refused, "lex_refused")
	failure := parse[struct {
		Error struct {
			Findings []struct {
				Rule, File, Std string
				Line, Column    int
				Path            []struct{ Function string }
			}
			Fix struct{ Flags []string }
		}
	}](t, r.stdout).Error
	if got := fmt.Sprint(failure); got != "{[{grant-exceeded lex/fetch.lex net.get 5 3 [{main} {page}]}] {[--allow example.com]}}" {
		t.Errorf("got %s", got)
	}

	w.write("grant.yaml", "grant: {filesystem: None, network: Allowlist, exec: None}\negress: ['example.com:443']")
	w.bailey("check", asJSON, "--grant", "grant.yaml", "lex/fetch.lex").exits(0).prints(`{"ok":true,"command":"check","data":{"ok":true,` +
		`"grant":{"filesystem":"None","network":"Allowlist","exec":"None"},"effects":["net"],"net_hosts":["example.com"],` +
		`"needs":{"filesystem":"None","network":"Allowlist","exec":"None"}}}` + "\n")
	w.bailey("check", "--grant", "grant.yaml", "--net", "none", "lex/fetch.lex").exits(8).says(gap)
	if _, err := os.Stat(w.home + "/daemon.lock"); err == nil {
		t.Error("a check started the daemon")
	}
}

func TestCheckExplainsBadInput(t *testing.T) {
	w := withExamples(t)
	w.write("both.lex", "import \"std.net\" as net\nfn main() -> [net] Int { net.get(\"\x1b[2J\") }\nfn n() -> Int { list.len([]) }")
	w.write("lex/lost.lex", `import "./gone" as gone`)
	w.bailey("check", "both.lex").exits(2).says("[type-mismatch]", "[grant-exceeded]", `import "std.list" as list`, "(and 2 more)").omits("\x1b")
	w.bailey("check", "lex/lost.lex").exits(2).says("lex/lost.lex:1:8", "no file ./gone.lex")
	w.bailey("check", "lex/words.lex", "cuont").exits(8).says("count, main")
	w.bailey("check", asJSON, "none.lex").exits(3).fails("NOT_FOUND", "lex_program_missing")
	w.bailey("check", asJSON, "lex").exits(2).fails(invalid, "lex_program_unreadable")
	w.bailey("check", asJSON, "--grant", "none.json", "lex/words.lex").exits(2).fails(invalid, "manifest_unreadable")
	w.bailey("check", asJSON).exits(2).fails(invalid, "bad_usage")
}
