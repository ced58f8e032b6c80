// Package commands is the operator's registry of what a host will do for a box.
//
// Each command is one file, NAME.yaml, .yml or .json, in format version 1:
//
//	version: 1
//	description: Open a ticket
//	class: irreversible-bounded
//	needs: {network: Allowlist}
//	cost: {money: 0.05, api_calls: 1}
//	arguments: {type: object, required: [title]}
//	run: [/usr/local/bin/open-ticket]
//	timeout: 30s
//
// Only class and run are required. The program gets the arguments on its
// stdin, so that nothing from a box is ever part of a command line.
package commands

import (
	"encoding/json"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// The reasons of this package's problems.
const (
	ReasonUnregistered problem.Reason = "command_unregistered"
	ReasonMalformed    problem.Reason = "command_malformed"
	ReasonBadArguments problem.Reason = "bad_arguments"
	// ReasonNotStarted is the only failure after which a command has surely done nothing.
	ReasonNotStarted problem.Reason = "command_not_started"
	ReasonCutShort   problem.Reason = "command_cut_short"
)

// Command is one registered command.
type Command struct {
	Name  manifest.CommandName
	Class route.Class
	Needs grant.Grant
	Cost  Cost

	schema  *jsonschema.Resolved
	argv    []string
	dir     string
	timeout time.Duration
}

// Cost is what each call is charged, beside one command.
type Cost struct {
	Money    money.Amount `yaml:"money"`
	APICalls uint64       `yaml:"api_calls"`
}

// Check returns the arguments as they were understood, so that the program
// cannot read a repeated field in another way than the schema did.
func (c Command) Check(arguments []byte) ([]byte, error) {
	bad := func(why string) error {
		return problem.Invalid(ReasonBadArguments, "the arguments of %s %s", c.Name, printable.Clip(why, 1000)).
			Fix("pass one JSON object that fits the command's schema")
	}
	value, err := decode(arguments)
	if err != nil {
		return nil, bad("are not JSON: " + err.Error())
	}
	if _, isObject := value.(map[string]any); !isObject {
		return nil, bad("are not an object")
	}
	if err := c.schema.Validate(value); err != nil {
		return nil, bad("do not fit its schema: " + err.Error())
	}
	return json.Marshal(value)
}
