package helper

import (
	"encoding/json"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// Mediate returns nil once the host has allowed a call of a function of Lex's
// library, and that is in the chain.
func Mediate(function, target string) error {
	arguments, err := json.Marshal(wire.LexEffect{Function: function, Target: wire.Raw(target)})
	if err == nil {
		_, err = exchange(Call, &wire.Call{Command: wire.LexCall, Arguments: arguments})
	}
	return err
}
