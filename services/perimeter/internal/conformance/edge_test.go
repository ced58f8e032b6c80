package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/guestkernel"
)

// TestEdge is one test, since its isolated run must boot a machine for a probe again.
func TestEdge(t *testing.T) {
	if len(chosen(t)) == 0 || !isolated(t, "-test.v", "-test.run=^TestEdge$") {
		return
	}
	everyWalledRung(t, func(t *testing.T, r *rig) {
		for name, test := range map[string]func(*rig, *outside){
			"traffic": testTraffic, "clients": testClients, "images": testTrustInImages, "no image": testTrustWithNoImage,
		} {
			t.Run(name, func(t *testing.T) {
				own := *r
				own.TB = t
				test(&own, newOutside(&own))
			})
		}
	})
}

// testTraffic goes through a box's whole life in one boot. That a refusal is an
// error of its own shows that it was no time-out.
func testTraffic(r *rig, o *outside) {
	megabytes := by(r, map[kernel]string{hostKernel: "32", gvisorKernel: "4", machineKernel: "2"})
	glibc := `getent ahosts $1`
	if !r.showsHost {
		glibc = `! ping $1 2>&1 | grep 'bad address'` // Debian links Busybox with glibc.
	}
	spec := r.shell(can+`s=$subject; resolves() { `+glibc+`; }
		"$s" devices | sort; "$s" exchange $1 $4; "$s" fetch $2 /inspected
		echo $(for name in x.a.test X.A.TEST. y.x.a.test a.test xa.test x.a.test.b.test; do "$s" lookup udp $name; done)
		"$s" lookup tcp x.a.test; "$s" lookup tcp over-tcp.test
		can 'resolves x.a.test'; can 'resolves glibc.test'
		"$s" dial tcp plain.test:$5; "$s" dial tcp x.a.test:8443; "$s" dial tcp 192.0.2.1:80; "$s" dial tcp [2001:db8::1]:80
		"$s" datagram 192.0.2.1:53; "$s" datagram plain.test:7001; "$s" datagram [2001:db8::1]:53
		"$s" converse $3
		while grep -q eth0 /proc/net/dev; do :; done; "$s" dial tcp 198.19.0.1:7001 | sed 's/=E.*UNREACH/=unreachable/'`, echoAtEndAt, inspectedAt, echoAt, megabytes, unlistedPort)
	spec.Grant.Exec = grant.ExecFull
	stdin, say := io.Pipe()
	defer say.Close()
	b := o.connect(r, spec, stdin)
	echoes := func(word string) {
		go fmt.Fprintln(say, word)
		b.await(word)
	}
	echoes("before")
	thaw, err := b.Freeze()
	r.must(err)
	go fmt.Fprintln(say, "during")
	thaw()
	b.await("during").save()
	echoes("after")
	o.Close(r.Context())
	b.prints(`eth0=false lo=false exchange=ok fetched
		lookup=ok lookup=ok lookup=ok lookup=NXDOMAIN lookup=NXDOMAIN lookup=NXDOMAIN lookup=ok lookup=NXDOMAIN yes no
		dial=ECONNREFUSED dial=ECONNREFUSED dial=ECONNREFUSED dial=ECONNREFUSED
		datagram=ECONNREFUSED datagram=ECONNREFUSED datagram=ECONNREFUSED
		before during after converse=ECONNRESET dial=unreachable`)
	o.recorded(r, "connect:plain.test:7002 request:example.com:7003/inspected connect:plain.test:7001",
		`lookup:a.test:0 lookup:xa.test:0 lookup:x.a.test.b.test:0 lookup:over-tcp.test:0 lookup:glibc.test:0
		connect:plain.test:7004 connect:x.a.test:8443 connect:192.0.2.1:80 connect:2001:db8::1:80
		packet:192.0.2.1:53 packet:plain.test:7001 packet:2001:db8::1:53`)
}

// clients each fetch the URL $1. Python checks certificates as strictly as 3.13 does by default.
var clients = map[string]string{
	"curl": `curl -fsS "$1"`,
	"git":  `git ls-remote "$1"`,
	"node": `node -e 'fetch(process.argv[1])' "$1"`,
	"python3": `python3 -c 'import ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
urllib.request.urlopen(sys.argv[1], context=context)' "$1"`,
}

func testClients(r *rig, o *outside) {
	if !r.showsHost {
		r.Skip("a machine has none of the host's programs")
	}
	for name, script := range clients {
		if path, _ := exec.LookPath("/usr/bin/" + name); path == "" {
			r.Logf("%s is not installed in /usr/bin", name)
			defer testneed.Missing(r, "this test needs "+name+" in /usr/bin")
			continue
		}
		spec := r.shell(`get() { `+script+`; }; get "$1" >/dev/null && echo allowed; get https://denied.test/ 2>/dev/null || echo denied`, "https://"+inspectedAt+"/git/")
		o.connect(r, spec, nil).prints("allowed denied")
		o.mu.Lock()
		if len(o.allowed) == 0 || !strings.HasPrefix(o.allowed[0], "request:"+inspectedAt+"/git/") || len(o.denied) == 0 || o.denied[0] != "lookup:denied.test:0" {
			r.Errorf("%s: allowed %s, denied %s", name, o.allowed, o.denied)
		}
		o.allowed, o.denied = nil, nil
		o.mu.Unlock()
	}
}

