package e2e

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/nats-io/nats.go"
)

// imageRungs are the rungs on which an image must behave alike.
var imageRungs = []string{"namespace", "gvisor", "qemu-emulated"}

const pythonProgram = `import hashlib, os, sys
print(sys.version_info[:2], os.environ["GREETING"], os.getcwd(), os.getuid())
print("Debian", open("/etc/debian_version").read().strip())
text = open("notes.txt").read()
print(hashlib.sha256(text.encode()).hexdigest())
open("notes.txt", "w").write(text.upper())
os.makedirs("out/deep")
open("out/deep/result.txt", "w").write("42\n")
os.remove("old.txt")
os.system("ls out | tr a-z A-Z > listing.txt")
`

func TestAPythonImageOnEveryRung(t *testing.T) {
	t.Parallel()
	needProgram(t, "runsc")
	w := newWorld(t).withMachines()
	ref, _ := startRegistry(t, "").push("debian/python:3", pythonImage(t))
	w.write("main.py", pythonProgram)
	w.write("notes.txt", "some notes\n")
	w.write("old.txt", "old\n")
	var output, diff string
	for i, rung := range imageRungs {
		ran := w.bailey("run", "--rung", rung, "--image", ref, "--workspace", ".", "--", "python3", "main.py").
			exits(0).says(" on "+rung+":", "hello /workspace 1000\nDebian ")
		changed := w.bailey("diff", "last").exits(0).says("+SOME NOTES\n", "+42\n", "-old\n", "+DEEP\n")
		if i == 0 {
			output, diff = ran.stdout, changed.stdout
		}
		ran.prints(output)
		changed.prints(diff)
	}
}

func TestAnImageIsTheRootAtEveryLevel(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		ref, _ := startRegistry(t, "").push("app:1", shellImage(t, v1.Config{}, "etc/motd=image\n", "etc/passwd=app:x:7:7::/:/bin/sh\n", "var/lib/app/data=1\n"))
		for _, level := range []string{"none", "read-only", "read-write"} {
			w.box(`cat /etc/motd; id -un; grep -c ^app: /etc/passwd; touch /tmp/x ~/x; bailey-guest checkpoint
				for f in /new /etc/motd /etc/passwd /var/lib/app/new; do touch $f 2>/dev/null && echo wrote $f; done; ! ls /usr/lib 2>/dev/null`,
				"--image", ref, "--fs", level).exits(0).prints("image\nbailey\n1\n")
		}
		w.box("echo 2 >> /var/lib/app/data && rm /etc/motd && mkdir /new && cat /var/lib/app/data", "--image", ref, "--fs", "full", "--disk", "32M").exits(0).prints("1\n2\n")
		w.box("id -u; cat /var/lib/app/data /etc/motd; ! ls /new", "--image", ref, "--fs", "full", "--exec", "full", "--floor", "namespace").exits(0).prints("0\n1\nimage\n")
		w.bailey("run", "--image", ref, "--exec", "none", "--", "cat", "/etc/motd").exits(0).prints("image\n")

		w.write("data/f", "mounted\n")
		w.box("cat "+w.work+"/data/f /etc/debian_version >/dev/null", "--image", ref, "--mount-ro", "data", "--mount-ro", "/etc/debian_version").exits(0)
		w.box("ls -A "+w.dir+"/.cache; ls "+w.work, "--image", ref, "--mount-ro", w.dir).exits(0).prints("data\n")
		w.bailey("run", "--image", ref, "--", "bailey").exits(127).omits("is on this machine")
		w.bailey(asJSON, "run", "--image", ref, "--simulated", "--", "true").exits(8).fails(refused, "image_unsupported")
	})
}

