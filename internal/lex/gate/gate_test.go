package gate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// header is one line, so a program begins on the second.
const header = `import "std.io" as io import "std.net" as net import "std.http" as http import "std.str" as str import "std.map" as map ` +
	`import "std.list" as list import "std.process" as process import "std.sql" as sql import "std.redis" as redis import "std.moe" as moe` + "\n"

func program(text string) Request {
	return Request{Bundle: lexicon.Bundle{Main: "main.lex", Files: map[string]string{"main.lex": header + text}}}
}

func rules(report lexicon.Report) string {
	var all []string
	for _, f := range report.Findings {
		all = append(all, string(f.Rule))
	}
	return strings.Join(all, " ")
}

func functions(path []lexicon.Frame) string {
	var all []string
	for _, frame := range path {
		all = append(all, frame.Function)
	}
	return strings.Join(all, " ")
}

func TestARefusalSaysWhereWhyAndWhatToChange(t *testing.T) {
	request := program(`import "./lib" as lib
fn far() -> [net] Unit { near() }
fn near() -> [net] Unit { let _ := lib.fetch() }
fn main() -> [io, net] Unit { far() near() let _ := io.write("f", "") }`)
	request.Bundle.Files["lib.lex"] = "import \"std.net\" as net\nfn fetch() -> [net] Result[Str, Str] {\n\tnet.get(\"https://a.test/x\")\n}"
	report, refusal := Check(request)
	const want = `main.lex:5:53: io.write: effect ` + "`io` needs filesystem ≥ `read-write` but the grant only provides `none`" + ` [grant-exceeded]
  5 | fn main() -> [io, net] Unit { far() near() let _ := io.write("f", "") }
    |                                                     ^
  path: main (main.lex:5:53)
     -> io.write
  grant: --fs read-write, or in a manifest {"grant":{"filesystem":"ReadWrite"}}

lib.lex:3:2: net.get: effect ` + "`net` needs network ≥ `allowlist` but the grant only provides `none`" + ` [grant-exceeded]
  3 |     net.get("https://a.test/x")
    |     ^
  path: main (main.lex:5:37)
     -> near (main.lex:4:36)
     -> fetch (lib.lex:3:2)
     -> net.get
  grant: --allow a.test, or in a manifest {"grant":{"network":"Allowlist"},"egress":["a.test"]}

`
	if got := lexicon.Text(report.Findings); got != want {
		t.Errorf("got\n%s", got)
	}
	if refusal.Code != problem.PreconditionFailed || !strings.HasPrefix(refusal.Message, "main.lex:5:53: io.write") ||
		!strings.HasSuffix(refusal.Message, "(and 1 more)") || !strings.Contains(refusal.Hint, "--fs read-write --allow a.test") {
		t.Errorf("got %#v", refusal)
	}
	request.Manifest = changed(request.Manifest, report.Change())
	report, refusal = Check(request)
	if got := fmt.Sprint(report.Effects, report.Hosts, report.Needs); refusal != nil || got != "[io net] [a.test] fs=read-write net=allowlist exec=none" {
		t.Errorf("with the change: %s, %v", got, refusal)
	}
}

func TestWhatCounts(t *testing.T) {
	const lib = `import "std.io" as io fn quiet() -> Int { 1 } fn read() -> [io, made_up] Result[Str, Str] { io.read("f") }`
	for _, c := range []struct{ name, text, want string }{
		{"printing", `fn main() -> [io] Unit { io.print("") }`, ""},
		{"an effect that is only declared", `fn main() -> [net, fs_write, proc, budget(5)] Int { 1 }`, ""},
		{"a function that main does not call", `fn main() -> Int { 1 } fn other() -> [proc] Unit { let _ := process.run("", []) }`, "grant-exceeded"},
		{"a function that is only named", `fn main() -> Unit { let _ := io.read }`, "grant-exceeded"},
		{"a lambda", `fn main() -> Unit { let _ := fn () -> [io] Result[Str, Str] { io.read("f") } }`, "grant-exceeded"},
		{"a module as a value", `fn main() -> Unit { let _ := io }`, "grant-exceeded grant-exceeded"},
		{"a local that hides a module", `fn main() -> Int { let net := { get: 1 } net.get }`, ""},
		{"an import that is not reached", `import "./lib" as lib fn main() -> Int { lib.quiet() }`, ""},
		{"an import that is", `import "./lib" as lib fn main() -> Unit { let _ := lib.read }`, "unknown-effect grant-exceeded"},
		{"an unknown effect", `fn main() -> [nett] Int { 1 }`, "unknown-effect"},
		{"an unknown effect of a lambda", `fn main() -> Unit { let _ := fn () -> [magic] Int { 1 } }`, "unknown-effect"},
		{"a false example", `fn one() -> Int examples { one() => 2 } { 1 }`, "example-mismatch"},
		{"both kinds", `fn main() -> [io] Int { io.read("f") }`, "type-mismatch grant-exceeded"},
		{"a call with no argument", `fn main() -> [net] Unit { let _ := net.get() }`, "arity-mismatch grant-exceeded"},
		{"no syntax", `fn (`, "syntax"},
	} {
		request := program(c.text)
		request.Bundle.Files["lib.lex"] = lib
		report, refusal := Check(request)
		if rules(report) != c.want || (refusal == nil) != (c.want == "") {
			t.Errorf("%s: want %q, got %v\n%s", c.name, c.want, refusal, lexicon.Text(report.Findings))
		} else if refusal != nil && (refusal.Code == problem.PreconditionFailed) != report.Findings[0].Rule.Refuses() {
			t.Errorf("%s: the code is %s", c.name, refusal.Code)
		}
	}
}

