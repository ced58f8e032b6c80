package image_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestLayersApplyInOrder(t *testing.T) {
	for title, c := range map[string]struct {
		lower, upper []entry
		want         string
	}{
		"a whiteout":                     {[]entry{file("a/b", "1"), file("c", "1")}, []entry{file(".wh.a", ""), file("x/.wh.y", "")}, "c=1"},
		"a whiteout spares its layer":    {[]entry{file("a/old", "1")}, []entry{file("a/new", "2"), file(".wh.a", "")}, "a/ a/new=2"},
		"an opaque directory":            {[]entry{file("a/b/old", "1"), file("a/c", "1")}, []entry{file("a/b/new", "2"), file("a/.wh..wh..opq", "")}, "a/ a/b/ a/b/new=2"},
		"directories merge":              {[]entry{file("a/b", "1")}, []entry{dir("./a/"), file("/a/c", "2")}, "a/ a/b=1 a/c=2"},
		"a file replaces a directory":    {[]entry{file("a/b", "1")}, []entry{file("a", "2")}, "a=2"},
		"a file replaces a link":         {[]entry{file("a", "1"), symlink("b", "a")}, []entry{file("b", "2")}, "a=1 b=2"},
		"links lead inside":              {[]entry{symlink("lib", "/usr/lib")}, []entry{file("lib/x", "2")}, "lib>/usr/lib usr/ usr/lib/ usr/lib/x=2"},
		"a hard link keeps its old file": {[]entry{file("a", "1"), hardlink("b", "a")}, []entry{file("a", "2"), hardlink("c", "/b")}, "a=2 b=1 c=1"},
		"devices are dropped":            {[]entry{file("a", "1")}, []entry{special(tar.TypeChar, "a", ""), special(tar.TypeBlock, "b", ""), special(tar.TypeFifo, "c", ""), hardlink("d", "c")}, ""},
	} {
		t.Run(title, func(t *testing.T) {
			upper := layerOf(t, archive(t, c.upper...), tarball.WithCompression(compression.ZStd))
			holds(t, newCache(t).get(inLayout(t, build(t, layer(t, c.lower...), upper))), c.want)
		})
	}
}

func TestALinkNeverLeadsToTheHost(t *testing.T) {
	outside := t.TempDir()
	must(t, os.WriteFile(outside+"/kept", []byte("host"), 0o600))
	img := newCache(t).get(inLayout(t, build(t, layer(t, symlink("out", outside), file("out/new", "x"), file("out/.wh.kept", ""), file("out/.wh..wh..opq", "")))))
	if host, inside := listing(t, outside), listing(t, img.Dir()+outside); host != "kept=host" || inside != "new=x" {
		t.Fatalf("the host has %q, and the image %q", host, inside)
	}
	newCache(t).refuses(inLayout(t, build(t, layer(t, symlink("out", outside), hardlink("copy", "out/kept")))), image.ReasonEscapes)
}

