package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestTheOfficialPythonMCPClientWorksWithinTheManifest(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		python := installed(t, "mcp", true) + "/bin/python"
		script, err := filepath.Abs("testdata/mcpclient.py")
		must(t, err)
		w, allowed, other := newWorld(t), n.site(t, hello), n.site(t, hello)
		w.write("box.yaml", fmt.Sprintf(`{grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed},
egress: [allowed.test], hosts: ["allowed.test:%s"]}`, allowed.Addr))
		calls, err := json.Marshal([][]any{
			{"write_file", mcpArgs{"path": "answer.sh", "content": "echo $((6 * 7)) > answer\n"}},
			{"run_command", mcpArgs{"argv": []string{"sh", "answer.sh"}}},
			{"read_file", mcpArgs{"path": "answer"}},
			{"run_command", mcpArgs{"command": "curl -sS http://allowed.test/"}},
			{"run_command", mcpArgs{"command": "curl -sSf http://" + other.Addr.String()}},
			{"diff", mcpArgs{}},
			{"budget", mcpArgs{}},
		})
		must(t, err)
		got := parse[struct {
			Tools   map[string]string
			Results []mcpResult
		}](t, w.exec(bytes.NewReader(calls), python, script, "mcp", "--manifest", "box.yaml").exits(0).stdout)

		want := []string{"budget", "check_lex", "diff", "list_files", "read_file", "run_command", "write_file"}
		if !slices.Equal(slices.Sorted(maps.Keys(got.Tools)), want) || !strings.Contains(got.Tools["run_command"], "only allowed.test") {
			t.Errorf("the tools are %q", got.Tools)
		}
		r := got.Results
		if r[2].Content != "42\n" || r[3].Stdout != "hello\n" || r[3].IsError || !strings.Contains(r[5].Diff, "+42") || r[6].Commands.Used != 3 {
			t.Errorf("got %+v", r)
		}
		if no := r[4]; !no.IsError || no.Error.Code != refused || no.Error.Inferred || !strings.Contains(no.Error.Message, other.Addr.String()) ||
			!strings.Contains(no.Error.Hint, "ask the user") || len(no.Denials) != 1 || no.Denials[0].Host != other.Addr.String() {
			t.Errorf("the network's refusal is %+v", no)
		}

		w.bailey(asJSON, "wait", r[6].RunID).ended("Stopped", 0)
		w.bailey("audit", "verify", r[6].RunID).exits(0)
		var story []string
		for _, e := range entries(t, w.bailey("audit", "export", r[6].RunID).exits(0).stdout) {
			if verdict, ok := strings.CutPrefix(e.Event.Type, "bailey.effect."); ok && e.Verdict == "accepted" {
				effect := parse[struct {
					Effect struct {
						Kind, Target, Host string
						Exec               struct{ Argv []string }
					}
				}](t, string(e.Event.Data)).Effect
				what := effect.Target + effect.Host
				if effect.Kind == "exec" {
					what = strings.Join(effect.Exec.Argv, " ")
				}
				story = append(story, verdict[:len(verdict)-3]+" "+effect.Kind+" "+what)
			}
		}
		want = []string{
			"allowed write answer.sh", "allowed exec sh answer.sh", "allowed read answer",
			"allowed exec sh -c curl -sS http://allowed.test/", "allowed connect allowed.test",
			"allowed exec sh -c curl -sSf http://" + other.Addr.String(), "denied connect " + other.Addr.String(),
		}
		if !slices.Equal(story, want) {
			t.Errorf("the chain tells\n%q, and not\n%q", story, want)
		}
	})
}

// Even a box that should have no network is tried only where there is no way out.
func TestMCPNamesTheGapsOfANarrowGrant(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w, site := newWorld(t), n.site(t, hello)
		p := w.mcp("--workspace=.", "--fs=read-only")
		for _, line := range []string{"curl -sS http://allowed.test", "curl -sS http://" + site.Addr.String(), "touch f"} {
			if r := p.refuses("not_granted", "run_command", mcpArgs{"command": line}); !r.Error.Inferred || r.Stderr == "" {
				t.Errorf("%s: %+v", line, r)
			}
		}
		p.sh("echo Network is unreachable")
		p.sh("exit 1")
		if r := p.refuses("not_granted", "write_file", mcpArgs{"path": "f", "content": ""}); r.Error.Inferred || !strings.Contains(r.Error.Message, "ReadOnly") {
			t.Errorf("got %+v", r)
		}
		p.does("diff", nil)
		p.leave().exits(0)

		p = w.mcp("--fs=none", "--exec=none")
		p.refuses("not_granted", "run_command", mcpArgs{"command": "true"})
		p.refuses("not_granted", "list_files", nil)
		p.does("check_lex", mcpArgs{"source": "fn main() -> Int { 1 }"})
		p.does("diff", nil)
	})
}

