package value

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// FromJSON reads one JSON value with no regard to a type. A number is an Int
// if it is written as one and fits, an array is a List, and an object is a
// variant, Bytes or a record.
func FromJSON(m Meter, text string) (Value, error) {
	// Each bracket, comma or colon can begin a value, which is built twice.
	values := 1
	m.Spend(len(text), 4*len(text))
	for _, mark := range []string{"[", "{", ",", ":"} {
		values += strings.Count(text, mark)
	}
	if m.Spend(16*values, 4*Overhead*values); !utf8.ValidString(text) {
		return nil, errors.New("the text is not UTF-8")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		var syntax *json.SyntaxError
		if errors.As(err, &syntax) {
			return nil, fmt.Errorf("%w at byte %d", err, syntax.Offset)
		}
		return nil, errors.New("the JSON ends too soon")
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("there is more after the JSON ends at byte %d", end)
	}
	return fromPlain(plain)
}

// fromPlain is no deeper than encoding/json allows, which is MaxNesting.
func fromPlain(plain any) (Value, error) {
	switch plain := plain.(type) {
	case bool:
		return Bool(plain), nil
	case string:
		return Str(plain), nil
	case json.Number:
		return number(string(plain))
	case []any:
		items, err := fromPlains(plain)
		return NewList(items...), err
	case map[string]any:
		return object(plain)
	}
	return Unit{}, nil
}

func fromPlains(plain []any) (items []Value, err error) {
	items = make([]Value, len(plain))
	for i := 0; i < len(plain) && err == nil; i++ {
		items[i], err = fromPlain(plain[i])
	}
	return items, err
}

func number(text string) (Value, error) {
	if !strings.ContainsAny(text, ".eE") && text != "-0" {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return Int(n), nil
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %.40s is out of range", text)
	}
	return Float(f), nil
}

func object(plain map[string]any) (Value, error) {
	name, named := plain["$variant"].(string)
	if args, ok := plain["args"].([]any); ok && named {
		items, err := fromPlains(args)
		return &Variant{name, items}, err
	}
	if digits, ok := plain["$bytes"].(string); ok && len(plain) == 1 {
		if decoded, err := hex.DecodeString(digits); err == nil {
			return Bytes(decoded), nil
		}
	}
	names := slices.Sorted(maps.Keys(plain))
	fields := make([]any, len(names))
	for i, name := range names {
		fields[i] = plain[name]
	}
	values, err := fromPlains(fields)
	return &Record{names, values}, err
}