func TestEachLevelIsNeededAndEnough(t *testing.T) {
	for call, least := range map[string]grant.Grant{
		`io.read(s)`:         {Filesystem: grant.FilesystemReadOnly},
		`io.write(s, s)`:     {Filesystem: grant.FilesystemReadWrite},
		`net.serve(80, s)`:   {Network: grant.NetworkLoopback},
		`net.get(s)`:         {Network: grant.NetworkAllowlist},
		`process.run(s, [])`: {Exec: grant.ExecSandboxed},
		`sql.open(s)`:        {Filesystem: grant.FilesystemReadWrite, Network: grant.NetworkAllowlist},
	} {
		request := program(`fn main(s :: Str) -> [io, net, proc, sql, fs_write] Unit { let _ := ` + call + ` }`)
		for n := range 4 * 4 * 3 {
			given := grant.Grant{Filesystem: grant.Filesystem(n % 4), Network: grant.Network(n / 4 % 4), Exec: []grant.Exec{0, 1, 3}[n/16]}
			request.Manifest.Grant = given
			report, refusal := Check(request)
			if (refusal == nil) != least.Leq(given) || report.Needs != least || changed(request.Manifest, report.Change()).Grant != given.Join(least) {
				t.Errorf("%s under %s: %v, with the change %v", call, given, refusal, report.Change())
			}
		}
	}
}

func TestWhatARunNeedsBesides(t *testing.T) {
	request := program(`fn add(a :: Int, b :: Int) -> Int { a + b }
fn lacks() -> [moe] Unit { moe.unpin("") let _ := moe.stats() moe.unpin("") }`)
	if report, refusal := Check(request); refusal != nil || !slices.Equal(report.Unimplemented, []string{"moe.stats", "moe.unpin"}) {
		t.Errorf("a check alone: %v, %v", report.Unimplemented, refusal)
	}
	for _, c := range []struct{ call, rules, says string }{
		{"add 1 2", "", ""},
		{"main", "no-entry-function", "add, lacks"},
		{"add 1", "argument-mismatch", "add"},
		{`add 1 "2"`, "argument-mismatch", "Int"},
		{"lacks", "not-implemented not-implemented", "moe.unpin, nor moe.stats"},
	} {
		words := strings.Fields(c.call)
		request.ToRun, request.Function, request.Args = true, words[0], nil
		for _, arg := range words[1:] {
			request.Args = append(request.Args, json.RawMessage(arg))
		}
		if report, refusal := Check(request); rules(report) != c.rules || refusal != nil && !strings.Contains(refusal.Message+refusal.Hint, c.says) {
			t.Errorf("%s: got %q, %#v", c.call, rules(report), refusal)
		}
	}
}

func TestAReportIsBounded(t *testing.T) {
	const depth, calls = 100, lexicon.MaxFindings + 50
	var text strings.Builder
	for i := range depth {
		fmt.Fprintf(&text, "fn f%d() -> [io] Unit { f%d() }\n", i, i+1)
	}
	fmt.Fprintf(&text, "fn f%d() -> [io] Unit { %s }\n", depth, strings.Repeat(`let _ := io.read("") `, calls))
	fmt.Fprintf(&text, "fn wrong() -> Unit { %s }", strings.Repeat("let _ := nothing ", 150))
	request := program(text.String())
	request.Function = "f0"
	report, refusal := Check(request)
	if len(report.Findings) != lexicon.MaxFindings || !strings.HasSuffix(refusal.Message, fmt.Sprintf("(and %d more)", calls+150-1)) {
		t.Fatalf("%d findings: %v", len(report.Findings), refusal)
	}
	path := report.Findings[lexicon.MaxFindings-1].Path
	if got := functions(path); !strings.HasPrefix(got, "f0 f1 ") || !strings.HasSuffix(got, " f99 f100") || len(path)+path[len(path)/2].Skipped != depth+1 {
		t.Errorf("the path is %v", path)
	}
}

func TestAPanicIsARefusal(t *testing.T) {
	if _, refusal := guarded(func() lexicon.Report { panic("oops") }); refusal == nil || refusal.Reason != ReasonFailed {
		t.Errorf("got %v", refusal)
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(`fn u() -> Str { "https://a.test/" } fn main(s :: Str) -> [net, net("a.test:1")] Unit { let v := u() + "a/" let _ := net.get(f"{v}{s}") }`)
	f.Add(`fn main() -> [net] Unit { let _ := http.send(http.with_timeout_ms({ method: "PUT", url: "http://[::1]:1/%", headers: map.new(), body: None, timeout_ms: None }, 1)) }`)
	m := parsed(f, `{"grant": {"filesystem": "None", "network": "Allowlist", "exec": "None"}, "egress": ["a.test"], "http": ["GET a.test/a/*/b"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		request := program(text)
		request.Manifest, request.ToRun = m, true
		// Not Check, which would hide a panic.
		report := examine(request)
		if shown := lexicon.Text(report.Findings); strings.ContainsAny(shown, "\x1b\r\t") {
			t.Errorf("%q", shown)
		}
	})
}

func parsed(t testing.TB, text string) manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}
