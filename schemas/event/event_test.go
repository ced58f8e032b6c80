package event_test

import (
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var key = event.Key{Tenant: "local", Run: "r1"}

const request = `{"specversion":"1.0","id":"r1","source":"me","type":"bailey.run.requested.v1","data":{
  "manifest":{"Grant":{"filesystem":"read-write","network":"none","exec":"sandboxed"}},"program":{"argv":["true"]}}}`

func TestAHandWrittenRequestDecodes(t *testing.T) {
	e, err := event.Decode(key, "", []byte(request))
	got, ok := e.Data.(event.RunRequested)
	if err != nil || !ok || got.Validate() != nil || got.Manifest.Grant != manifest.Default().Grant {
		t.Fatalf("got %+v, %v", e.Data, err)
	}
}

func TestABadRequestIsMalformedWithItsCause(t *testing.T) {
	for name, c := range map[string]struct{ old, new, want string }{
		"another id":       {`"id":"r1"`, `"id":"r2"`, "subject names the run"},
		"unknown field":    {`"program"`, `"memory":1,"program"`, `unknown field "memory"`},
		"repeated field":   {`"argv":["true"]`, `"argv":["true"],"argv":["rm"]`, "repeated"},
		"field in caps":    {`"argv":["true"]`, `"argv":["true"],"ARGV":["rm"]`, "lower case"},
		"folded letter":    {`"program"`, `"worKspace":{},"program"`, "lower case"},
		"no manifest":      {`"manifest":{"Grant":{"filesystem":"read-write","network":"none","exec":"sandboxed"}},`, ``, "no manifest"},
		"bad level":        {`read-write`, `allowlist`, "filesystem"},
		"bad digest":       {`"program"`, `"workspace":{"files":{"workspace":"../x"}},"program"`, "not a digest"},
		"over the limit":   {`"true"`, `"` + strings.Repeat("x", event.MaxRequestSize) + `"`, "the limit is"},
		"data of any type": {`["true"]`, `7`, "malformed"},
	} {
		e, err := event.Decode(key, "", []byte(strings.Replace(request, c.old, c.new, 1)))
		bad, ok := e.Data.(event.Malformed)
		if err != nil || !ok {
			t.Errorf("%s: got %+v, %v", name, e.Data, err)
		} else if why := problem.From(bad.Err); !strings.Contains(why.Message, c.want) || why.Code != problem.InvalidArgs || why.Hint == "" {
			t.Errorf("%s: got %+v, want %q and a hint", name, why, c.want)
		}
	}
}

func TestWhatIsNoEventOfTheSubjectIsAnError(t *testing.T) {
	ended, _ := event.Encode(key, trust.Supervisor, runtest.Now, event.RunEnded{Attempt: 1, Outcome: event.GoalMet})
	for name, c := range map[string]struct {
		writer trust.Service
		body   string
	}{
		"empty":                    {"", ""},
		"not UTF-8":                {"", strings.Replace(request, "true", "\xff", 1)},
		"no attributes":            {"", `{}`},
		"null":                     {"", `null`},
		"unknown type":             {"", strings.Replace(request, "requested", "wanted", 1)},
		"too deep":                 {"", strings.Replace(request, `"true"`, strings.Repeat("[", 99)+strings.Repeat("]", 99), 1)},
		"a service's, by a client": {"", string(ended)},
		"another service's":        {trust.Checker, string(ended)},
		"a client's, by a service": {trust.Checker, request},
	} {
		if e, err := event.Decode(key, c.writer, []byte(c.body)); err == nil {
			t.Errorf("%s: decoded as %+v", name, e.Data)
		}
	}
}

func TestValidateNamesWhatIsWrong(t *testing.T) {
	for want, edit := range map[string]func(*event.RunRequested){
		"no command": func(r *event.RunRequested) { r.Program.Argv = nil },
		"NUL":        func(r *event.RunRequested) { r.Program.Argv = []string{"a\x00"} },
		"not UTF-8":  func(r *event.RunRequested) { r.Program.Argv = []string{"a", "\xff"} },
		"arguments":  func(r *event.RunRequested) { r.Program.Argv = strings.Split(strings.Repeat("a", event.MaxArgs+1), "") },
		"no value":   func(r *event.RunRequested) { r.Program.Env = []string{"HOME"} },
		"reserved":   func(r *event.RunRequested) { r.Program.Env = []string{"BAILEY_ATTEMPT=9"} },
		"stdin":      func(r *event.RunRequested) { r.Stdin = "yes" },
		"run id":     func(r *event.RunRequested) { r.Workspace.From = "a.b" },
		"is None":    func(r *event.RunRequested) { r.Manifest.Grant.Filesystem, r.Workspace.Files.Workspace[0] = 0, 1 },
	} {
		r := runtest.Request(manifest.Default())
		if edit(&r); r.Validate() == nil || !strings.Contains(r.Validate().Error(), want) {
			t.Errorf("got %v, want %q", r.Validate(), want)
		}
	}
}

func TestParseSubject(t *testing.T) {
	for subject, want := range map[string]trust.Service{
		key.RequestSubject(): "", key.InputSubject(): "", key.AuditSubject(): trust.Auditor,
		key.OutputSubject(): trust.Perimeter, key.EventSubject(trust.Checker): trust.Checker,
	} {
		if got, writer, err := event.ParseSubject(subject); got != key || writer != want || err != nil {
			t.Errorf("%s: got %v, %q, %v", subject, got, writer, err)
		}
	}
	for _, subject := range []string{
		"bailey", "bailey.event.local.r1.", "bailey.event.local.r1.auditor", "bailey.event.local.r1.mallory",
		"bailey.request.local.*", "bailey.request.LOCAL.r1", "bailey.request.local.r/1", "bailey.request.local.r1.checker",
	} {
		if _, _, err := event.ParseSubject(subject); err == nil {
			t.Errorf("%s was accepted", subject)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(request))
	f.Add([]byte(`{"specversion":"0.3","id":"r1","source":"s","type":"bailey.run.stop.v1","data_base64":"e30="}`))
	f.Add([]byte(`{"specversion":"1.0","data_base64":1}`))
	f.Add([]byte(`{"datacontentencoding":1,"specversion":"0.3"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if e, err := event.Decode(key, "", body); (err == nil) == (e.Data == nil) {
			t.Fatalf("got both or neither of %v and %v", e.Data, err)
		}
	})
}
