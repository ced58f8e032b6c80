package parcel

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// made is a new directory, filled by a script. Its parent holds nothing else.
func made(t *testing.T, script string) *os.Root {
	t.Helper()
	dir := t.TempDir() + "/top"
	if out, err := exec.Command("sh", "-ec", `umask 022; mkdir "$0"; cd "$0"; `+script, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	root, err := os.OpenRoot(dir)
	must(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

// picture describes all that is in a directory and beside it.
func picture(t *testing.T, root *os.Root) map[string]string {
	t.Helper()
	seen := map[string]string{}
	must(t, filepath.Walk(filepath.Dir(root.Name()), func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		name, _ := filepath.Rel(root.Name(), path)
		seen[name] = fmt.Sprintf("%s %s%s", info.Mode(), content, target)
		return err
	}))
	return seen
}

func same(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("got %q\nwant %q", got, want)
	}
}

func served(root *os.Root, order visit.File) (string, error) {
	var out strings.Builder
	err := Serve(Disk{root}, order, &out)
	return out.String(), err
}

func TestATreeArrivesAsItWasOrNotAtAll(t *testing.T) {
	from := made(t, `mkdir -p a/b empty; mkdir -m 700 own; echo 1 >a/b/c; : >a/nil; echo 2 >run; chmod 700 run; ln -s /etc/passwd out; ln -s a/b in
		for n in 'a b' -rf 'é' "$(printf 'x\377\n\033y')" "$(printf %0255d 0)" 'a\b' ..a; do echo 3 >"./$n"; done; mkfifo a/pipe`)
	archive, err := served(from, visit.File{Verb: visit.Read, Path: ".", Tree: true})
	must(t, err)
	to := made(t, "")
	before := picture(t, to)
	for cut := 0; cut < len(archive); cut += 256 {
		if _, err := ReceiveTree(to, "new/dir", Tree{}, strings.NewReader(archive[:cut])); !problem.Is(err, visit.Broken) {
			t.Fatalf("cut at %d: %v", cut, err)
		}
		same(t, picture(t, to), before)
	}
	for range 2 {
		got, err := ReceiveTree(to, ".", Tree{}, iotest.DataErrReader(strings.NewReader(archive)))
		if err != nil || got.Files != 12 || fmt.Sprint(got.Special) != "[a/pipe]" {
			t.Fatalf("%+v, %v", got, err)
		}
		want := picture(t, from)
		delete(want, "a/pipe")
		same(t, picture(t, to), want)
	}
}

func archiveOf(t *testing.T, headers ...tar.Header) io.Reader {
	t.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, header := range headers {
		must(t, archive.WriteHeader(&header))
	}
	_ = archive.Close() // It fails where a size is a lie.
	return &out
}

func TestAHostileArchiveChangesNothing(t *testing.T) {
	file := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeReg} }
	dir := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeDir} }
	link := func(name, to string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: to}
	}
	var deep []tar.Header
	for name := "d"; len(deep) < 200; name += "/d" {
		deep = append(deep, dir(name))
	}
	to := made(t, "mkdir dir; echo mine >file; ln -s dir link; mkfifo pipe")
	before := picture(t, to)
	for name, c := range map[string]struct {
		want    problem.Reason
		headers []tar.Header
	}{
		"up":               {visit.Broken, []tar.Header{file("../x")}},
		"down and up":      {visit.Broken, []tar.Header{dir("a"), file("a/../../x")}},
		"absolute":         {visit.Broken, []tar.Header{file(to.Name() + "/x")}},
		"through its link": {visit.Broken, []tar.Header{link("l", to.Name()), file("l/x")}},
		"over its link":    {visit.Broken, []tar.Header{link("l", to.Name()+"/file"), file("l")}},
		"hard link":        {visit.Broken, []tar.Header{{Name: "h", Typeflag: tar.TypeLink, Linkname: "file"}}},
		"device":           {visit.Broken, []tar.Header{{Name: "d", Typeflag: tar.TypeChar}}},
		"through our link": {visit.NotDirectory, []tar.Header{file("a"), dir("link"), file("link/x")}},
		"over a file":      {visit.NotDirectory, []tar.Header{file("a"), dir("file")}},
		"over a directory": {visit.IsDirectory, []tar.Header{file("a"), link("dir", "/")}},
		"over a FIFO":      {visit.NotRegular, []tar.Header{file("a"), file("pipe")}},
		"huge":             {visit.TooLarge, []tar.Header{{Name: "a", Size: visit.MaxTransfer + 1}}},
		"deep":             {visit.TooLarge, deep},
	} {
		if _, err := ReceiveTree(to, ".", Tree{}, archiveOf(t, c.headers...)); !problem.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
		same(t, picture(t, to), before)
	}
}

