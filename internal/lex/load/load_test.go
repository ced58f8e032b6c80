package load_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

type files = map[string]string

func imports(paths ...string) (text string) {
	for i, path := range paths {
		text += fmt.Sprintf("import %q as m%d\n", path, i)
	}
	return text
}

// outcome is the files in their order, or else the errors.
func outcome(b lexicon.Bundle) string {
	loaded, errs := load.Files(b)
	var said []string
	for _, file := range loaded {
		said = append(said, file.Source.Name)
	}
	for _, err := range errs {
		said = append(said, fmt.Sprintf("%v (%s)", err, err.Hint))
	}
	return strings.Join(said, " ")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onDisk writes files below a new working directory. A text that begins with "-> " makes a link.
func onDisk(t *testing.T, all files) (root string) {
	t.Helper()
	root = t.TempDir()
	t.Chdir(root)
	for name, text := range all {
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		text = strings.ReplaceAll(text, "$ROOT", root)
		if target, link := strings.CutPrefix(text, "-> "); link {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(text), 0o644))
		}
	}
	return root
}

// fromDisk is the outcome for a bundle that has crossed the bus.
func fromDisk(t *testing.T, main string) string {
	t.Helper()
	b, err := load.FromDisk(main)
	if found, ok := errors.AsType[*lexicon.Error](err); ok {
		return lexicon.Text(found.Findings)
	}
	must(t, err)
	b, err = lexicon.Unpack(b.Pack())
	must(t, err)
	return outcome(b)
}

func TestImportsMeanTheSameOnDiskAndInABundle(t *testing.T) {
	project := func(toml string) files { return files{"main.lex": imports("p/a"), "lex.toml": toml, "p/a.lex": ""} }
	const dependencies = "[dependencies]\n"
	chain := files{"main.lex": imports("./0")}
	for i := range load.MaxDepth + 1 {
		chain[fmt.Sprint(i, ".lex")] = imports(fmt.Sprint("./", i+1))
	}
	chain[fmt.Sprint(load.MaxDepth+1, ".lex")] = ""
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"diamond": {
			files{"main.lex": imports("std.io", "./a", "./d/b.lex"), "a.lex": imports("./c"), "d/b.lex": imports("../d/../c"), "c.lex": "", "unused.lex": "("},
			"c.lex a.lex d/b.lex main.lex",
		},
		"src first": {
			files{"main.lex": imports("p/a", "p/d/b"), "lex.toml": dependencies + `p = { path = "v/p" }`, "v/p/src/a.lex": "", "v/p/a.lex": "(", "v/p/d/b.lex": ""},
			"v/p/src/a.lex v/p/d/b.lex main.lex",
		},
		"nearest lex.toml": {
			files{
				"main.lex": imports("./d/e/a"), "d/e/a.lex": imports("p/b"), "d/q/b.lex": "",
				"lex.toml": dependencies + `p = { path = "x" }`, "d/lex.toml": "\ufeff[dependencies.p]\r\npath = 'q/'\r\n",
			},
			"d/q/b.lex d/e/a.lex main.lex",
		},
		"cycle":           {files{"main.lex": imports("./a"), "a.lex": imports("./b"), "b.lex": imports("./a")}, "b.lex:1:8: the imports form a cycle: a.lex -> b.lex -> a.lex"},
		"itself":          {files{"main.lex": imports("./main")}, "cycle: main.lex -> main.lex"},
		"missing":         {files{"main.lex": imports("./a", "./b")}, "main.lex:2:8: cannot import `./b`: there is no file ./b.lex"},
		"does not parse":  {files{"main.lex": imports("./a", "./b"), "a.lex": "(", "b.lex": "\xff"}, "b.lex:1:1: the file is not text in UTF-8"},
		"not Lex":         {files{"main.lex": imports("./keys.json"), "keys.json": "{}"}, "does not end in .lex"},
		"git":             {project(dependencies + `p = { git = "https://git.test/p", tag = "v1" }`), `write p = { path = "DIR" }`},
		"registry":        {project(dependencies + `p = { registry = "https://r.test", version = "1" }`), "downloads none"},
		"unlisted":        {project(dependencies + `q = { path = "p" }`), "it has q"},
		"bad TOML":        {project(dependencies + "p = {"), "lex.toml: line 2"},
		"bare version":    {project(dependencies + `p = "1.0"`), "line 2, column 5: the value is of the wrong kind"},
		"huge lex.toml":   {project(strings.Repeat("#", 64<<10+1)), "64 KiB"},
		"nested lex.toml": {project("a = " + strings.Repeat("[", 60<<10)), "lex.toml: "},
		"too deep":        {chain, "more than 100 deep"},
		"too many":        {files{"main.lex": strings.Repeat(imports("./a"), lexicon.MaxImports+1), "a.lex": ""}, "more than 10000 times"},
	} {
		t.Run(name, func(t *testing.T) {
			onDisk(t, c.files)
			for _, got := range []string{outcome(lexicon.Bundle{Main: "main.lex", Files: c.files}), fromDisk(t, "main.lex")} {
				if !strings.Contains(got, c.want) {
					t.Errorf("got %s\nwant %s", got, c.want)
				}
			}
		})
	}
}