func TestAnImagesLinksStayInsideIt(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		w.write("host/kept", "host\n")
		host, r := w.work+"/host", startRegistry(t, "")
		for i, links := range [][]string{
			{"etc>" + host, "tmp>" + host, "dev>" + host, "proc>/", "bailey>" + host, "workspace>" + host, "sys>../../../.." + host},
			{"etc>/proc/self/root" + host},
			{"etc>etc"},
			{"etc>/"},
			{"etc>/config", "config/passwd>" + host + "/kept", "config/hosts>/bin/sh", "config/group/x=1"},
		} {
			ref, _ := r.push(fmt.Sprint("links:", i), shellImage(t, v1.Config{}, links...))
			for _, level := range []string{"read-write", "full"} {
				w.box("id -un; touch /tmp/x /workspace/x ~/x; touch /etc/x 2>/dev/null; grep -l host /etc/kept /tmp/kept /etc/passwd 2>/dev/null; true",
					"--image", ref, "--fs", level).exits(0).prints("bailey\n")
			}
		}
		w.sh("ls host; cat host/kept").prints("kept\nhost\n")
		ref, _ := r.push("links:mount", shellImage(t, v1.Config{}, "etc/debian_version>/bailey/bin/bailey-guest"))
		if run := w.box("echo ran", "--image", ref, "--mount-ro", "/etc/debian_version").prints("").says("a link in the image"); run.state.Success() {
			t.Fatal(run)
		}
	})
}

func TestARunKeepsItsPinnedImage(t *testing.T) {
	t.Parallel()
	w, r := newWorld(t), startRegistry(t, "")
	config := v1.Config{Entrypoint: []string{"sh", "-c"}, Cmd: []string{"echo $A $B $HOME $(cat /version)"}, Env: []string{"A=a", "B=b", "HOME=/root", "PATH=/bin"}}
	ref, pin := r.push("app:1", shellImage(t, config, "version=one"))
	w.bailey("run", "--image", ref, "--env", "B=mine").exits(0).prints("a mine /bailey/home one\n").says("image=" + ref + "@sha256:" + pin)
	first := w.show("last").RunID
	w.bailey("show", first).says(pin)
	w.bailey(asJSON, "show", first).says(`"image_digest"`, pin)
	for _, e := range entries(t, w.bailey("audit", "export", first).exits(0).stdout) {
		if (e.Event.Type == "bailey.run.requested.v1" || e.Event.Type == "bailey.box.starting.v1") && !bytes.Contains(e.Event.Data, []byte(pin)) {
			t.Errorf("%s lacks the digest: %s", e.Event.Type, e.Event.Data)
		}
	}

	r.push("app:1", shellImage(t, config, "version=two"))
	w.bailey("run", "--image", ref, "--", "cat /version; bailey-guest checkpoint").exits(0).prints("two")
	w.bailey("run", "--from", first).exits(0).prints("a mine /bailey/home one\n")
	w.bailey("run", "--from", first, "--", "cat /version").exits(0).prints("one")

	w.write("m.yaml", fmt.Sprintf("grant: {exec: Sandboxed}\nimage: %s@sha256:%s\n", ref, pin))
	w.bailey("run", "--manifest", "m.yaml").exits(0).prints("a b /bailey/home one\n")
	w.bailey("run", "--manifest", "m.yaml", "--image", ref).exits(8).says("may only narrow")
	w.write(w.home+"/ceilings/local.yaml", "grant: {filesystem: Full, exec: Sandboxed}\nimage: '*'\n")
	w.bailey(asJSON, "run", "--", "true").exits(8).fails(refused, "over_ceiling")

	r.Close()
	w.bailey("run", "--image", ref).exits(0).prints("a b /bailey/home two\n").says("cannot be reached")
	live, release := w.held("run", "--image", ref, "--", "echo up; read x; cat /version")
	live.printed("up\n")
	w.bailey("gc", "--older-than", "0").exits(0).says("in 1 image")
	release()
	live.wait().exits(0).prints("up\ntwo")
	w.bailey(asJSON, "run", "--manifest", "m.yaml").exits(8).fails(refused, "image_unreachable")
}

