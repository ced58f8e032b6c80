package std

import (
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// regex has one program for text that is all ASCII, and builds another when it first meets any other.
type regex struct {
	pattern      string
	narrow, wide *program
}

func regexModule() table {
	return table{
		"compile":      f1(compileRegex),
		"find":         f2(func(m machine, re value.Value, s value.Str) value.Value { return head(m, find(m, re, s, 1)) }),
		"find_all":     f2(func(m machine, re value.Value, s value.Str) *value.List { return find(m, re, s, math.MaxInt) }),
		"is_match":     f2(func(m machine, re value.Value, s value.Str) value.Bool { return programFor(m, re, s).matches(m, s) }),
		"is_match_str": f2(matchesPattern),
		"replace":      substituting(1),
		"replace_all":  substituting(math.MaxInt),
		"split":        f2(splitRegex),
	}
}

func compileRegex(m machine, pattern value.Str) value.Value {
	narrow, err := compile(m, string(pattern), false)
	if err != nil {
		return failure("invalid regex: %v", err)
	}
	return value.Ok(&value.Opaque{Type: "Regex", Data: &regex{pattern: string(pattern), narrow: narrow}, View: pattern})
}

func isASCII(m machine, s value.Str) bool {
	payScan(m, len(s))
	return utf8.RuneCountInString(string(s)) == len(s)
}

func programFor(m machine, handle value.Value, s value.Str) *program {
	re := value.AsHandle[*regex](handle, "Regex")
	if isASCII(m, s) {
		return re.narrow
	}
	if re.wide == nil {
		wide, err := compile(m, re.pattern, true)
		if err != nil {
			m.Fail("this regex cannot match text beyond ASCII: %.200s", err)
		}
		re.wide = wide
	}
	return re.wide
}

// matchesPattern is false for a pattern that is invalid, but does not guess at one that upstream would run.
func matchesPattern(m machine, pattern, s value.Str) value.Bool {
	p, err := compile(m, string(pattern), !isASCII(m, s))
	if errors.Is(err, errDialect) {
		m.Fail("regex.is_match_str: %v", err)
	}
	return err == nil && p.matches(m, s)
}

func (p *program) matches(m machine, s value.Str) value.Bool {
	m.SpendEach(int64(len(s)+1), p.steps, 0)
	return value.Bool(p.MatchString(string(s)))
}

// search returns the offsets of the first matches and their groups. Finding
// each can take a pass over all the text, and their number is not known
// beforehand, so a bounded machine pays for a few at a time, then for more.
func (p *program) search(m machine, s value.Str, most int) [][]int {
	if !m.Bounded() {
		return p.FindAllStringSubmatchIndex(string(s), most)
	}
	for n := 1; ; n = min(4*n, most) {
		m.SpendEach(int64(n)*int64(len(s)+1), p.steps, 0)
		m.SpendEach(int64(n), 8, 256+32*p.NumSubexp())
		if found := p.FindAllStringSubmatchIndex(string(s), n); len(found) < n || n == most {
			return found
		}
	}
}

func find(m machine, re value.Value, s value.Str, most int) *value.List {
	p := programFor(m, re, s)
	found := p.search(m, s, most)
	matches, names := room(m, len(found), 4*value.Overhead), []string{"end", "groups", "start", "text"}
	for _, at := range found {
		groups := room(m, p.NumSubexp(), value.Size)
		for ends := range slices.Chunk(at[2:], 2) {
			// A group that took no part is at -1.
			groups = append(groups, s[max(ends[0], 0):max(ends[1], 0)])
		}
		fields := []value.Value{value.Int(at[1]), value.NewList(groups...), value.Int(at[0]), s[at[0]:at[1]]}
		matches = append(matches, &value.Record{Names: names, Values: fields})
	}
	return value.NewList(matches...)
}

func substituting(most int) function {
	return f3(func(m machine, re value.Value, s, template value.Str) value.Str {
		p := programFor(m, re, s)
		payScan(m, len(template))
		holes := strings.Count(string(template), "$")
		// A slice that grows is copied a few times over.
		const copies = 6
		payCopy(m, copies*len(s))
		var out []byte
		end := 0
		for _, at := range p.search(m, s, most) {
			payCopy(m, copies*len(template))
			m.SpendEach(int64(holes), 1+p.NumSubexp()+(at[1]-at[0])/value.BytesPerStep, copies*(at[1]-at[0]))
			out = p.ExpandString(append(out, s[end:at[0]]...), string(template), string(s), at)
			end = at[1]
		}
		return value.Str(append(out, s[end:]...))
	})
}

func splitRegex(m machine, re value.Value, s value.Str) *value.List {
	found := programFor(m, re, s).search(m, s, math.MaxInt)
	parts, end := room(m, len(found)+1, value.Size), 0
	for _, at := range found {
		parts, end = append(parts, s[end:at[0]]), at[1]
	}
	return value.NewList(append(parts, s[end:])...)
}
