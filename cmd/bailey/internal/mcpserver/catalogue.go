package mcpserver

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// toolPrefix starts the name of each of the manifest's tools, and of none of ours.
const toolPrefix = "tool_"

// tools lists even those that the grant refuses, so that a call learns of the gap.
func (s *server) tools() []tool {
	m := s.manifest
	looks := func(title string) mcp.ToolAnnotations {
		return mcp.ToolAnnotations{Title: title, ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(false)}
	}
	// Not every client shows its model the instructions, so the descriptions give the grant too.
	tools := []tool{
		define("run_command", fmt.Sprintf("Run a command in the sandbox, and wait for it. %s %s %s "+
			"Each call is a new process, and costs one command of the budget. It is killed after timeout_secs: %d by default, and at most %d. "+
			"Of long output the first and last %d bytes of each stream are kept.",
			describeExec(m.Grant), describeFiles(m.Grant), describeNetwork(m.Grant, m.Egress), defaultTimeout, maxTimeout, kept),
			mcp.ToolAnnotations{Title: "Run a command", DestructiveHint: new(true), OpenWorldHint: new(m.Grant.Network >= grant.NetworkAllowlist || len(m.Commands) > 0)},
			s.runCommand),
		define("read_file", fmt.Sprintf("Read a file of the sandbox's workspace, or a range of it: %d bytes by default, and at most %d. %s",
			defaultRead, maxRead, describeFiles(m.Grant)), looks("Read a file"), s.readFile),
		define("write_file", fmt.Sprintf("Create or replace a file in the sandbox's workspace, whole or not at all. The request may have %d MiB. %s",
			maxMessage>>20, describeFiles(m.Grant)),
			mcp.ToolAnnotations{Title: "Write a file", DestructiveHint: new(true), IdempotentHint: true, OpenWorldHint: new(false)}, s.writeFile),
		define("list_files", fmt.Sprintf("List one directory of the sandbox's workspace, %d entries at a time.", maxListed), looks("List files"), s.listFiles),
		define("check_lex", fmt.Sprintf("Check a Lex program's types, and its effects against this grant (%s), without running it. "+
			"Its imports come from the workspace.", m.Grant), looks("Check a Lex program"), s.checkLex),
		define("diff", "Save a checkpoint, and show as a unified diff how the workspace differs from what the user gave. It still works after the run has ended.",
			looks("Show the changes"), s.diff),
		define("budget", "Show how many commands, API calls, dollars and seconds are used and left. To go past a limit ends the run. It still works after that.",
			looks("Show the budget"), s.budget),
	}
	for _, name := range m.ToolNames() {
		t := m.Tools[name]
		about := cmp.Or(t.Description, "Runs "+printable.Clip(cmp.Or(printable.Shell(t.Command...), "a signed capsule"), 200)+".")
		online := t.Grant.Network >= grant.NetworkAllowlist
		tools = append(tools, define(toolPrefix+string(name),
			fmt.Sprintf("%s\nIt takes stdin and gives stdout, in a fresh sandbox that has none of the workspace's files. %s A call costs one command of the budget.",
				about, describeNetwork(t.Grant, t.Egress)),
			mcp.ToolAnnotations{Title: string(name), DestructiveHint: &online, OpenWorldHint: &online}, s.callTool(name)))
	}
	return tools
}

func instructions(status client.Status) string {
	m := status.Run.Manifest()
	lines := []string{
		fmt.Sprintf("These tools work in one sandbox, Bailey's run %s, which ends with this connection. Commands, file transfers and connections go on a signed record.", status.RunID),
		fmt.Sprintf("The grant is %s. No tool can widen it: if you need more, tell the user what was refused.", m.Grant),
		describeExec(m.Grant), describeFiles(m.Grant), describeNetwork(m.Grant, m.Egress),
		"The limits are " + describeBudget(m.Budget) + ". To go past one ends the run.",
	}
	add := func(what, items string) {
		if items != "" {
			lines = append(lines, what+items+".")
		}
	}
	add("Hosts that an HTTP rule names take only what a rule matches: ", list(m.HTTP))
	add("These variables stand for keys, which are put into requests outside the sandbox: ", list(m.Secrets))
	add("`bailey-guest call NAME` asks the host for one of its commands: ", list(m.Commands))
	add("These paths are mounted read-only: ", list(m.Mounts))
	add("The root is the image ", string(m.Image))
	add("The user's goal: ", printable.Clip(m.Goal.Description, 2000))
	if status.Rung != "" && !status.SecurityBoundary {
		lines = append(lines, fmt.Sprintf("WARNING: the sandbox is on the rung %s, which is no security boundary and may not enforce any of this.", status.Rung))
	}
	return strings.Join(lines, "\n")
}

func describeExec(g grant.Grant) string {
	switch g.Exec {
	case grant.ExecNone:
		return "The grant allows no commands."
	case grant.ExecFull:
		return "Commands run as root."
	default:
		return "Commands run unprivileged."
	}
}

func describeFiles(g grant.Grant) string {
	switch g.Filesystem {
	case grant.FilesystemNone:
		return "There is no workspace."
	case grant.FilesystemReadOnly:
		return "The workspace, /workspace, is read-only."
	default:
		return "The workspace, /workspace, is a writable copy: the user decides later whether to apply your changes."
	}
}

func describeNetwork(g grant.Grant, hosts []egress.Entry) string {
	switch {
	case g.Network == grant.NetworkFull:
		return "The network reaches every public address."
	case g.Network == grant.NetworkAllowlist && len(hosts) > 0:
		return "The network reaches only " + list(hosts) + "."
	default:
		return "There is no network."
	}
}

func describeBudget(b manifest.Budget) string {
	limits := []string{printable.Span(b.WallClock()) + " from the start"}
	count := func(limit *uint64, what string) {
		if limit != nil && *limit != manifest.Unlimited {
			limits = append(limits, fmt.Sprint(*limit, " ", what))
		}
	}
	count(b.MaxCommands, "commands")
	count(b.MaxAPICalls, "API calls")
	if limit, capped := b.Money(); capped {
		limits = append(limits, limit.String())
	}
	return strings.Join(limits, ", ")
}

func list[T any](items []T) string {
	const shown = 32
	var texts []string
	for _, item := range items[:min(len(items), shown)] {
		texts = append(texts, fmt.Sprint(item))
	}
	if len(items) > shown {
		texts = append(texts, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(texts, ", ")
}
