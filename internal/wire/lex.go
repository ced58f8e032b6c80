package wire

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/lexicon"
)

// LexCommand is the argument that makes bailey-guest interpret a LexOrder.
const LexCommand = "__lex"

// LexCall is the Command of a Call whose Arguments are a LexEffect. No
// operator's command can have this name.
const LexCall = ":lex"

// LexEffect asks for leave to call a function of Lex's library. The host decides what that needs.
type LexEffect struct {
	Function string `json:"function"`
	// Target is the path, URL or program that it is called on.
	Target Raw `json:"target"`
}

// LexOrder is what the interpreter in a box is to run.
type LexOrder struct {
	Program lexicon.Invocation `json:"program"`
	// Memory is the box's limit in bytes, or zero.
	Memory uint64 `json:"memory,omitzero"`
}

// Arguments spells the order as those that follow LexCommand.
func (o LexOrder) Arguments() (pieces []string, err error) {
	// The kernel takes 128 KiB in one argument.
	const pieceSize = 96 << 10
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(o)
	for piece := range slices.Chunk([]byte(text.String()), pieceSize) {
		pieces = append(pieces, string(piece))
	}
	return pieces, err
}

// ParseLexOrder reverses Arguments.
func ParseLexOrder(pieces []string) (order LexOrder, err error) {
	err = json.Unmarshal([]byte(strings.Join(pieces, "")), &order)
	return order, err
}
