package mcpserver

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// refusal is a problem, with a hint that a model can act on.
type refusal struct {
	problem.Problem
	Inferred bool `json:"inferred,omitzero" jsonschema:"The cause was guessed from the command's output, and is not on the record"`
}

// denial is one thing that the gateway refused the box.
type denial struct {
	Kind event.EffectKind `json:"kind"`
	Host string           `json:"host,omitempty"`
	Port uint16           `json:"port,omitzero"`
	problem.Problem
	Expected bool `json:"expected,omitzero" jsonschema:"The manifest says that programs do without it"`
}

const (
	askTheUser = "no tool can change the manifest; do without, or ask the user to change it and restart the server"
	boxIsGone  = "diff and budget still work; for another box, ask the user to restart the server"
)

func refusalOf(err error) *refusal {
	why := problem.From(err).Clipped()
	why.Reason = cmp.Or(why.Reason, "call_failed")
	switch why.Reason {
	case visit.NotRunning:
		why.Hint = boxIsGone
	case visit.Interrupted:
		why.Hint = "the call was not repeated; budget says whether the run goes on, and if so the box has the files of its last checkpoint"
	case visit.NotGranted:
		why.Hint = askTheUser
	case lexicon.ReasonInvalid:
		why.Hint = "mend the program; findings gives each error's place"
	case visit.TimedOut:
		why.Hint = "give a longer timeout_secs, or do less in one call"
	default:
		why.Hint = forModel(why.Hint)
	}
	return &refusal{Problem: *why}
}

// forModel replaces advice that only someone at the host's command line could follow.
func forModel(hint string) string {
	if flags, ok := strings.CutPrefix(hint, "add --"); ok {
		return askTheUser + " (it lacks what --" + flags + " would add)"
	}
	if strings.Contains(hint, "bailey run --from") {
		return boxIsGone
	}
	return hint
}

func denialsOf(events []event.EffectDenied) (denials []denial) {
	for _, e := range events {
		if e.Problem != nil {
			denials = append(denials, denial{e.Effect.Kind, e.Effect.Host, e.Effect.Port, refusalOf(e.Problem).Problem, e.Expected})
		}
	}
	return denials
}

// noRoute matches, in lower case, what common programs say when there is no network.
const noRoute = `network is unreachable|network unreachable|enetunreach|eai_again|enotfound|failure in name resolution|temporary failure resolving|` +
	`could not resolve|couldn't resolve|unable to resolve host|name or service not known|no such host|bad address '|` +
	`dial (tcp|udp).* lookup |unknownhostexception|failed to lookup address|couldn't connect to server`

// blame finds the gap in the grant that a failed command ran into, if it did. The
// kernel refuses a network or a write that the box lacks, and so no event tells of it.
func blame(denials []denial, given grant.Grant, output string) *refusal {
	for _, d := range denials {
		if !d.Expected {
			return &refusal{Problem: d.Problem}
		}
	}
	infer := func(did, level string) *refusal {
		why := problem.Refused(visit.NotGranted, "the output suggests that the command %s, and the grant has %s", did, level)
		return &refusal{Problem: *why.Fix(askTheUser), Inferred: true}
	}
	output = strings.ToLower(output)
	// Compiled here, so that no other command of the CLI pays for it.
	if given.Network < grant.NetworkAllowlist && regexp.MustCompile(noRoute).MatchString(output) {
		return infer("needed a network", "no network")
	}
	if given.Filesystem < grant.FilesystemReadWrite && strings.Contains(output, "read-only file system") {
		return infer("wrote to a file", "no writable workspace")
	}
	return nil
}
