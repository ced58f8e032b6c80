package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/e2e/internal/mock"
)

// agent is a real coding agent. Its name is that of its preset and of its directory.
type agent struct {
	name, host string
	argv       []string
	// edit is what a model says to make it change the file f.
	edit       mock.Reply
	neededInCI bool
}

const task = "Change old to new in f."

func tool(name, arguments string) mock.Reply {
	return mock.Reply{Text: "I will edit it.", Tool: &mock.ToolCall{Name: name, Arguments: arguments, Freeform: arguments[0] != '{'}}
}

var searchAndReplace = mock.Reply{Text: "f\n```\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n```\n"}

var agents = []agent{
	{
		name: "claude-code", host: anthropicHost, neededInCI: true,
		argv: []string{"claude", "--dangerously-skip-permissions", "-p", task},
		edit: tool("Bash", `{"command": "sed -i s/old/new/ f"}`),
	},
	{
		name: "codex", host: openAIHost,
		argv: []string{"codex", "exec", "--dangerously-bypass-approvals-and-sandbox", task},
		edit: tool("exec", `await tools.exec_command({cmd: "sed -i s/old/new/ f"})`),
	},
	{
		name: "aider", host: anthropicHost,
		argv: []string{"aider", "--yes-always", "--message", task, "f"},
		edit: searchAndReplace,
	},
	{
		name: "aider", host: openAIHost,
		argv: []string{"aider", "--yes-always", "--message", task, "f"},
		edit: searchAndReplace,
	},
	{
		name: "opencode", host: anthropicHost,
		argv: []string{"opencode", "run", task},
		edit: tool("edit", `{"filePath": "/workspace/f", "oldString": "old", "newString": "new"}`),
	},
	{
		// Its default there is this model in the "pro" mode, whose cost has no bound.
		name: "opencode", host: openAIHost,
		argv: []string{"opencode", "run", "--model", "openai/gpt-5.6-terra", task},
		edit: tool("bash", `{"command": "sed -i s/old/new/ f", "description": "Edit f"}`),
	},
}

// script makes the edit, and otherwise has little to say: agents also ask for titles and commit messages.
func (a agent) script(call mock.Call) mock.Reply {
	switch {
	case a.edit.Tool == nil && strings.Contains(call.Body, "SEARCH/REPLACE"):
		return a.edit
	case a.edit.Tool != nil && strings.Contains(call.Body, `"name":"`+a.edit.Tool.Name+`"`) && !strings.Contains(call.Body, mock.ToolCallID):
		return a.edit
	}
	return mock.Reply{Text: "Change old to new"}
}

func TestRealAgentsEditARepository(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		for _, agent := range agents {
			t.Run(agent.name+" on "+agent.host, func(t *testing.T) {
				t.Parallel()
				dir := installed(t, agent.name, agent.neededInCI)
				a := n.account(newWorld(t), agent.script, agent.host)
				a.sh("git init -q; echo old > f; git add f; git commit -qm first")
				r := a.bailey(slices.Concat(
					[]string{"run", "--workspace=.", "--preset", agent.name, "--max-money=5", "--mount-ro", dir, mapped(agent.host, a.site)},
					[]string{"--", dir + "/bin/" + agent.argv[0]}, agent.argv[1:])...).exits(0)
				r.omits(a.provider.Key, "--allow")
				a.bailey("diff", "last").exits(0).says("\n-old\n+new\n")
				run := a.bailey(asJSON, "wait", "last").edge("GoalMet", 0)
				a.billed(run)
				for _, denied := range run.Denied {
					if !denied.Expected || denied.Hint != "" {
						t.Errorf("the preset does not expect %+v", denied)
					}
				}
				t.Logf("%d model calls cost %d millionths; denied: %+v", len(a.provider.Calls()), run.Spent, run.Denied)
			})
		}
	})
}