func TestMCPRunsCommandsAndTools(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("box.yaml", `{grant: {filesystem: ReadWrite, exec: Sandboxed}, tools: {diff: {command: [tr, a-z, A-Z], description: Shouts.}}}`)
	p := w.mcp("--manifest=box.yaml", "--env=WHO=you")
	if r := p.does("run_command", mcpArgs{"command": "od -An -tx1; echo $WHO $PWD >&2; exit 3", "stdin": "/wA=", "stdin_encoding": "base64", "dir": "/tmp"}); r.Stdout != " ff 00\n" || r.Stderr != "you /tmp\n" || *r.ExitCode != 3 {
		t.Errorf("got %+v", r)
	}
	if r := p.sh(`printf 'a\377b'`); r.Stdout != "a\uFFFDb" || !r.InvalidUTF8 {
		t.Errorf("got %+v", r)
	}
	r := p.sh("echo first; head -c 5000000 /dev/zero | tr '\\0' x; echo last")
	head, tail, cut := strings.Cut(r.Stdout, fmt.Sprintf("\n[bailey: %d bytes omitted]\n", r.StdoutOmitted))
	if !cut || len(head)+r.StdoutOmitted+len(tail) != 5000011 || len(r.Stdout) > 33<<10 || !strings.HasPrefix(head, "first\nx") || !strings.HasSuffix(tail, "xlast\n") {
		t.Errorf("got %d and %d bytes around %d", len(head), len(tail), r.StdoutOmitted)
	}
	if r := p.does("tool_diff", mcpArgs{"stdin": "hush"}); r.Stdout != "HUSH" || r.Tool.Rung != "namespace" || !strings.HasPrefix(p.tools["tool_diff"].Description, "Shouts.") {
		t.Errorf("got %+v", r)
	}
	for _, args := range []mcpArgs{
		nil, {"command": "true", "argv": []string{"true"}}, {"command": 7}, {"command": "true", "timeout_secs": -1},
		{"command": "true", "network": "full"}, {"command": "cat", "stdin": "!", "stdin_encoding": "base64"},
	} {
		p.refuses("bad_arguments", "run_command", args)
	}

	ctx, cancel := context.WithCancel(t.Context())
	mark, _ := p.sleeping(ctx)
	if r := p.refuses("visit_timed_out", "run_command", mcpArgs{"command": "echo begun; sleep 999", "timeout_secs": 1}); r.Stdout != "begun\n" || r.ExitCode != nil {
		t.Errorf("got %+v", r)
	}
	if processesWith(mark) == nil {
		t.Error("one call's time-out killed another")
	}
	cancel()
	eventually(t, "the cancelled command is gone", func() bool { return processesWith(mark) == nil })
}

func TestMCPKeepsToTheWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const module = "fn one() -> Int { 1 }\n"
	w.write("host.lex", module)
	w.write("project/lib.lex", module)
	p := w.mcp("--workspace=project")

	binary := base64.StdEncoding.EncodeToString([]byte("\x00\xff\n"))
	p.does("write_file", mcpArgs{"path": "d/bin", "content": binary, "encoding": "base64", "executable": true})
	p.does("write_file", mcpArgs{"path": "/workspace/text", "content": "aéb"})
	p.refuses("bad_arguments", "write_file", mcpArgs{"path": "text"})
	if r := p.does("read_file", mcpArgs{"path": "d/bin"}); r.Content != binary || r.Encoding != "base64" || r.Next != 0 {
		t.Errorf("got %+v", r)
	}
	first := p.does("read_file", mcpArgs{"path": "text", "limit": 2})
	if rest := p.does("read_file", mcpArgs{"path": "text", "offset": first.Next}); first.Content != "a" || rest.Content != "éb" || rest.Next != 0 {
		t.Errorf("got %+v and %+v", first, rest)
	}
	p.sh("ln -s /etc out; cd d; touch $(seq 500)")
	page := p.does("list_files", mcpArgs{"path": "d"})
	if rest := p.does("list_files", mcpArgs{"path": "d", "offset": page.Next}); len(page.Entries) != 500 || page.Total != 501 || fmt.Sprint(rest.Entries) != "[{bin file 0755}]" {
		t.Errorf("got %d of %d, and %+v", len(page.Entries), page.Total, rest)
	}
	p.refuses("file_missing", "read_file", mcpArgs{"path": "absent"})
	for _, path := range []string{"../host.lex", w.work + "/host.lex", "out/passwd"} {
		for _, name := range []string{"read_file", "list_files", "check_lex"} {
			p.refuses("path_outside_workspace", name, mcpArgs{"path": path})
		}
	}
	p.refuses("path_outside_workspace", "write_file", mcpArgs{"path": w.work + "/host.lex", "content": ""})

	importing := func(path string) mcpArgs {
		return mcpArgs{"source": fmt.Sprintf("import %q as m\nfn main() -> Int { m.one() }\n", path)}
	}
	if r := p.does("check_lex", importing("./lib")); !r.OK {
		t.Errorf("got %+v", r)
	}
	for _, path := range []string{"./host", "../host", w.work + "/host", "package/host"} {
		if r := p.refuses("lex_invalid", "check_lex", importing(path)); r.OK || r.Findings[0].Rule != "bad-import" {
			t.Errorf("%s: %+v", path, r)
		}
	}
	p.does("write_file", mcpArgs{"path": "d/get.lex", "content": `import "std.net" as net
fn main() -> [net] Result[Str, Str] { net.get("https://allowed.test/") }`})
	if r := p.refuses("lex_refused", "check_lex", mcpArgs{"path": "d/get.lex"}); r.Findings[0].File != "d/get.lex" || !slices.Contains(r.Effects, "net") {
		t.Errorf("got %+v", r)
	}
}