func TestATreeGainsNoRightsAndReplacesLinks(t *testing.T) {
	to := made(t, "echo mine >own; chmod 600 own; echo mine >target; ln -s target link")
	_, err := ReceiveTree(to, ".", Tree{Mask: 0o077}, archiveOf(t,
		tar.Header{Name: "new", Mode: 0o7777}, tar.Header{Name: "own", Mode: 0o777}, tar.Header{Name: "link"}))
	must(t, err)
	got := picture(t, to)
	for name, want := range map[string]string{"new": "-rwx------ ", "own": "-rw------- ", "link": "-r-------- ", "target": "-rw-r--r-- mine\n"} {
		if got[name] != want {
			t.Errorf("%s is %q", name, got[name])
		}
	}
}

func TestTotalsStopAtEachLimit(t *testing.T) {
	for want, e := range map[int]visit.Entry{
		visit.MaxEntries: {Name: "a"}, 4: {Size: visit.MaxTransfer / 4}, MaxNames / 4096: {Name: "a", Target: strings.Repeat("x", 4095)},
	} {
		var totals Totals
		n := 0
		for n <= want && totals.Add(e) == nil {
			n++
		}
		if n != want {
			t.Errorf("took %d, and not %d", n, want)
		}
	}
}

func TestAFileIsWholeOrUntouched(t *testing.T) {
	to := made(t, "echo mine >old; chmod 751 old; ln -s old link; mkfifo pipe; mkdir dir")
	before := picture(t, to)
	for _, c := range []struct {
		name string
		size int64
		want problem.Reason
	}{
		{"old", 4, visit.Broken}, {"old", 2, visit.Broken}, {"a/b/new", 4, visit.Broken}, {"old", 1 << 60, visit.DiskFull},
		{"link", 3, visit.NotRegular}, {"pipe", 3, visit.NotRegular}, {"dir", 3, visit.IsDirectory}, {"old/x", 3, visit.NotDirectory},
	} {
		if err := Explain(c.name, ReceiveFile(to, c.name, File{Size: c.size}, strings.NewReader("new"))); !problem.Is(err, c.want) {
			t.Errorf("%v: %v", c, err)
		}
		same(t, picture(t, to), before)
	}
	for _, c := range []struct {
		name, want string
		chmod      bool
	}{{"old", "-rwxr-x--x new", false}, {"old", "-rw------- new", true}, {"a/b/new", "-rw------- new", false}} {
		must(t, ReceiveFile(to, c.name, File{Size: 3, Mode: 0o600, Chmod: c.chmod}, strings.NewReader("new")))
		if got := picture(t, to)[c.name]; got != c.want {
			t.Errorf("%v: %q", c, got)
		}
	}
}

func TestReadingStaysInsideAndNeverWaits(t *testing.T) {
	root := made(t, `mkdir -p a/b; printf 0123456789 >a/f; echo secret >../secret; mkfifo pipe; truncate -s 5G huge
		ln -s a/b deep; ln -s ../f a/b/up; ln -s /workspace/a a/b/abs; ln -s deep/../f twisted; ln -s loop loop; ln -s nothing dangling
		ln -s ../secret out; ln -s / root; ln -s /workspace/../secret back; ln -s /workspace2/a near`)
	for _, name := range []string{"a/f", "deep/up", "deep/abs/f", "twisted"} {
		if got, err := served(root, visit.File{Verb: visit.Read, Path: name, Offset: 7, Size: 2}); got != "78" || err != nil {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	for name, want := range map[string]problem.Reason{
		"out": visit.Outside, "root/etc/passwd": visit.Outside, "back": visit.Outside, "near": visit.Outside, "loop": visit.BadOrder,
		"dangling": visit.NoSuchFile, "pipe": visit.NotRegular, "a": visit.IsDirectory, "a/f/x": visit.NotDirectory, "huge": visit.TooLarge,
	} {
		if got, err := served(root, visit.File{Verb: visit.Read, Path: name}); got != "" || !problem.Is(err, want) {
			t.Errorf("%s: %.40q, %v", name, got, err)
		}
	}
	for offset, want := range map[int64]int{5<<30 - 3: 3, 1 << 62: 0} {
		if got, err := served(root, visit.File{Verb: visit.Read, Path: "huge", Offset: offset}); len(got) != want || err != nil {
			t.Errorf("from %d: %q, %v", offset, got, err)
		}
	}
}

// replaced is a directory whose file has grown since it was looked at.
type replaced struct{ Disk }

func (r replaced) Entry(name string) (visit.Entry, error) {
	e, err := r.Disk.Entry(name)
	e.Size = 1
	return e, err
}

func TestAFileThatIsReplacedIsReadWhole(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	defer root.Close()
	must(t, root.WriteFile("f", []byte("whole"), 0o644))
	var got bytes.Buffer
	must(t, Serve(replaced{Disk{root}}, visit.File{Verb: visit.Read, Path: "f"}, &got))
	must(t, ReceiveFile(root, "g", File{Size: 1, Unsized: true, Mode: 0o644}, &got))
	if copied, err := root.ReadFile("g"); string(copied) != "whole" {
		t.Errorf("got %q, %v", copied, err)
	}
}
