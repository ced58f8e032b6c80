package client

import (
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ProgramTooLarge is the reason given when a Lex program does not fit in a request.
const ProgramTooLarge problem.Reason = "program_too_large"

// LoadLex reads a Lex file and all that it imports, for Job.Lex. An empty
// function is main. To judge the program is left to the checker, on the record.
func LoadLex(path, function string, args ...json.RawMessage) (*lexicon.Invocation, error) {
	bundle, err := load.FromDisk(path)
	if err != nil {
		return nil, err
	}
	program := new(bundle.Invoke(function, args))
	return program, event.Program{Lex: program}.Validate()
}

// sources is the text of the job's Lex files. Submit has seen that they unpack.
func (job Job) sources() []string {
	if job.Lex == nil {
		return nil
	}
	bundle, _ := job.Lex.Bundle()
	return slices.Collect(maps.Values(bundle.Files))
}

// fitLex leaves a program's sources readable on the record, unless they are
// too large for that, or JSON would change them.
func fitLex(request event.RunRequested) (event.RunRequested, error) {
	// The rest is for the event around the request, and the digest of its workspace.
	const room = event.MaxRequestSize - 1<<10
	program, intact := *request.Program.Lex, true
	bundle, err := program.Bundle()
	if err != nil {
		return request, err
	}
	for _, text := range bundle.Files {
		intact = intact && utf8.ValidString(text)
	}
	body, err := event.Marshal(request)
	if err == nil && program.Packed == "" && (len(body) > room || !intact) {
		program.Packed, program.Files, program.Links = bundle.Pack(), nil, nil
		request.Program.Lex = &program
		body, err = event.Marshal(request)
	}
	if err == nil && len(body) > room {
		err = problem.Invalid(ProgramTooLarge, "the request is %d bytes, of which the compressed Lex program is %d, and the limit is %s",
			len(body), len(program.Packed), manifest.Bytes(room)).
			Fix("move long literals and arguments into files in the workspace, and drop the imports that the program does not use")
	}
	return request, err
}