const debianBundle = "/etc/ssl/certs/ca-certificates.crt"

// distributions has the bundles of Debian, Alpine and Fedora, with their links, and one that only a variable names.
func distributions(dir string) error {
	const fedora = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
	var err error
	for path, text := range map[string]string{debianBundle: "debian", fedora: "fedora", "/etc/company.pem": "company"} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(dir+path), 0o755), os.WriteFile(dir+path, []byte(text), 0o444))
	}
	return errors.Join(err, os.Symlink("certs/ca-certificates.crt", dir+"/etc/ssl/cert.pem"),
		os.MkdirAll(dir+"/etc/pki/tls/certs", 0o755), os.Symlink(fedora, dir+"/etc/pki/tls/certs/ca-bundle.crt"))
}

func testTrustInImages(r *rig, o *outside) {
	testneed.Program(r, "busybox")
	root, err := importBusybox(r.TempDir(), distributions)
	r.must(err)
	for level, writable := range map[grant.Filesystem]string{grant.FilesystemReadWrite: "no", grant.FilesystemFull: "yes"} {
		spec := r.shell(can+`s=/usr/bin/subject
			$s bundles debian $2 /etc/ssl/cert.pem; $s bundles fedora /etc/pki/tls/certs/ca-bundle.crt; $s bundles company $NODE_EXTRA_CA_CERTS
			(unset SSL_CERT_FILE; $s fetch $1 /system); SSL_CERT_FILE=/etc/company.pem SSL_CERT_DIR=/none $s fetch $1 /neither
			can "echo >$2.new && mv $2.new $2"; $s fetch $1 /variable`, inspectedAt, debianBundle)
		spec.Root, spec.Mounts, spec.Grant.Filesystem = root, nil, level
		spec.Env = []string{"SSL_CERT_FILE=/etc/company.pem"}
		o.connect(r, spec, nil).prints("true true true true true true true true fetched untrusted " + writable + " fetched")
	}
	if text, _ := os.ReadFile(root.Dir + debianBundle); string(text) != "debian" {
		r.Errorf("the shared image now holds %.100q", text)
	}
}

func testTrustWithNoImage(r *rig, o *outside) {
	if !r.showsHost {
		program, err := os.ReadFile(subject())
		r.must(err)
		spec := r.command("./subject", "fetch", inspectedAt, "/")
		spec.Root, spec.Files.Workspace = nil, r.tree(map[string]string{"subject": string(program)})
		o.connect(r, spec, nil).prints("fetched")
		return
	}
	before, err := os.ReadFile(debianBundle)
	if err != nil {
		testneed.Missing(r, err.Error())
	}
	for _, level := range []grant.Filesystem{grant.FilesystemReadWrite, grant.FilesystemFull} {
		spec := r.shell(`cmp $2 $SSL_CERT_FILE && unset SSL_CERT_FILE && SSL_CERT_DIR=/none "$subject" fetch $1 / >&2; cat $2`, inspectedAt, debianBundle)
		spec.Grant.Filesystem = level
		b := o.connect(r, spec, nil).ends(box.Exited, 0)
		if b.stdout.String() != string(before)+"\n"+string(o.Trust()) || strings.TrimSpace(b.stderr.String()) != "fetched" {
			r.Errorf("with filesystem %s, the bundle is not the host's and the run's: %s", level, &b.stderr)
		}
	}
	if after, _ := os.ReadFile(debianBundle); string(after) != string(before) {
		r.Error("the host's bundle has changed")
	}
}

func TestAKernelWithNoTunRefusesOnlyANetwork(t *testing.T) {
	only(t, manifest.RungQEMUEmulated)
	image, modules := findKernel(t)
	dir := t.TempDir()
	release := filepath.Dir(modules)
	script := `mkdir -p boot lib/modules; cp "$0" boot; cp -rs "$1" lib/modules; find lib -name tun.ko -delete`
	copying := exec.Command("sh", "-ec", script, image, release)
	copying.Dir = dir
	if output, err := copying.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	r := newRig(t, manifest.RungQEMUEmulated)
	r.config.Kernel, r.config.Cache = dir, t.TempDir()
	r.Rung = made(r.name, r.config)
	spec := r.command("echo", "ran")
	r.run(spec).prints("ran")
	spec.Grant.Network = grant.NetworkAllowlist
	_, err := r.Start(t.Context(), r.located(spec), box.Ports{Network: func(context.Context, io.ReadWriter) {}})
	if !problem.Is(err, guestkernel.ReasonIncomplete) || !strings.Contains(problem.From(err).Hint, "CONFIG_TUN") {
		t.Errorf("got %v", err)
	}
}
