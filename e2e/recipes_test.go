package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/e2e/internal/mock"
)

// recipe writes the files of one section of the page, and returns its scripts. A block
// is a file if the text before it ends in a name. local holds pairs of old and new text.
func (w *world) recipe(title string, scripts int, local ...string) (found []string) {
	w.t.Helper()
	page, err := os.ReadFile("../docs/recipes.md")
	must(w.t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+title)
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := regexp.MustCompile("(?s)(?:`([\\w.]+)`:\n\n)?```(\\w*)\n(.*?)```")
	for _, block := range blocks.FindAllStringSubmatch(strings.NewReplacer(local...).Replace(section), -1) {
		switch name, language, text := block[1], block[2], block[3]; {
		case language == "sh":
			found = append(found, text)
		case name != "":
			w.write(name, text)
		default:
			w.t.Fatalf("this is neither a script nor a named file:\n%s", text)
		}
	}
	if len(found) != scripts {
		w.t.Fatalf("%q has %d scripts, and its test runs %d", title, len(found), scripts)
	}
	return found
}

func TestTheRecipeForAnAgentOvernight(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		dir := installed(t, "claude-code", true)
		a := n.account(newWorld(t), func(call mock.Call) mock.Reply {
			reply := tool("Bash", fmt.Sprintf(`{"command": "echo step %d >> f"}`, call.Number))
			reply.Tokens = 30000
			return reply
		})
		scripts := a.recipe("A coding agent overnight", 2, "/opt/agents/claude-code", dir, "bailey run ", "bailey run "+mapped(anthropicHost, a.site)+" ")
		a.sh("git init -q; echo old > f; git add f; git commit -qm first")
		a.sh(scripts[0])
		a.sh(scripts[1]).says("it ended with status 124", "+step 1\n", "applied 1 file").omits(a.provider.Key)
		run := a.bailey(asJSON, "wait", "last").edge("BudgetExhausted", 0)
		if a.billed(run); run.Spent > 5*dollar || !strings.HasPrefix(a.read("f"), "old\nstep 1\n") {
			t.Errorf("it spent %d millionths, and f is %q", run.Spent, a.read("f"))
		}
	})
}

func TestTheRecipeForACIStep(t *testing.T) {
	sealed(t, func(t *testing.T, _ *internet) {
		for _, program := range []string{"runsc", "jq", "make"} {
			needProgram(t, program)
		}
		runner, elsewhere := newWorld(t), newWorld(t)
		scripts := runner.recipe("An untrusted CI step", 3)
		setUp, step, check := scripts[0], scripts[1], scripts[2]
		runner.sh(setUp)
		elsewhere.write("auditor.key", runner.read("auditor.key"))
		judge := func(receipt string) result {
			elsewhere.write("receipt.ndjson", receipt)
			return elsewhere.exec(nil, "sh", "-c", check)
		}

		runner.write("checkout/Makefile", "test:\n\t@echo passed; rm Makefile\n")
		runner.sh(step).says("passed", " on gvisor")
		runner.sh("test -e checkout/Makefile")
		judge(runner.read("receipt.ndjson")).exits(0).says("verified", "true").omits("unauthenticated")

		runner.write("checkout/Makefile", "test:\n\tfalse\n")
		runner.exec(nil, "sh", "-c", step).exits(2)
		failed := runner.read("receipt.ndjson")
		judge(failed).exits(1).says("verified", "false")
		judge(strings.ReplaceAll(failed, `"Failed"`, `"GoalMet"`)).exits(8)
		elsewhere.sh("test ! -e " + elsewhere.home)
	})
}

func TestTheRecipeForAnMCPClient(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	scripts := w.recipe("A code tool for an MCP client", 1, "/home/you", w.work)
	w.write("project/numbers", "1\n2\n3\n")
	server := parse[struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}](t, w.read("mcp.json")).MCPServers["sandbox"]
	p := w.mcpServer(server.Command, server.Args...)
	p.does("write_file", mcpArgs{"path": "sum", "content": "#!/bin/sh\necho $(($(paste -sd+)))\n", "executable": true})
	p.sh("./sum < numbers > total")
	p.leave().exits(0)
	w.sh("test ! -e project/total")
	w.sh(scripts[0]).says("+6\n", "verified")
	w.sh("cat project/total").prints("6\n")
}
