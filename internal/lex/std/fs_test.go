package std

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestFiles(t *testing.T) {
	s := newScene(t)
	const ok, missing = `{Ok[null]}`, `No such file or directory (os error 2)`
	s.gives(`[fs.mkdir_p("a/b"), fs.mkdir_p("a/b"), io.write("a/f", "longer"), io.write("a/f", "é"), fs.copy("a/f", "g")]`, "["+strings.Repeat(ok+",", 4)+ok+"]")
	s.gives(`[io.read("g"), io.read("no"), io.read("a")]`, `[{Ok["é"]},{Err["`+missing+`"]},{Err["Is a directory (os error 21)"]}]`)
	s.gives(`[fs.exists("g"), fs.exists("no"), fs.is_dir("a"), fs.is_dir("g"), fs.is_file("g"), fs.is_file("a")]`, `[true,false,true,false,true,false]`)
	s.gives(`(fs.copy("g", "./g"), fs.copy("a", "h"), io.read("g"))`,
		`[{Err["fs.copy g -> ./g: they are the same file"]},{Err["fs.copy a -> h: the source is not a regular file"]},{Ok["é"]}]`)
	if err := errors.Join(os.Chtimes("g", time.Time{}, time.Unix(99, 0)), os.Symlink("a", "link"), os.WriteFile("binary", []byte{0xff}, 0o644),
		os.WriteFile("large", nil, 0o644), os.Truncate("large", maxText+1)); err != nil {
		t.Fatal(err)
	}
	s.gives(`fs.stat("g")`, `{Ok[{"is_dir":false,"is_file":true,"mtime":99,"size":2}]}`)
	s.gives(`[io.read("binary"), io.read("large")]`, `[{Err["the file is not UTF-8"]},{Err["it is over the limit of 64 MiB"]}]`)
	s.gives(`(fs.remove("link"), fs.exists("a/f"), fs.remove("a"), fs.exists("a"), fs.remove("a"))`,
		`[`+ok+`,true,`+ok+`,false,{Err["fs.remove `+"`a`: "+missing+`"]}]`)
}

func TestFindingPaths(t *testing.T) {
	s := newScene(t)
	s.write("d/z.txt", "d/a.txt", "d/.h.txt", "d/b.md", "d/s/c.txt", "d/s/u/x.txt")
	if err := os.Symlink("..", "d/s/loop"); err != nil {
		t.Fatal(err)
	}
	s.gives(`(fs.list_dir("./d/s/"), fs.walk("d/s"), fs.walk("d/b.md"), result.is_err(fs.walk("no")), result.is_err(fs.list_dir("d/b.md")))`,
		`[{Ok[["./d/s/c.txt","./d/s/loop","./d/s/u"]]},{Ok[["d/s","d/s/c.txt","d/s/loop","d/s/u","d/s/u/x.txt"]]},{Ok[["d/b.md"]]},true,true]`)
	for pattern, want := range map[string]string{
		"./d/*.txt": "d/.h.txt d/a.txt d/z.txt", "d/**": "d/s d/s/u", "d/**/*.txt": "d/.h.txt d/a.txt d/s/c.txt d/s/u/x.txt d/z.txt",
		"d/*/": "d/s", "d/[!a.]*": "d/b.md d/s d/z.txt", "**/x.txt": "d/s/u/x.txt", "d/a.txt": "d/a.txt", "d/[a-b].*": "d/a.txt d/b.md",
		"d/s/../?.md": "d/s/../b.md", "d/[]^b].md": "d/b.md", "no/*": "", "": "", "d/a**": "invalid", "d/[": "invalid",
	} {
		s.gives(fmt.Sprintf(`str.join(result.unwrap_or(fs.glob(%q), ["invalid"]), " ")`, pattern), strconv.Quote(want))
	}
	if err := (&finder{left: 8}).walk("d"); err == nil || !strings.Contains(err.Error(), "directory entries") {
		t.Errorf("a walk of nine entries with eight allowed ends with %v", err)
	}
	if err := (&finder{left: 9}).walk("d"); err != nil {
		t.Error(err)
	}
}

func TestProcesses(t *testing.T) {
	s := newScene(t)
	s.write("d/f")
	s.gives(`process.run("sh", ["-c", "cat; echo out; head -c 200000 /dev/zero | tr -d '\\0'; printf '\\377' >&2; exit 3"])`,
		`{Ok[{"exit_code":3,"stderr":"�","stdout":"out\n"}]}`)
	s.gives(`process.run("bailey-no-such-program", [])`, "{Err[\"process.run `bailey-no-such-program`: No such file or directory (os error 2)\"]}")
	s.gives(`process.run("sh", ["-c", "exec cat /dev/zero >&2"])`, "{Err[\"process.run `sh`: cannot read its output: it is over the limit of 64 MiB\"]}")

	using := func(script, options, uses string) string {
		return fmt.Sprintf(`match process.spawn("sh", ["-c", %q], %s) { Ok(p) => Some((%s)), Err(_) => None }`, script, options, uses)
	}
	s.asked = nil
	s.gives(using(`cat; ls; echo $WORD >&2`, `{ cwd: Some("d"), env: map.from_list([("WORD", "w")]), stdin: Some(b("in\n")) }`,
		`process.read_stdout_line(p), process.read_stdout_line(p), process.read_stdout_line(p), process.read_stderr_line(p), process.wait(p)`),
		`{Some[[{Some["in"]},{Some["f"]},{None[]},{Some["w"]},{"code":0,"signaled":false}]]}`)
	if len(s.asked) != 1 {
		t.Errorf("one process asked %q", s.asked)
	}
	s.gives(using(`exec sleep 600`, noOptions, `process.kill(p, "TERM"), process.wait(p)`), `{Some[[{Ok[null]},{"code":-1,"signaled":true}]]}`)
	s.gives(using(`head -c 1000000 /dev/zero`, noOptions, `process.wait(p)`), `{Some[{"code":0,"signaled":false}]}`)
	s.gives(using(`true`, noOptions, `process.wait(p), process.read_stdout_line(p)`), "fails: is closed")
}