func TestARegistryWithAPassword(t *testing.T) {
	t.Parallel()
	w, r := newWorld(t), startRegistry(t, "sesame")
	ref, _ := r.push("private:1", shellImage(t, v1.Config{}))
	w.box("true", "--image", ref).exits(8).says("docker login")
	auth := base64.StdEncoding.EncodeToString([]byte("user:sesame"))
	w.write(w.dir+"/.docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Listener.Addr(), auth))
	w.box("echo in", "--image", ref).exits(0).prints("in\n")
	w.bailey("audit", "export", "last").exits(0).omits("sesame", auth)
}

func TestADirectoryAsAnImage(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		needProgram(t, "busybox")
		w.sh(`mkdir -p root/bin && cp "$(command -v busybox)" root/bin/sh`)
		w.box("echo in", "--image", "./root").exits(0).prints("in\n")
		w.bailey("run", "--image", "./root").exits(2).says("no command")
		w.box("true", "--image", "./absent").exits(3)
		w.box("true", "--image", w.dir).exits(8).says("no box may see")
	})
}

func TestThePerimeterPullsForAStockClient(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ref, pin := startRegistry(t, "").push("app:1", shellImage(t, v1.Config{}, "version=one"))
	daemon := w.start(nil, "serve", "all", "--listen", "127.0.0.1:0")
	daemon.printed(`"ready"`)
	key, err := nats.NkeyOptionFromSeed(w.home + "/client.nk")
	must(t, err)
	p := connect(t, regexp.MustCompile(`nats://[0-9.:]+`).FindString(daemon.stderr.String()), key)
	submit := func(id, image, more string) {
		body := strings.Replace(request(id, "cat /version", more), `"manifest": {`, fmt.Sprintf(`"manifest": {"image": %q, `, image), 1)
		p.publish("bailey.request.local."+id, body, nil)
	}
	for id, c := range map[string]struct{ image, more, reason string }{
		"pinned":   {image: ref + "@sha256:" + pin},
		"unpinned": {image: ref, reason: "bad_request"},
		"swapped":  {image: ref + "@sha256:" + strings.Repeat("1", 64), more: `, "image_digest": "` + pin + `"`, reason: "bad_request"},
		"path":     {image: w.work + "@sha256:" + pin, reason: "image_missing"},
	} {
		submit(id, c.image, c.more)
		p.chain(id)
		if got := w.show(id).Problem; got.Reason != c.reason {
			t.Errorf("%s: got %+v", id, got)
		}
	}
	if got := p.output("pinned"); got != "one" {
		t.Fatalf("printed %q", got)
	}
	w.bailey("audit", "export", "pinned").says(`"effect":{"kind":"pull","target":"` + ref)

	var asked atomic.Bool
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		<-r.Context().Done()
	}))
	defer silent.Close()
	submit("slow", silent.Listener.Addr().String()+"/app@sha256:"+pin, "")
	eventually(t, "the perimeter pulls", asked.Load)
	w.bailey("stop", "slow").exits(0)
	p.chain("slow")
	if run := w.show("slow"); run.Outcome != "Stopped" {
		t.Fatalf("got %+v", run)
	}
}

// imageRegistry is a registry on loopback.
type imageRegistry struct {
	*httptest.Server
	t        testing.TB
	password string
}

func startRegistry(t testing.TB, password string) imageRegistry {
	open := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return imageRegistry{server, t, password}
}

// push returns the image's reference, and its digest in hex.
func (r imageRegistry) push(tag string, image v1.Image) (ref, pin string) {
	r.t.Helper()
	parsed, err := name.ParseReference(r.Listener.Addr().String() + "/" + tag)
	must(r.t, err)
	must(r.t, remote.Write(parsed, image, remote.WithAuth(&authn.Basic{Username: "user", Password: r.password})))
	id, err := image.Digest()
	must(r.t, err)
	return parsed.String(), id.Hex
}

// layerWriter makes an image of one layer.
type layerWriter struct {
	t   testing.TB
	out *tar.Writer
}

