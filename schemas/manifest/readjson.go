package manifest

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// jsonReader walks text that is known to be valid JSON.
type jsonReader struct {
	text   string
	tokens *json.Decoder
	// at is the position of offset. Carrying both keeps the walk linear.
	offset int
	at     position
}

func readJSON(text string) (node, error) {
	// Only a scan of the whole text gives exact offsets. The newline tells an
	// error in the last character from text that ends too soon.
	if err := json.Unmarshal([]byte(text+"\n"), new(json.RawMessage)); err != nil {
		return node{}, jsonSyntaxProblem(text, err)
	}
	r := jsonReader{text: text, tokens: json.NewDecoder(strings.NewReader(text)), at: position{1, 1}}
	r.tokens.UseNumber()
	return r.value(1)
}

func jsonSyntaxProblem(text string, err error) error {
	offset := len(text)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = min(max(int(syntax.Offset)-1, 0), len(text))
	}
	before, rest := strings.TrimSpace(text[:offset]), text[offset:]
	cause, fix := err.Error(), "check the quotes, commas and brackets at this place"
	switch {
	case rest == "":
		cause, fix = "it ends too soon", "close every quote, brace and bracket"
	case strings.HasSuffix(before, ",") && strings.ContainsAny(rest[:1], "]}"):
		cause, fix = "a comma follows the last item", "remove the comma before this bracket"
	case strings.ContainsAny(rest[:1], "/#"):
		cause, fix = "JSON has no comments", `use a field whose name starts with "_", or write the manifest in YAML`
	case rest[0] >= 0x80:
		cause, fix = "unexpected character "+strconv.QuoteRuneToASCII([]rune(rest)[0]), "use plain quotes and plain spaces"
	}
	return positionAfter(text[:offset]).mark(invalid("not valid JSON: %s", cause).Fix("%s", fix))
}

// seek moves to the start of the next token.
func (r *jsonReader) seek() {
	next := len(r.text) - len(strings.TrimLeft(r.text[r.tokens.InputOffset():], " \t\n,:"))
	step := positionAfter(r.text[r.offset:next])
	if step.line == 1 {
		step.column += r.at.column - 1
	}
	r.offset, r.at = next, position{r.at.line + step.line - 1, step.column}
}

func (r *jsonReader) value(depth int) (node, error) {
	r.seek()
	n := node{kind: kindNull, at: r.at}
	if depth > MaxDepth {
		return n, tooDeep(n.at)
	}
	token, err := r.tokens.Token()
	if err != nil {
		return n, jsonSyntaxProblem(r.text, err)
	}
	switch token := token.(type) {
	case bool:
		n.kind, n.text = kindBool, strconv.FormatBool(token)
	case json.Number:
		n.kind, n.text = kindNumber, token.String()
	case string:
		n.kind, n.text = kindText, token
		if hasLoneSurrogate(r.text[r.offset:r.tokens.InputOffset()]) {
			return n, n.at.mark(invalid(`a \u escape is half of a surrogate pair`).Fix("write the character itself, or both halves"))
		}
	case json.Delim:
		return r.container(n, token, depth)
	}
	return n, nil
}

func (r *jsonReader) container(n node, opening json.Delim, depth int) (node, error) {
	var values []node
	for r.tokens.More() {
		value, err := r.value(depth + 1)
		if err != nil {
			return n, err
		}
		values = append(values, value)
	}
	if _, err := r.tokens.Token(); err != nil {
		return n, jsonSyntaxProblem(r.text, err)
	}
	if opening == '[' {
		n.kind, n.items = kindList, values
	} else {
		n.kind, n.pairs = kindObject, paired(values)
	}
	return n, nil
}

var jsonEscape = lazy.Regexp(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// hasLoneSurrogate finds what encoding/json would silently turn into U+FFFD.
func hasLoneSurrogate(literal string) bool {
	for _, escape := range jsonEscape().FindAllStringSubmatch(literal, -1) {
		if escape[1] != "" {
			return true
		}
	}
	return false
}