func TestBadImagesAreNamedAndLeaveNothing(t *testing.T) {
	one := func(entries ...entry) v1.Image {
		return build(t, layer(t, append([]entry{file("first", "x")}, entries...)...))
	}
	many := func(n int, each func(name string) entry) (entries []entry) {
		for i := range n {
			entries = append(entries, each(fmt.Sprint(i)))
		}
		return entries
	}
	for title, c := range map[string]struct {
		image  v1.Image
		reason problem.Reason
	}{
		"a name above the root":      {one(file("a/../../x", "x")), image.ReasonEscapes},
		"a write through a link":     {one(symlink("up", "../.."), file("up/x", "x")), image.ReasonEscapes},
		"a hard link above the root": {one(hardlink("x", "../x")), image.ReasonEscapes},
		"a hard link to a directory": {one(dir("d"), hardlink("d/x", "d")), image.ReasonEscapes},
		"a whiteout of the parent":   {one(file(".wh...", "")), image.ReasonEscapes},
		"a root that is a link":      {one(symlink(".", "/")), image.ReasonEscapes},
		"a loop of links":            {one(symlink("a", "a"), file("a/x", "x")), image.ReasonCorrupt},
		"a file as a directory":      {one(file("first/x", "x")), image.ReasonCorrupt},
		"an owner that is none":      {one(file("x", "x").as(0o644, 1<<32)), image.ReasonCorrupt},
		"no archive":                 {build(t, layerOf(t, bytes.Repeat([]byte("junk"), 999))), image.ReasonCorrupt},
		"half an archive":            {build(t, layerOf(t, archive(t, file("a", strings.Repeat("x", 9999)))[:5000])), image.ReasonCorrupt},
		"no layers":                  {build(t), image.ReasonCorrupt},
		"another architecture":       {buildFor(t, "s390x", layer(t, file("a", "x"))), image.ReasonPlatform},
		"too many layers":            {build(t, slices.Repeat([]v1.Layer{layer(t, dir("a"))}, 4)...), image.ReasonTooLarge},
		"too many files":             {one(many(300, dir)...), image.ReasonTooLarge},
		"too much expansion":         {one(file("a", strings.Repeat("x", 2<<20))), image.ReasonTooLarge},
		"too long a name":            {one(file(strings.Repeat("x", 256), "x")), image.ReasonTooLarge},
		"too deep":                   {one(file(strings.Repeat("a/", 200)+"x", "x")), image.ReasonTooLarge},
	} {
		t.Run(title, func(t *testing.T) {
			cache := newCache(t)
			cache.Limits = image.Limits{Bytes: 1 << 30, Entries: 256, Layers: 3, Expansion: 10, FreeBytes: 1 << 20}
			cache.refuses(inLayout(t, c.image), c.reason)
		})
	}
	for _, limit := range []int64{10, 5000} {
		cache := newCache(t)
		cache.Limits.Bytes = limit
		cache.refuses(inLayout(t, one(file("a", strings.Repeat("x", 9999)))), image.ReasonTooLarge)
	}
}

func TestEveryBlobOfALayoutIsVerified(t *testing.T) {
	ref := inLayout(t, build(t, layer(t, file("a", "x"))))
	_, path := ref.Source()
	blobs, _ := filepath.Glob(path + "/blobs/sha256/*")
	if len(blobs) != 3 {
		t.Fatalf("the layout has %v", blobs)
	}
	for _, blob := range blobs {
		good, err := os.ReadFile(blob)
		must(t, err)
		changed := bytes.Clone(good)
		changed[4]++ // In gzip this is the time, which only the digest covers.
		for _, bad := range [][]byte{changed, good[:len(good)-1], append(bytes.Clone(good), ' '), nil} {
			must(t, os.WriteFile(blob, bad, 0o600))
			newCache(t).refuses(ref, image.ReasonCorrupt)
		}
		must(t, os.WriteFile(blob, good, 0o600))
	}
	holds(t, newCache(t).get(ref), "a=x")
}

func TestALayoutOfSeveralImagesNeedsADigest(t *testing.T) {
	second := build(t, layer(t, file("b", "2")))
	ref := inLayout(t, build(t, layer(t, file("a", "1"))), second)
	newCache(t).refuses(ref, image.ReasonBadReference)
	id, err := second.Digest()
	must(t, err)
	holds(t, newCache(t).get(ref+"@"+manifest.Image(id.String())), "b=2")
}

func TestADockerArchive(t *testing.T) {
	path, img := t.TempDir()+"/image.tar", build(t, layer(t, file("a", "1")), layer(t, file("b", "2")))
	must(t, tarball.WriteToFile(path, name.MustParseReference("app:1"), img))
	ref := manifest.Image("docker-archive:" + path)
	got := newCache(t).get(ref)
	holds(t, got, "a=1 b=2")
	if id, _ := img.ConfigName(); id.Hex != got.Digest.String() {
		t.Fatalf("its digest is %s, and Docker's id %s", got.Digest, id)
	}

	config, err := img.RawConfigFile()
	must(t, err)
	saved := func(list string, second entry) []byte {
		return archive(t, file("manifest.json", list), file("c", string(config)), file("1/l", string(archive(t, file("a", "1")))),
			file("real", string(archive(t, file("b", "2")))), second)
	}
	const list = `[{"Config":"c","Layers":["1/l","2/l"]}]`
	good := saved(list, symlink("2/l", "../real"))
	must(t, os.WriteFile(path, good, 0o600))
	holds(t, newCache(t).get(ref), "a=1 b=2")
	for _, bad := range [][]byte{saved(list, symlink("2/l", "../1/l")), saved(list, symlink("2/l", "l")), saved("[", dir("x")), good[:3000], []byte("junk"), nil} {
		must(t, os.WriteFile(path, bad, 0o600))
		newCache(t).refuses(ref, image.ReasonCorrupt)
	}
	newCache(t).refuses(ref+".absent", image.ReasonMissing)
}