func TestABundleCannotReachTheDisk(t *testing.T) {
	root := onDisk(t, files{"a.lex": "", "lex.toml": "[dependencies]\np = { path = '.' }"})
	for _, path := range []string{"./a", root + "/a", "../" + filepath.Base(root) + "/a", "p/a"} {
		if got := outcome(lexicon.Bundle{Main: "main.lex", Files: files{"main.lex": imports(path)}}); !strings.Contains(got, "there is no ") {
			t.Errorf("%s: %s", path, got)
		}
	}
	if got := outcome(lexicon.Bundle{Main: "a.lex"}); !strings.Contains(got, "not among its files") {
		t.Error(got)
	}
}

func TestLinksAndPackagesOutsideTheDirectory(t *testing.T) {
	root := onDisk(t, files{
		"private/app/main.lex": imports("./linked/a", "./again", "p/b", "$ROOT/far/c"),
		"private/lex.toml":     "[dependencies]\np = { path = '$ROOT/private/p' }\nq = { git = 'https://user:token@git.test/q' }",
		"private/app/linked":   "-> ../../store/v1", "private/app/again.lex": "-> linked/a.lex",
		"store/v1/a.lex": imports("../beside"), "store/beside.lex": "", "private/app/beside.lex": "(",
		"private/p/src/b.lex": "", "far/c.lex": "", "entry.lex": "-> private/app/main.lex",
	})
	want := "../../store/beside.lex linked/a.lex ../p/src/b.lex " + root + "/far/c.lex main.lex"
	for _, main := range []string{"private/app/main.lex", root + "/private/app/main.lex"} {
		if got := fromDisk(t, main); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		b, err := load.FromDisk(main)
		if all := fmt.Sprint(b); err != nil || strings.Contains(all, "private") || strings.Contains(all, "token") {
			t.Errorf("the bundle holds %s, %v", all, err)
		}
	}
	b, err := load.FromDisk("entry.lex")
	must(t, err)
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		if text, err := os.ReadFile(name); err != nil || string(text) != b.Files[name] {
			t.Errorf("%s is not what its user would open: %v", name, err)
		}
	}
	if got := outcome(b); !strings.HasSuffix(got, " entry.lex") {
		t.Error(got)
	}
}

func TestOnlyRegularFilesAreRead(t *testing.T) {
	onDisk(t, files{
		"d/main.lex": imports("./pipe", "./dir", "./loop", "./key", "p/a"), "d/dir.lex/x": "", "d/loop.lex": "-> loop.lex",
		"d/key.lex": "-> ../id_key", "id_key": "the key itself", "big.lex": "", "d/sum.lex": imports("./half1", "./half2"),
		"d/half1.lex": "", "d/half2.lex": "",
	})
	must(t, errors.Join(syscall.Mkfifo("d/pipe.lex", 0o644), syscall.Mkfifo("d/lex.toml", 0o644), os.Truncate("big.lex", lexicon.MaxBytes+1),
		os.Truncate("d/half1.lex", lexicon.MaxBytes/2), os.Truncate("d/half2.lex", lexicon.MaxBytes/2)))
	got := fromDisk(t, "d/main.lex") + fromDisk(t, "d/sum.lex")
	for _, want := range []string{
		"d/main.lex:1:8: cannot import `./pipe`: it is not a regular file", "`./dir`: it is a directory", "`./loop`: too many levels",
		"`./key`: it leads to a file whose name", "lex.toml: it is not a regular file", "d/sum.lex:2:8: with this file the program is over the limit",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
	for main, want := range map[string]problem.Reason{
		"none.lex": load.ReasonMissing, "no/dir.lex": load.ReasonMissing,
		"d/pipe.lex": load.ReasonUnreadable, "d": load.ReasonUnreadable, "d/": load.ReasonUnreadable, "big.lex": load.ReasonUnreadable,
	} {
		if _, err := load.FromDisk(main); !problem.Is(err, want) || !strings.Contains(err.Error(), main) {
			t.Errorf("%s: got %v, want %s", main, err, want)
		}
	}
}
