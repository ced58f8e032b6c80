package route

import (
	"strings"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Class says how far an action can be undone. The order is that of severity.
type Class uint8

// The classes.
const (
	ReversibleCheap Class = iota
	IrreversibleBounded
	// IrreversibleConsequential is refused under any grant.
	IrreversibleConsequential
)

// ReasonBadRule marks text that is no class, method or path pattern.
const ReasonBadRule problem.Reason = "bad_rule"

var classNames = []string{"reversible-cheap", "irreversible-bounded", "irreversible-consequential"}

// ParseClass reads a class's name in any case, with or without its hyphen.
func ParseClass(text string) (Class, error) {
	bare := strings.NewReplacer("-", "", "_", "", " ", "")
	for i, name := range classNames {
		if strings.EqualFold(bare.Replace(text), bare.Replace(name)) {
			return Class(i), nil
		}
	}
	return 0, problem.Invalid(ReasonBadRule, "%.40q is not a reversibility class", text).Fix("use one of %s", strings.Join(classNames, ", "))
}

// String gives a value that is no class the name of the worst.
func (c Class) String() string { return classNames[min(c, IrreversibleConsequential)] }

// MarshalText implements encoding.TextMarshaler.
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Class) UnmarshalText(text []byte) (err error) {
	*c, err = ParseClass(string(text))
	return err
}
