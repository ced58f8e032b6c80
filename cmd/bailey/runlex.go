package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// loadLex reads PROGRAM.lex [FN [JSON-ARG...]] [-- WORD...].
func loadLex(words []string) (*lexicon.Invocation, error) {
	path, call := words[0], words[1:]
	var argv []string
	if dash := slices.Index(call, "--"); dash >= 0 {
		call, argv = call[:dash], call[dash+1:]
	}
	var function string
	var args []json.RawMessage
	for i, word := range call {
		switch {
		case strings.HasPrefix(word, "-") && (i == 0 || !json.Valid([]byte(word))):
			return nil, problem.Invalid("bad_usage", "%.80s comes after the program's file", word).
				Fix("put flags before %s, and words for io.argv after --", path)
		case i == 0:
			function = word
		default:
			args = append(args, json.RawMessage(word))
		}
	}
	program, err := client.LoadLex(path, function, args...)
	if err == nil {
		program.Argv = argv
	}
	return program, err
}

// refusal is why a run was refused, with the checker's findings if it has any.
func (s *session) refusal(status client.Status) error {
	if len(status.Findings) == 0 || status.Problem == nil {
		return status.Problem
	}
	// The record names files from the main one's directory, and the user from their own.
	found := lexicon.Report{Findings: lexicon.Within(filepath.Dir(s.lexFile), status.Findings), Omitted: status.FindingsOmitted}
	why := *status.Problem
	if s.lexFile != "" {
		why.Message = found.Problem().Message
	}
	return &lexicon.Error{Problem: &why, Findings: found.Findings}
}

// describeCommandLimit adds to describeLimits, which leaves out a cap on commands if the manifest lists none.
func describeCommandLimit(s client.Status) string {
	m := s.Run.Manifest()
	if limit := m.Budget.MaxCommands; (s.Idle || s.StaticCheck == event.CheckLex) && len(m.Commands) == 0 && limit != nil && *limit != manifest.Unlimited {
		return fmt.Sprint(" max-commands=", *limit)
	}
	return ""
}

// describeCheck says which gates hold an admitted program.
func describeCheck(s client.Status) string {
	switch s.StaticCheck {
	case event.CheckNone:
		return "the manifest only; the program is held by the box alone"
	case event.CheckLex:
		found := "no effects"
		if len(s.Effects) > 0 {
			found = "effects: " + strings.Join(s.Effects, ", ")
		}
		if len(s.Hosts) > 0 {
			found += "; hosts: " + abridged(s.Hosts, 8, ", ")
		}
		return "the manifest, and the Lex program against it (" + found + "); the box holds it too"
	default:
		return string(s.StaticCheck)
	}
}