func TestTheDiskHasTrueOwnersAndTheHostNoSetuid(t *testing.T) {
	entries := []entry{
		dir("./"), dir("lost+found"), dir("closed").as(0, 70000), file("closed/shadow", "secret").as(0, 42),
		file("su", "program").as(0o6755, 0), hardlink("closed/su", "su"), file("empty", ""), file(`odd\ é`+"\xff", "x"),
		file("large", strings.Repeat("0123456789", 1<<20)), dir("tmp").as(0o1777, 0),
	}
	for _, n := range []int{1, 59, 60, 61, 200, 4095} {
		entries = append(entries, symlink(fmt.Sprint("link", n), strings.Repeat("x", n)))
	}
	for i := range 1000 {
		entries = append(entries, file(fmt.Sprintf("many/%0*d", i%250, i), ""))
	}
	img := newCache(t).get(inLayout(t, build(t, layer(t, entries...))))
	su, err := os.Stat(img.Dir() + "/su")
	must(t, err)
	shadow, err := os.Stat(img.Dir() + "/closed/shadow")
	must(t, err)
	if owner := shadow.Sys().(*syscall.Stat_t).Uid; su.Mode() != 0o755 || os.Geteuid() == 0 && owner != 42 {
		t.Errorf("on the host su is %v, and shadow belongs to %d", su.Mode(), owner)
	}

	disk, err := img.Disk(t.Context())
	must(t, err)
	for path, want := range map[string]fs.FileMode{disk: 0o444, filepath.Dir(disk): 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s is not %v: %v", path, want, err)
		}
	}
	// The writer leaves the inode bitmap unpadded, which matters only to one who allocates inodes.
	out, err := exec.Command(testneed.Program(t, "e2fsck"), "-fn", disk).CombinedOutput()
	rest := strings.ReplaceAll(string(out), "Padding at end of inode bitmap is not set. Fix? no", "")
	if strings.Contains(rest, "? no") || !strings.Contains(rest, "Pass 5") {
		t.Fatalf("e2fsck: %v\n%s", err, out)
	}
	for request, want := range map[string]string{
		"stat /su":           `Mode: +06755.*User: +0 +Group: +1 .*Links: 2`,
		"stat /closed":       `Mode: +0000.*User: +70000 +Group: +70001 `,
		"stat /tmp":          `Mode: +01777`,
		"stat /":             `Mode: +0755`,
		"cat /closed/shadow": `^secret$`,
		"cat /large":         `^(0123456789)+$`,
		"ls /":               `odd\\`,
	} {
		out, err := exec.Command(testneed.Program(t, "debugfs"), "-R", request, disk).Output()
		if err != nil || !regexp.MustCompile("(?s)"+want).Match(out) {
			t.Errorf("%s: %v\n%.500s", request, err, out)
		}
	}
}

func TestAnImageStartsItsProgramAsDockerWould(t *testing.T) {
	config := image.Config{Entrypoint: []string{"env"}, Cmd: []string{"own"}, Env: []string{"A=1", "AB=1", "HOME=/root", "BAILEY_RUN=x", "bare"}}
	got := fmt.Sprint(config.Command(nil), config.Command([]string{"given"}), config.Environment([]string{"A=2"}))
	if want := "[env own] [env given] [AB=1 A=2]"; got != want {
		t.Fatalf("got %s", got)
	}
}
