package std

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/needs"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// scene is a World in an empty working directory, whose supervisor allows anything.
type scene struct {
	*testing.T
	World
	stdout, stderr strings.Builder
	asked          []string
	refusal        error
}

func newScene(t *testing.T) *scene {
	t.Chdir(t.TempDir())
	s := &scene{T: t}
	s.World = World{Stdout: &s.stdout, Stderr: &s.stderr, Mediate: func(std, target string) error {
		s.asked = append(s.asked, std+" "+target)
		return s.refusal
	}}
	return s
}

// short writes a variant of JSON as Lex would.
func short(text string) string {
	return regexp.MustCompile(`\{"\$variant":"(\w+)","args":`).ReplaceAllString(text, "{$1")
}

func (s *scene) eval(expression string, more ...string) string {
	s.Helper()
	return short(run(s.T, s.Library, eval.Limits{}, expression, more...))
}

func (s *scene) gives(expression, want string, more ...string) {
	s.Helper()
	agree(s.T, expression, s.eval(expression, more...), want)
}

func (s *scene) write(paths ...string) {
	s.Helper()
	for _, path := range paths {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(path), 0o644)); err != nil {
			s.Fatal(err)
		}
	}
}

const noOptions = `{ cwd: None, env: map.new(), stdin: None }`

func TestEveryGovernedFunctionAsksFirst(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	public := server.URL + "/a%2Fb"
	address := strconv.Quote(strings.Replace(public, "//", "//user:secret@", 1) + "?key=secret#secret")
	cases := map[string]struct{ args, target string }{
		"fs.copy": {`"old", "new"`, "new"}, "fs.exists": {`"old"`, "old"}, "fs.glob": {`"o*"`, "o*"}, "fs.is_dir": {`"."`, "."},
		"fs.is_file": {`"old"`, "old"}, "fs.list_dir": {`"."`, "."}, "fs.mkdir_p": {`"new"`, "new"}, "fs.remove": {`"old"`, "old"},
		"fs.stat": {`"old"`, "old"}, "fs.walk": {`"."`, "."}, "io.read": {`"old"`, "old"}, "io.write": {`"new", ""`, "new"},
		"log.set_sink": {`"new"`, "new"}, "process.run": {`"touch", ["new"]`, "touch"}, "process.spawn": {`"true", [], ` + noOptions, "true"},
		"http.get": {address, public}, "http.post": {address + `, b(""), ""`, public}, "http.send": {`request("PUT", ` + address + `)`, public},
		"http.stream_lines": {address + `, map.new(), ""`, public}, "net.get": {address, public}, "net.post": {address + `, ""`, public},
	}
	for _, signature := range check.Library() {
		name := signature.Name
		if need, _ := needs.Of(name); !Has(name) || need == (grant.Grant{}) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			s, call, before := newScene(t), name+"("+cases[name].args+")", requests.Load()
			s.write("old")
			refused, allowed := `{Err["`+name+` was refused: no"]}`, "{Ok["
			switch name {
			case "fs.exists", "fs.is_dir", "fs.is_file":
				refused, allowed = "fails: "+name+" was refused: no", "true"
			case "http.get", "http.post", "http.send":
				refused = `{Err[{NetworkError["` + name + ` was refused: no"]}]}`
			}
			s.refusal = errors.New("no")
			s.gives(call, refused)
			s.refusal = fmt.Errorf("wrapped: %w", problem.Refused("budget_exhausted", "spent"))
			s.gives(call, "fails: spent")
			if got := run(t, new(World).Library, eval.Limits{}, call); !strings.Contains(got, "no supervisor") {
				t.Errorf("with no Mediate it gives %s", got)
			}
			if left, _ := filepath.Glob("*"); !slices.Equal(left, []string{"old"}) || requests.Load() != before {
				t.Errorf("refusals left the files %q and made %d requests", left, requests.Load()-before)
			}
			s.refusal = nil
			if got := s.eval(call); !strings.HasPrefix(got, allowed) {
				t.Errorf("when allowed it gives %s", got)
			}
			if want := slices.Repeat([]string{name + " " + cases[name].target}, 3); !slices.Equal(s.asked, want) {
				t.Errorf("it asked %q, want %q", s.asked, want)
			}
		})
	}
}

func TestTargetsAreShortAndHoldNoSecret(t *testing.T) {
	s := newScene(t)
	s.refusal = errors.New("no")
	s.eval(`(io.read(doubled("€", 12)), net.get("user:secret@nowhere"), net.get("http://user:secret@/%zz"))`)
	if want := []string{"io.read " + strings.Repeat("€", MaxTarget/3), "net.get ", "net.get "}; !slices.Equal(s.asked, want) {
		t.Errorf("it asked %q", s.asked)
	}
}

