package std

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// maxPattern bounds a regular expression's text, and maxInstructions what it compiles to.
const (
	maxPattern      = 64 << 10
	maxInstructions = 200_000
)

// errDialect marks syntax that upstream reads and Go's regexp does not, or reads otherwise.
var errDialect = errors.New("this interpreter's regular expressions lack it")

// program is a compiled pattern with what it costs to run.
type program struct {
	*regexp.Regexp
	// steps is the most that one byte of text can take.
	steps int
}

// compile makes \d, \s and \w cover all of Unicode if wide is set. Those classes are slow to build.
func compile(m machine, pattern string, wide bool) (*program, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("a pattern of over %d bytes: %w", maxPattern, errDialect)
	}
	// Parsing is quadratic in nested groups, and in alternatives that begin alike.
	n := len(pattern)
	m.Spend(200+60*n+n*n/2, 4096+600*n+n*n/4)
	pattern, err := translate(m, pattern, wide)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	size := instructions(tree)
	if size > maxInstructions {
		return nil, errors.New("it compiles to too large a program")
	}
	// Each place in the program can have two threads, and each thread its own groups.
	groups := tree.MaxCap() + 1
	payEach(m, int64(size), 40, 600+32*groups)
	// The empty group keeps Go from trying for a one-pass program, which can take cubic time.
	re, err := regexp.Compile("(?:)" + pattern)
	return &program{re, size * (1 + groups/16)}, err
}

// instructions is an upper bound. The parser limits depth, and the product of nested repeats.
func instructions(tree *syntax.Regexp) int {
	n := 2
	if tree.Op == syntax.OpLiteral {
		n = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		n += instructions(sub)
	}
	if tree.Op == syntax.OpRepeat {
		n *= max(tree.Min+1, tree.Max)
	}
	return n
}

// translate turns upstream's dialect into Go's, and pays for the classes that are costly to parse.
func translate(m machine, pattern string, wide bool) (string, error) {
	var out strings.Builder
	inClass, folds := false, false
	for rest := pattern; rest != ""; {
		token := nextToken(rest, inClass)
		rest = rest[len(token):]
		switch {
		case token[0] == '\\':
			var err error
			if token, err = translateEscape(m, token, inClass, folds, wide); err != nil {
				return "", err
			}
		case inClass && slices.Contains([]string{"[", "&&", "--", "~~"}, token):
			return "", fmt.Errorf("`%s` inside a class: %w", token, errDialect)
		case inClass && token == "-" && folds && rest != "" && (rest[0] == '\\' || rest[0] >= utf8.RuneSelf):
			// Case is folded one character of a range at a time.
			m.Spend(1_000_000, 1<<20)
		case inClass:
			inClass = token != "]"
		case token == "(?":
			flags := rest[:len(rest)-len(strings.TrimLeft(rest, "imsUxuR-"))]
			if folds = folds || strings.Contains(flags, "i"); strings.ContainsAny(flags, "xuR") {
				return "", fmt.Errorf("the flag x, u or R: %w", errDialect)
			}
		default:
			inClass = token[0] == '['
		}
		out.WriteString(token)
	}
	return out.String(), nil
}

// nextToken is one byte, unless more mean something together.
func nextToken(rest string, inClass bool) string {
	if rest[0] == '\\' {
		return rest[:min(2, len(rest))]
	}
	together := []string{"[^]", "[]", "(?"}
	if inClass {
		together = []string{"&&", "--", "~~"}
		if end := strings.Index(rest[:min(len(rest), len("[:^xdigit:]"))], ":]"); end >= 2 && strings.HasPrefix(rest, "[:") {
			return rest[:end+2]
		}
	}
	for _, token := range together {
		if strings.HasPrefix(rest, token) {
			return token
		}
	}
	return rest[:1]
}

func translateEscape(m machine, escape string, inClass, folds, wide bool) (string, error) {
	// A table of Unicode's has up to about 800 ranges, which may be folded and are sorted.
	const tableSteps, tableBytes = 40_000, 512 << 10
	letter := escape[len(escape)-1]
	switch letter {
	case '<', '>', 'u', 'U':
		return "", fmt.Errorf("`%s`: %w", escape, errDialect)
	case 'Q', '0', '1', '2', '3', '4', '5', '6', '7':
		return "", fmt.Errorf("invalid escape sequence: `%s`", escape)
	case 'p', 'P':
		m.Spend(tableSteps, tableBytes)
	case 's', 'S', 'd', 'D', 'w', 'W':
		class := `[:` + pick(letter < 'a', "^", "") + map[byte]string{'s': "space", 'd': "digit", 'w': "word"}[letter|0x20] + `:]`
		if wide {
			m.Spend(pick(folds, 25, 1)*tableSteps, tableBytes)
			class = wideClasses()[letter]
		}
		return pick(inClass, class, "["+class+"]"), nil
	}
	return escape, nil
}

// wideClasses spells each of Perl's classes as ranges, which may stand inside another class.
var wideClasses = sync.OnceValue(func() map[byte]string {
	spell := func(tables ...*unicode.RangeTable) string {
		var ranges strings.Builder
		for _, table := range tables {
			rangetable.Visit(table, func(r rune) { fmt.Fprintf(&ranges, `\x{%x}`, r) })
		}
		return ranges.String()
	}
	classes := map[byte]string{}
	for letter, members := range map[byte]string{
		'd': `\p{Nd}`,
		's': spell(unicode.White_Space),
		'w': `\pL\pM\p{Nd}\p{Nl}\p{Pc}` + spell(unicode.Other_Alphabetic, unicode.Join_Control),
	} {
		classes[letter], classes[letter&^0x20] = asRanges("["+members+"]"), asRanges("[^"+members+"]")
	}
	return classes
})

func asRanges(class string) string {
	tree, err := syntax.Parse(class, syntax.Perl)
	if err != nil {
		panic(fmt.Sprint("a built-in class does not parse: ", err))
	}
	var ranges strings.Builder
	for ends := range slices.Chunk(tree.Rune, 2) {
		fmt.Fprintf(&ranges, `\x{%x}-\x{%x}`, ends[0], ends[1])
	}
	return ranges.String()
}
