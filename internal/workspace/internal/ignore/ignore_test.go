package ignore

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
)

func ignores(list List, file string) bool {
	for i := range len(file) + 1 {
		if i == len(file) || file[i] == '/' {
			if p, ok := list.Last(file[:i], i < len(file)); ok && !p.Negated {
				return true
			}
		}
	}
	return false
}

func TestAgreesWithGit(t *testing.T) {
	git := testneed.Program(t, "git")
	files := treetest.Files{}
	for _, name := range []string{"a", "b.o", "d/a", "d/b.o", "d/e/a", "d/e/f/b.o", "x/d/a", "x/e", "#c", "!n", "s ", "]", "-", "7", "{a,b}", "\xff.o"} {
		files[name] = ""
	}
	dir, repo := treetest.Dir(t, files), t.TempDir()
	if err := exec.Command(git, "init", "-q", "--bare", repo).Run(); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"a", "/a", "d/a", "d/", "e/", "*.o", "d/*.o", "d/**", "**/a", "d/**/b.o", "**/d/**/a", "**", "*/", "d/*", "d/**/", "/*\n!/d", "*\n!*/\n!*.o",
		"*.o\n!d/b.o", "d\n!d/a", "#c", `\#c`, `\!n`, "a  ", `s\ `, "s ", "?", "[a-c]", "[!a]", "[]]", "[a-]", "[[:digit:]]", "[[:punct:]]", "{a,b}", "b**o",
	} {
		list, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		patterns := treetest.Dir(t, treetest.Files{"p": text + "\n"}) + "/p"
		out, err := exec.Command(git, "-C", dir, "--git-dir", repo, "--work-tree", dir, "ls-files", "-oz", "-X", patterns).Output()
		if err != nil {
			t.Fatal(err)
		}
		for name := range files {
			if want := !slices.Contains(strings.Split(string(out), "\x00"), name); ignores(list, name) != want {
				t.Errorf("%q on %q: Git says %v", text, name, want)
			}
		}
	}
}

func TestEncodings(t *testing.T) {
	const text = "a\r\né\r\n"
	saved := []string{text, "\xef\xbb\xbf" + text, "a\ré"}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, bom := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
			saved = append(saved, encoded)
		}
	}
	for _, data := range saved {
		if list, err := Parse([]byte(data)); err != nil || !ignores(list, "a") || !ignores(list, "é") || ignores(list, "b") {
			t.Errorf("%q: got %+v, %v", data, list, err)
		}
	}
}

func TestMalformedPatternsNameTheirLine(t *testing.T) {
	for _, line := range []string{"[a", `a\`, "[[:nope:]]", "!", "/"} {
		if _, err := Parse([]byte("fine\n" + line)); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("%q: got %v", line, err)
		}
	}
}