func TestTheBoxEndsWithTheMCPConnection(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"EOF": 0, "TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "HUP": syscall.SIGHUP, "KILL": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			p := w.mcp("--workspace=.")
			p.sh("echo kept > f")
			run := p.does("budget", nil).RunID
			mark, _ := p.sleeping(t.Context())
			if p.server.signal(signal); signal == 0 {
				p.stdin.Close()
			}
			if ended := p.server.wait(); signal != syscall.SIGKILL {
				ended.exits(0).says("run "+run+" has ended", "bailey apply "+run[:8])
			}
			// Whoever waits for the run must not be what keeps it open.
			w.bailey(asJSON, "wait", run).ended("Stopped", 0)
			w.bailey("diff", run).says("+kept")
			if left := processesWith(mark); left != nil {
				t.Errorf("%v outlived the run", left)
			}
		})
	}
}

func TestMCPOutlastsItsBoxAndItsBudget(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.mcp("--workspace=.", "--max-commands=3", "--max-money=0.30")
	p.sh("echo saved > f")
	p.does("diff", nil)
	_, result := p.sleeping(t.Context())
	w.killDaemon()
	w.bailey("ps").exits(0)
	struck := result()
	if !struck.IsError || struck.Error.Reason != "visit_interrupted" {
		t.Errorf("got %+v", struck)
	}
	if r := p.sh("cat f; echo last > g"); r.Stdout != "saved\n" || !strings.Contains(struck.Notice+r.Notice, "rebuilt") {
		t.Errorf("got %+v", r)
	}
	p.refuses("budget_exhausted", "run_command", mcpArgs{"command": "true"})
	w.bailey("wait", "last").exits(124)
	if r := p.does("diff", nil); !strings.Contains(r.Diff, "+saved") || !strings.Contains(r.Diff, "+last") || r.Notice != "" {
		t.Errorf("got %+v", r)
	}
	p.refuses("run_not_running", "read_file", mcpArgs{"path": "f"})
	p.does("check_lex", mcpArgs{"source": "fn main() -> Int { 1 }"})
	if r := p.does("budget", nil); r.Outcome != "BudgetExhausted" || r.Commands.Limit != 3 || r.Commands.Remaining != 0 || r.Dollars.Remaining != 0.3 {
		t.Errorf("got %+v", r)
	}
	p.leave().exits(124)
}

func TestMCPWritesOnlyTheProtocolToStdout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("box.yaml", "grant: {filesystem: ReadOnly}")
	w.bailey("mcp", "--manifest=box.yaml", "--fs=read-write").exits(8).prints("").says("may only narrow")
	w.bailey("mcp", asJSON).exits(2).prints("")
	gated, _ := w.held("mcp", "--mount-ro=/no/such/path")
	gated.wait().exits(8).prints("").says("bailey: error: ", "/no/such/path")

	cmd := w.command("bailey", "mcp")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	server := w.spawn(cmd)
	t.Cleanup(server.kill)
	_, err = fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"old","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
no JSON
{"method":"tools/call","params":{"name":"write_file","arguments":{"id":9,"content":"\"}%s"}},"jsonrpc":"2.0","id":"huge"}
{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"%s"}}
{"id":4}
{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"budget"}}
`, strings.Repeat("x", 16<<20), "\xff")
	must(t, err)
	server.printed(`"id":5`)
	stdin.Close()
	codes := map[string]int{}
	for line := range strings.Lines(server.wait().exits(0).says("There is no network").stdout) {
		answer := parse[struct {
			ID    json.RawMessage
			Error struct{ Code int }
		}](t, line)
		codes[string(answer.ID)] = answer.Error.Code
	}
	if want := map[string]int{"1": 0, "null": -32700, `"huge"`: -32600, "3": -32700, "4": -32600, "5": 0}; !maps.Equal(codes, want) {
		t.Errorf("the answers' codes are %v", codes)
	}
}
