package event_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const lexSources = `"files":{"Main.lex":"fn f","../Lib.lex":""}`

var lexRequest = strings.Replace(request, `"argv":["true"]`,
	`"lex":{"main":"Main.lex",`+lexSources+`,"function":"f","args":[null,6.0,{"$bytes":"00","manifest":{}}],"argv":["-v"]}`, 1)

// readLex goes as far as the checker does before it reads the program's text.
func readLex(t *testing.T, body string) (event.Program, error) {
	e, err := event.Decode(key, "", []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	if bad, ok := e.Data.(event.Malformed); ok {
		return event.Program{}, bad.Err
	}
	got := e.Data.(event.RunRequested)
	_, err = got.Program.Lex.Bundle()
	return got.Program, cmp.Or(got.Validate(), err)
}

func TestAHandWrittenLexRequestDecodes(t *testing.T) {
	program, err := readLex(t, lexRequest)
	if want := []string{"Main.lex", "f", "null", "6.0", `{"$bytes":"00","manifest":{}}`, "--", "-v"}; err != nil || !slices.Equal(program.Command(), want) {
		t.Fatalf("got %q, %v", program.Command(), err)
	}
}

func TestABadLexRequestNamesItsFault(t *testing.T) {
	good, _ := readLex(t, lexRequest)
	bundle, _ := good.Lex.Bundle()
	bundle.Main = "../Lib.lex"
	const link = `{"file":"Main.lex","import":"p/m","target":"../Lib.lex"}`
	deep := strings.Repeat("[", event.MaxLexArgDepth+1) + strings.Repeat("]", event.MaxLexArgDepth+1)
	for _, c := range []struct{ old, new, want string }{
		{`"lex"`, `"argv":["sh"],"lex"`, "both a command and"},
		{`"function"`, `"Function"`, "lower case"},
		{`"function"`, `"steps":1,"function"`, "unknown field"},
		{`"function"`, `"links":[{"FILE":"Main.lex"}],"function"`, "lower case"},
		{`"function"`, `"links":[` + link + `,` + link + `],"function"`, "two links"},
		{`"../Lib.lex"`, `"Main.lex"`, "repeated"},
		{`"manifest":{}`, `"manifest":{"a":1,"a":2}`, "repeated"},
		{`"function"`, `"packed":"x","function"`, "exactly one"},
		{lexSources, `"files":{}`, "exactly one"},
		{lexSources, `"packed":"lex1:!"`, "damaged"},
		{lexSources, `"packed":"` + bundle.Pack() + `"`, "that of its packed sources"},
		{`"main":"Main.lex"`, `"main":""`, "no main file"},
		{`"main":"Main.lex"`, `"main":"other.lex"`, "not among"},
		{`6.0`, deep, "nested"},
		{`"-v"`, `"\u0000"`, "NUL"},
	} {
		_, err := readLex(t, strings.Replace(lexRequest, c.old, c.new, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) || problem.From(err).Code != problem.InvalidArgs || problem.From(err).Hint == "" {
			t.Errorf("%s: got %v, want %q and a hint", c.new, err, c.want)
		}
	}
}
