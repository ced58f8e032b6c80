package errand

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// maxPlain is the largest program whose sources stay readable on the record.
// It leaves the request room for any manifest.
const maxPlain = wire.MaxProgram - wire.MaxManifest - 16<<10

// loadLex gives spawn the program PROGRAM.lex [FN [JSON...]] [-- WORD...].
func loadLex(spawn *wire.Spawn, words []string) error {
	path, call := words[0], words[1:]
	// JSON would change these on the way.
	if i := slices.IndexFunc(call, func(word string) bool { return !utf8.ValidString(word) }); i >= 0 {
		return misuse(helper.Spawn, "%.40q is not UTF-8; pass binary data with --stdin", call[i])
	}
	var argv []string
	if dash := slices.Index(call, "--"); dash >= 0 {
		call, argv = call[:dash], call[dash+1:]
	}
	var function string
	var args []json.RawMessage
	for i, word := range call {
		switch isJSON := json.Valid([]byte(word)); {
		case strings.HasPrefix(word, "-") && (i == 0 || !isJSON):
			return misuse(helper.Spawn, "%.40q comes after the program's file; flags go before it", word)
		case i == 0:
			function = word
		case !isJSON:
			return misuse(helper.Spawn, "the argument %.40q is not JSON; a string needs its quotes", word)
		default:
			args = append(args, json.RawMessage(word))
		}
	}
	bundle, err := load.FromDisk(path)
	if err != nil {
		return err
	}
	spawn.Lex = new(bundle.Invoke(function, args))
	spawn.Lex.Argv = argv
	intact := true
	for _, text := range bundle.Files {
		intact = intact && utf8.ValidString(text)
	}
	if !intact || spawn.ProgramSize() > maxPlain {
		spawn.Lex.Packed, spawn.Lex.Files, spawn.Lex.Links = bundle.Pack(), nil, nil
	}
	return nil
}
