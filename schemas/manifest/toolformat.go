package manifest

import (
	"maps"
	"slices"
)

func readTools(out *map[ToolName]Tool) reader {
	return func(v value) error {
		if v.kind != kindObject {
			return v.wrongKind(kindObject, "put each tool under its name, as in tools: {upper: {command: [tr, a-z, A-Z]}}")
		}
		for _, p := range v.pairs {
			if isComment(p.key.text) {
				continue
			}
			var name ToolName
			if err := parsed(&name, ParseToolName)(value{p.key, v.field, v.places}); err != nil {
				return err
			}
			if first, twice := v.places[name.field()]; twice {
				return p.key.at.mark(invalid("duplicate field %s, first given at line %d, column %d", name.field(), first.line, first.column).
					Fix("keep one of the two"))
			}
			var tool Tool
			if err := readTool(&tool)(v.child(p.value, name.field())); err != nil {
				return err
			}
			v.places[name.field()] = p.key.at
			if *out == nil {
				*out = map[ToolName]Tool{}
			}
			(*out)[name] = tool
		}
		return nil
	}
}

func readTool(t *Tool) reader {
	return object(fields{
		"description":     text(&t.Description),
		"capsule":         text(&t.Capsule),
		"archive":         text(&t.Archive),
		"image":           text(&t.Image),
		"command":         list(&t.Command, readArgument),
		"grant":           readGrant(&t.Grant),
		"egress":          list(&t.Egress, readEntry),
		"isolation_floor": parsed(&t.Floor, ParseFloor),
		"rung":            parsed(&t.Rung, ParseRung),
		"budget":          readBudget(&t.Budget),
		"resources":       readResources(&t.Resources),
	})
}

// readArgument takes a number as it is written, so that [sleep, 5] needs no quotes.
func readArgument(out *string) reader {
	return parsed(out, func(text string) (string, error) { return text, nil })
}

func readSigner(s *Signer) reader {
	return parsed(s, func(text string) (Signer, error) {
		if Signer(text) == EverySigner {
			return EverySigner, nil
		}
		return ParseSigner(text)
	})
}

// ToolNames lists the names of m's tools, in order.
func (m Manifest) ToolNames() []ToolName { return slices.Sorted(maps.Keys(m.Tools)) }

func hashedTools(tools map[ToolName]Tool) canonical {
	all := members{}
	for name, tool := range tools {
		all[string(name)] = tool.hashed()
	}
	return all.object()
}

// hashed is the tool's limits as a manifest's are hashed, and its program.
func (t Tool) hashed() canonical {
	all := members{"limits": t.stated().hashed()}
	all.addIf(t.Description != "", "description", canonicalText(t.Description))
	all.addIf(t.Capsule != "", "capsule", canonicalText(t.Capsule))
	all.addIf(t.Archive != "", "archive", canonicalText(t.Archive))
	all.addIf(len(t.Command) > 0, "command", canonicalList(t.Command, canonicalText[string]))
	return all.object()
}