func imageOf(t testing.TB, config v1.Config, fill func(layerWriter)) v1.Image {
	t.Helper()
	var data bytes.Buffer
	out := tar.NewWriter(&data)
	fill(layerWriter{t, out})
	must(t, out.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data.Bytes())), nil })
	must(t, err)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config})
	must(t, err)
	image, err = mutate.AppendLayers(image, layer)
	must(t, err)
	return image
}

func (l layerWriter) file(name string, mode int64, content []byte) {
	must(l.t, l.out.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}))
	_, err := l.out.Write(content)
	must(l.t, err)
}

func (l layerWriter) link(name, target string) {
	must(l.t, l.out.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}))
}

// fromHost copies a link or a file that anyone may read, and passes over all else.
func (l layerWriter) fromHost(path, name string) {
	if target, err := os.Readlink(path); err == nil {
		l.link(name, target)
	} else if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o004 != 0 {
		content, err := os.ReadFile(path)
		must(l.t, err)
		l.file(name, int64(info.Mode().Perm()), content)
	}
}

// shellImage holds the host's static busybox, and files written as NAME=TEXT or NAME>TARGET.
func shellImage(t testing.TB, config v1.Config, files ...string) v1.Image {
	t.Helper()
	needProgram(t, "busybox")
	busybox, err := exec.LookPath("busybox")
	must(t, err)
	return imageOf(t, config, func(l layerWriter) {
		l.fromHost(busybox, "bin/busybox")
		for _, applet := range strings.Fields("sh cat id grep ls touch rm mkdir true") {
			l.link("bin/"+applet, "busybox")
		}
		for _, file := range files {
			if name, text, ok := strings.Cut(file, "="); ok {
				l.file(name, 0o644, []byte(text))
			} else {
				name, target, _ := strings.Cut(file, ">")
				l.link(name, target)
			}
		}
	})
}

// pythonImage is Debian with Python, made of the packages that are installed on this host.
func pythonImage(t testing.TB) v1.Image {
	t.Helper()
	needProgram(t, "dpkg-query")
	packages := withDependencies(t, "base-files", "dash", "coreutils", "python3-minimal")
	listed, err := exec.Command("dpkg-query", append([]string{"--listfiles"}, packages...)...).Output()
	must(t, err)
	unneeded := regexp.MustCompile(`^[^/]|^/usr/share/(doc|info|locale|man)/|/gconv/`)
	config := v1.Config{Env: []string{"PATH=/usr/bin:/bin", "GREETING=hello"}, Cmd: []string{"python3"}}
	return imageOf(t, config, func(l layerWriter) {
		seen := map[string]bool{}
		for _, path := range append(strings.Split(strings.TrimSpace(string(listed)), "\n"), "/bin/sh") {
			// Packages list /bin and /lib, which are links into /usr.
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if path = filepath.Join(dir, filepath.Base(path)); err == nil && !seen[path] && !unneeded.MatchString(path) {
				seen[path] = true
				l.fromHost(path, path[1:])
			}
		}
	})
}

// withDependencies adds all installed packages that these depend on.
func withDependencies(t testing.TB, packages ...string) []string {
	t.Helper()
	table, err := exec.Command("dpkg-query", "--show", "--showformat", "${db:Status-Status}\t${Package}\t${Pre-Depends},${Depends}\n").Output()
	must(t, err)
	needs := map[string]string{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, "\t"); fields[0] == "installed" {
			needs[fields[1]] = fields[2]
		}
	}
	first := regexp.MustCompile(`(?:^|[,|])\s*([a-z0-9][a-z0-9+.-]*)`)
	for i := 0; i < len(packages); i++ {
		if needs[packages[i]] == "" {
			missing(t, "this test needs the Debian package "+packages[i])
		}
		for _, match := range first.FindAllStringSubmatch(needs[packages[i]], -1) {
			if needs[match[1]] != "" && !slices.Contains(packages, match[1]) {
				packages = append(packages, match[1])
			}
		}
	}
	return packages
}