func TestStandardStreams(t *testing.T) {
	s := newScene(t)
	s.Stdin, s.Argv = strings.NewReader("a\r\n\n\xffb"), []string{"x", "y"}
	s.gives(`([io.readline(), io.readline(), io.readline(), io.readline()], io.argv())`, `[[{Some["a"]},{Some[""]},{Some["�b"]},{None[]}],["x","y"]]`)
	s.gives(`(io.print("one"), io.print(""), io.print("two"), 1 / 0)`, "fails: zero")
	if s.stdout.String() != "one\n\ntwo\n" || s.asked != nil {
		t.Errorf("it printed %q and asked %q", s.stdout.String(), s.asked)
	}
	s = newScene(t)
	reader, writer := io.Pipe()
	reader.Close()
	s.Stdin, s.Stdout = strings.NewReader(strings.Repeat("a", maxLine+1)), writer
	s.gives(`io.readline()`, "fails: over the limit of 16 MiB")
	s.gives(`io.print("lost")`, "fails: cannot write a line")
}

func TestLog(t *testing.T) {
	s := newScene(t)
	s.gives(`(log.debug("a"), log.info("b"), log.set_level("error"), log.warn("c"), log.set_format("json"), log.set_sink("f"), log.error("d\t"),
		log.set_sink("-"), log.error("e"), result.is_err(log.set_level("")), result.is_err(log.set_format("")), result.is_err(log.set_sink(".")))`,
		`[null,null,{Ok[null]},null,{Ok[null]},{Ok[null]},null,{Ok[null]},null,true,true,true]`)
	file, _ := os.ReadFile("f")
	got := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+\+00:00`).ReplaceAllString(s.stderr.String()+string(file), "T")
	if want := "[T] info: b\n" + `{"ts":"T","level":"error","msg":"e"}` + "\n" + `{"ts":"T","level":"error","msg":"d\t"}` + "\n"; got != want {
		t.Errorf("it logged %q, want %q", got, want)
	}
}

func TestClockEnvironmentAndChance(t *testing.T) {
	s := newScene(t)
	before := time.Now().UnixMilli()
	if got, _ := strconv.ParseInt(s.eval(`time.now_ms()`), 10, 64); got < before || got > time.Now().UnixMilli() {
		t.Errorf("the time is %d, and was %d", got, before)
	}
	t.Setenv("LEX_TEST_NOW", "86400")
	s.gives(`(time.now(), time.now_ms(), time.now_str(), datetime.now())`, `[86400,86400000,"1970-01-02T00:00:00+00:00",86400000000000]`)
	s.gives(`(env.get("LEX_TEST_NOW"), env.get("LEX_TEST_UNSET"))`, `[{Some["86400"]},{None[]}]`)
	s.gives(`let start := time.mono_ns(); time.sleep_ms(2); time.sleep_ms(-1); time.sleep(datetime.duration_seconds(0.001)); time.mono_ns() - start >= 3000000`, "true")
	s.gives(`let start := time.mono_ns(); let r := flow.retry_with_backoff(noisy, 3, 1)(1); (r, time.mono_ns() - start >= 3000000)`, `[{Err["odd"]},true]`,
		`fn noisy(n :: Int) -> [io] Result[Int, Str] { io.print("try"); halve(n) }`)
	if s.stdout.String() != "try\ntry\ntry\n" {
		t.Errorf("three attempts printed %q", s.stdout.String())
	}
	s.gives(`(bytes.len(crypto.random(9)), str.len(crypto.random_str_hex(9)), crypto.random(16) == crypto.random(16))`, "[9,18,false]")
	s.gives(`set.from_list(list.map(list.range(0, 300), fn (_ :: Int) -> [random] Int { rand.int_in(-1, 1) }))`, "[-1,0,1]")
	s.gives(`crypto.random(1048577)`, "fails: from 0 to 1048576")
}

func BenchmarkPrint(b *testing.B) {
	reader, writer, err := os.Pipe()
	if err != nil {
		b.Fatal(err)
	}
	defer writer.Close()
	go func() { _, _ = io.Copy(io.Discard, reader) }()
	w := &World{Stdout: writer}
	run(b, w.Library, eval.Limits{}, fmt.Sprintf("say(%d)", b.N), `fn say(n :: Int) -> [io] Unit { if n == 0 { () } else { io.print("a line"); say(n - 1) } }`)
}
