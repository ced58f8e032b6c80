package manifest

import (
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

func readYAML(text string) (node, error) {
	documents, err := yamlDocuments(text)
	if err != nil {
		return node{}, yamlSyntaxProblem(text, err)
	}
	switch len(documents) {
	case 0:
		return node{}, position{1, 1}.mark(invalid("the manifest is empty").Fix(startFromSample))
	case 1:
		return fromYAML(documents[0], 1)
	default:
		at := position{documents[1].Line, documents[1].Column}
		return node{}, at.mark(invalid("a second YAML document starts here").Fix("keep one manifest in each file"))
	}
}

// yamlDocuments returns the root of each document that is not empty.
func yamlDocuments(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) == 1 && document.Content[0].ShortTag() != "!!null" {
			roots = append(roots, document.Content[0])
		}
	}
}

var yamlKinds = map[string]kind{
	"!!null": kindNull, "!!bool": kindBool, "!!int": kindNumber, "!!float": kindNumber,
	"!!str": kindText, "!!timestamp": kindText, "!!merge": kindText, "!!seq": kindList, "!!map": kindObject,
}

func fromYAML(y *yaml.Node, depth int) (node, error) {
	n := node{kind: yamlKinds[y.ShortTag()], at: position{y.Line, y.Column}, text: y.Value}
	switch {
	case depth > MaxDepth:
		return n, tooDeep(n.at)
	case y.Kind == yaml.AliasNode:
		return n, n.at.mark(invalid("YAML aliases are not allowed").Fix("write the value out in full"))
	case y.Style&yaml.TaggedStyle != 0 || n.kind == "":
		return n, n.at.mark(invalid("YAML tags such as %.40q are not allowed", y.Tag).Fix("remove the tag, or put the value in quotes"))
	}
	values := make([]node, len(y.Content))
	for i, child := range y.Content {
		var err error
		if values[i], err = fromYAML(child, depth+1); err != nil {
			return n, err
		}
	}
	if n.kind == kindObject {
		n.pairs = paired(values)
	} else {
		n.items = values
	}
	return n, nil
}

var yamlErrorPrefix = lazy.Regexp(`^yaml: (line \d+: )?`)

func yamlSyntaxProblem(text string, err error) error {
	offset := yamlErrorOffset(text, err)
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:offset], '\n')+1:], "\n")
	fix := `check the indentation, and put a value that holds ": " or starts with a symbol in quotes`
	switch {
	case strings.HasPrefix(line, "```"):
		fix = "remove the Markdown fence (```) around the manifest"
	case strings.Contains(text, ":\u00a0"):
		at := positionAfter(text[:strings.Index(text, ":\u00a0")+1])
		return at.mark(invalid("not valid YAML: a no-break space follows the colon").Fix("type a plain space in its place"))
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		fix = "indent with spaces, not tabs"
	case strings.Contains(line, "*"):
		fix = `put a value that starts with * in quotes, as in "*.example.com"`
	case strings.Contains(line, `\`):
		fix = "put a value that holds a backslash in single quotes"
	}
	cause := yamlErrorPrefix().ReplaceAllString(err.Error(), "")
	return positionAfter(text[:offset]).mark(invalid("not valid YAML: %.200s", cause).Fix("%s", fix))
}

// yamlErrorOffset finds the character that brings an error about. The library
// gives no column, and its line is often where the enclosing block began, so
// this bisects for the shortest start of the text that fails in the same way.
func yamlErrorOffset(text string, err error) int {
	characters := []rune(text)
	fine, failing := 0, len(characters)
	for failing-fine > 1 {
		middle := (fine + failing) / 2
		if _, got := yamlDocuments(string(characters[:middle])); got != nil && got.Error() == err.Error() {
			failing = middle
		} else {
			fine = middle
		}
	}
	return len(string(characters[:fine]))
}
