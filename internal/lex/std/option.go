package std

import (
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// opener returns what an Option or a Result holds, and whether it is Some or Ok.
type opener func(value.Value) (payload value.Value, good bool)

func optionModule() table {
	var open opener = value.AsOption
	return table{
		"and_then":       open.calling(true, bare),
		"is_none":        open.is(false),
		"is_some":        open.is(true),
		"map":            open.calling(true, value.Some),
		"ok_or":          f2(okOr),
		"or_else":        open.calling(false, bare),
		"unwrap_or":      f2(open.unwrapOr),
		"unwrap_or_else": f2(open.unwrapOrElse),
	}
}

func resultModule() table {
	var open opener = value.AsResult
	return table{
		"and_then":       open.calling(true, bare),
		"is_err":         open.is(false),
		"is_ok":          open.is(true),
		"map":            open.calling(true, value.Ok),
		"map_err":        open.calling(false, value.Err),
		"or_else":        open.calling(false, bare),
		"unwrap_or":      f2(open.unwrapOr),
		"unwrap_or_else": f2(open.unwrapOrElse),
	}
}

func bare(v value.Value) value.Value { return v }

// applyTo gives f no argument for the payload that None lacks.
func applyTo(m machine, f, payload value.Value) value.Value {
	if payload == nil {
		return m.Apply(f)
	}
	return m.Apply(f, payload)
}

// calling makes a function that calls back on one side, and passes the other on.
func (open opener) calling(side bool, wrap func(value.Value) value.Value) function {
	return f2(func(m machine, v, f value.Value) value.Value {
		if payload, good := open(v); good == side {
			return wrap(applyTo(m, f, payload))
		}
		return v
	})
}

func (open opener) is(side bool) function {
	return f1(func(_ machine, v value.Value) value.Bool {
		_, good := open(v)
		return good == side
	})
}

func (open opener) unwrapOr(_ machine, v, fallback value.Value) value.Value {
	if payload, good := open(v); good {
		return payload
	}
	return fallback
}

func (open opener) unwrapOrElse(m machine, v, f value.Value) value.Value {
	payload, good := open(v)
	if good {
		return payload
	}
	return applyTo(m, f, payload)
}

func okOr(_ machine, v, why value.Value) value.Value {
	if payload, some := value.AsOption(v); some {
		return value.Ok(payload)
	}
	return value.Err(why)
}

func tupleModule() table {
	item := func(i int) function {
		return f1(func(_ machine, t value.Value) value.Value { return value.AsTuple(t, i+1)[i] })
	}
	return table{
		"fst":   item(0),
		"len":   f1(func(_ machine, t value.Tuple) value.Int { return value.Int(len(t)) }),
		"snd":   item(1),
		"third": item(2),
	}
}
