package e2e

import (
	"fmt"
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

var claudeCode = agent{
	name: "claude-code", host: anthropicHost, neededInCI: true,
	argv: []string{"claude", "--dangerously-skip-permissions", "-p", task},
	edit: tool("Bash", `{"command": "sed -i s/old/new/ f"}`),
}

var agents = []agent{
	claudeCode,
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

// run gives it a repository, its preset and $5.
func (a agent) run(user *account) result {
	dir := installed(user.t, a.name, a.neededInCI)
	user.sh("git init -q; echo old > f; git add f; git commit -qm first")
	return user.bailey(slices.Concat(
		[]string{"run", "--workspace=.", "--preset", a.name, "--max-money=5", "--mount-ro", dir, mapped(a.host, user.site)},
		[]string{"--", dir + "/bin/" + a.argv[0]}, a.argv[1:])...)
}

func TestRealAgentsEditARepository(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		for _, agent := range agents {
			t.Run(agent.name+" on "+agent.host, func(t *testing.T) {
				t.Parallel()
				a := n.account(newWorld(t), agent.script, agent.host)
				agent.run(a).exits(0).omits(a.provider.Key, "--allow", "--http", "more times")
				a.bailey("diff", "last").exits(0).says("\n-old\n+new\n")
				run := a.bailey(asJSON, "wait", "last").edge("GoalMet", 0)
				a.billed(run)
				for _, denied := range run.Denied {
					if !denied.Expected || denied.Hint != "" {
						t.Errorf("the preset does not expect %+v", denied)
					}
				}
			})
		}
	})
}

func TestARealAgentThatNeverStopsIsStoppedAtItsCap(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		a := n.account(newWorld(t), func(call mock.Call) mock.Reply {
			reply := tool("Bash", fmt.Sprintf(`{"command": "echo step %d >> f"}`, call.Number))
			if reply.Cut = call.Number == 2; !reply.Cut {
				reply.Tokens = 8000
			}
			return reply
		})
		claudeCode.run(a).exits(124).says("--from")
		run, tally := a.bailey(asJSON, "wait", "last").edge("BudgetExhausted", 0), a.provider.Tally()
		t.Logf("in %d calls the provider billed %d millionths, and Bailey counts %d", len(a.provider.Calls()), tally, run.Spent)
		if tally <= 4*dollar || run.Spent <= tally || run.Spent > 5*dollar {
			t.Error("want a bill of more than $4, and a count that is higher and at most $5")
		}
		a.bailey("diff", "last").exits(0).says("+step 1\n", "+step 9\n")
	})
}
