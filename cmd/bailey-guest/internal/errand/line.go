package errand

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The command lines that Main takes.
const (
	SpawnUsage = `bailey-guest spawn --manifest FILE [--workspace] [--stdin] [--env NAME=VALUE] [--tool NAME]
      [--result-file FILE] (-- COMMAND... | PROGRAM.lex [FN [JSON...]])`
	ToolUsage = "bailey-guest tool [--result-file FILE] NAME"
)

// line is a command line, before any file that it names is read.
type line struct {
	request              helper.Request
	manifest, resultFile string
	workspace, stdin     bool
	env, tools           []string
	// words are the tool's name or the child's program. dashed says that they came after --.
	words  []string
	dashed bool
}

func misuse(request helper.Request, format string, args ...any) *problem.Problem {
	usage := SpawnUsage
	if request == helper.Tool {
		usage = ToolUsage
	}
	return problem.Invalid("bad_usage", format, args...).Fix("Usage: %s", usage)
}

// parse reads on after a bad flag, so that --result-file is told of that too.
func parse(request helper.Request, args []string) (l line, err error) {
	l = line{request: request, stdin: request == helper.Tool}
	for len(args) > 0 {
		switch word := args[0]; {
		case word == "--":
			l.words, l.dashed, args = append(l.words, args[1:]...), true, nil
		case strings.HasPrefix(word, "-"):
			var bad error
			args, bad = l.flag(word, args[1:])
			err = cmp.Or(err, bad)
		case request == helper.Spawn && err == nil:
			l.words, args = args, nil
		default:
			l.words, args = append(l.words, word), args[1:]
		}
	}
	switch {
	case err != nil:
	case request == helper.Tool && (len(l.words) != 1 || l.words[0] == ""):
		err = misuse(request, "tool takes one name; the tool's input goes on stdin")
	case request == helper.Spawn && l.manifest == "":
		err = misuse(request, "spawn needs --manifest, before the child's program")
	case len(l.words) == 0:
		err = misuse(request, "spawn needs a command after --, or a Lex program")
	}
	return l, err
}

// flag takes one flag, and returns the arguments that follow it and its value.
func (l *line) flag(word string, args []string) (rest []string, err error) {
	name, value, joined := strings.Cut(word, "=")
	switches := map[string]*bool{"--workspace": &l.workspace, "--stdin": &l.stdin}
	files := map[string]*string{"--manifest": &l.manifest, "--result-file": &l.resultFile}
	lists := map[string]*[]string{"--env": &l.env, "--tool": &l.tools}
	on, file, list := switches[name], files[name], lists[name]
	switch {
	case on == nil && file == nil && list == nil, l.request == helper.Tool && file != &l.resultFile:
		return args, misuse(l.request, "unknown flag %.40q", name)
	case on != nil && joined:
		return args, misuse(l.request, "%s takes no value", name)
	case on != nil:
		*on = true
		return args, nil
	case !joined && len(args) > 0 && !strings.HasPrefix(args[0], "--"):
		value, args = args[0], args[1:]
	}
	switch {
	case value == "":
		return args, misuse(l.request, "%s needs a value", name)
	case list != nil:
		*list = append(*list, value)
	case *file != "":
		return args, misuse(l.request, "%s is given twice", name)
	default:
		*file = value
	}
	return args, nil
}

// lexFile is empty unless the child is a Lex program.
func (l line) lexFile() string {
	if l.request == helper.Spawn && !l.dashed && len(l.words) > 0 && strings.HasSuffix(l.words[0], ".lex") {
		return l.words[0]
	}
	return ""
}

// errand reads what the line names. To judge that is left to the host, on the record.
func (l line) errand() (errand wire.Errand, err error) {
	if l.request == helper.Tool {
		errand.Tool = new(toolCall(l.words[0]))
		return errand, errand.Check()
	}
	spawn := &wire.Spawn{Env: wire.Convert[wire.Raw](l.env), Workspace: l.workspace}
	for _, name := range l.tools {
		spawn.Tools = append(spawn.Tools, toolCall(name))
	}
	if spawn.Manifest, err = readManifest(l.manifest); err != nil {
		return errand, err
	}
	if l.lexFile() == "" {
		spawn.Argv = wire.Convert[wire.Raw](l.words)
	} else if err := loadLex(spawn, l.words); err != nil {
		return errand, err
	}
	errand.Spawn = spawn
	return errand, errand.Check()
}

// toolCall has no handle if the variable is unset. The host then records a refusal.
func toolCall(name string) wire.ToolCall {
	return wire.ToolCall{Name: wire.Raw(name), Handle: wire.Raw(os.Getenv(wire.HandleVariable(name)))}
}

// readManifest stops just past the limit, which is enough for Errand.Check.
func readManifest(path string) (text []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, wire.MaxManifest+1))
	}
	if err != nil {
		return nil, problem.Invalid("manifest_unreadable", "the child's manifest cannot be read: %v", err).Fix("Give --manifest a JSON or YAML file in this box.")
	}
	return text, nil
}
