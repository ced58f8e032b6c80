package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/nats-io/nats.go/jetstream"
)

// label is what a caller, and its record, say of one call.
type label struct {
	RunID                       string `json:"run_id"`
	Tool, Digest, Rung, Outcome string
	SecurityBoundary            bool `json:"security_boundary"`
	Problem                     problem
	Children                    []label
}

type familyData struct {
	RunID    string `json:"run_id"`
	Parent   string
	Revoked  []string
	Denied   []problem
	Children []label
	Capsule  struct{ Name string }
}

func (w *world) family(run string) familyData {
	w.t.Helper()
	return parse[envelope[familyData]](w.t, w.bailey(asJSON, "show", run).exits(0).stdout).Data
}

func TestOneToolGivesTheSameBytesOnEveryRung(t *testing.T) {
	t.Parallel()
	input := make([]byte, 1<<20+4321)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	want := slices.Clone(input)
	for i, b := range want {
		if 'a' <= b && b <= 'z' {
			want[i] -= 'a' - 'A'
		}
	}
	const agent = "bailey-guest tool --result-file /tmp/label upper 2>/dev/null; cat /tmp/label >&2"
	ref, pin := startRegistry(t, "").push("tool:1", shellImage(t, v1.Config{}))
	rungs := []string{"process", "namespace", "gvisor", "qemu-emulated"}
	// To find out that a host's KVM does not work takes a whole boot time-out.
	if os.Getenv("BAILEY_TEST_KVM") != "" {
		rungs = append(rungs, "firecracker", "qemu")
	}
	for _, rung := range rungs {
		t.Run(rung, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			image, limits, boundary := ref, "", rung != "process" && rung != "qemu-emulated"
			switch rung {
			case "process":
				image = ""
			case "gvisor":
				needProgram(t, "runsc")
			case "qemu-emulated", "firecracker", "qemu":
				w.withMachines()
				limits = ", resources: {memory: 128M}"
			}
			w.write("m.yaml", fmt.Sprintf("grant: {exec: Sandboxed}\ntools: {upper: {command: [busybox, tr, a-z, A-Z], rung: %s, image: %q%s}}", rung, image, limits))
			if rung == "gvisor" {
				w.bailey(asJSON, "resolve", "--manifest=m.yaml", "--namespaces-only").exits(8).says("tools.upper").fails(refused, "rung_not_offered")
				w.bailey("resolve", "--manifest=m.yaml").exits(0).says("the tool upper (floor Namespace) would run on gvisor")
			}
			r := w.exec(bytes.NewReader(input), "bailey", boxed(agent, "--manifest=m.yaml")...).exits(0).says("on namespace")
			_, text, _ := strings.Cut(r.stderr, `{"ok"`)
			text, _, _ = strings.Cut(text, "\n")
			told := parse[envelope[label]](t, `{"ok"`+text).Data
			if r.stdout != string(want) || told.Tool != "upper" || told.Rung != rung || told.SecurityBoundary != boundary || image != "" && told.Digest != pin {
				t.Fatalf("%d bytes, and %s", len(r.stdout), r.stderr)
			}
			if strings.Contains(r.stderr, "WARNING: the tool upper") == boundary {
				t.Errorf("stderr is %s", r.stderr)
			}
			if kept := w.family("last").Children; len(kept) != 1 || kept[0].RunID != told.RunID || kept[0].Rung != rung || kept[0].Digest != told.Digest {
				t.Errorf("the record has %+v, and the caller was told %+v", kept, told)
			}
		})
	}
}

func TestAToolSharesNothingWithItsCaller(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.secret("KEY", "sk-0123456789abcdef", "a.test")
	w.write("project/given", "")
	w.write("shown/inside", "")
	ref, _ := startRegistry(t, "").push("tool:1", shellImage(t, v1.Config{Env: []string{"GREETING=hello"}, Entrypoint: []string{"false"}}))
	w.write("m.yaml", `
grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}
egress: [a.test]
secrets: [KEY]
mounts: [`+w.work+`/shown]
tools:
  sh: {command: [sh], grant: {filesystem: ReadWrite, exec: Sandboxed}}
  bare: {command: [sh, -c, 'echo $GREETING; echo > /workspace/f || exit 5'], image: "`+ref+`"}`)
	// The same look, from the caller and then twice from the tool, which leaves its marks too.
	w.write("project/look", `
for f in /workspace/given /workspace/mark /tmp/mark $HOME/mark `+w.work+`/shown/inside; do [ -e $f ] && printf 'file '; done
echo "${KEY:+secret} ${MINE:+variable} ${BAILEY_TOOL_SH:+handle}."
touch /workspace/mark /tmp/mark $HOME/mark`)
	run := w.box(`sh look > /dev/null; sh look; bailey-guest tool sh < look; bailey-guest tool sh < look
		echo "BAILEY_TOOL_SH=$BAILEY_TOOL_SH bailey-guest tool sh" | bailey-guest tool sh; echo "leaked $?"
		bailey-guest tool bare < /dev/null; echo "bare $?"
		echo '{grant: {filesystem: ReadWrite, exec: Sandboxed}, budget: {max_commands: 1}}' > child.yaml
		bailey-guest spawn --manifest child.yaml --tool sh -- sh -c 'echo echo passed on | bailey-guest tool sh'`,
		asJSON, "--manifest=m.yaml", "--workspace=project", "--env=MINE=1").exits(0).ended("GoalMet", 0)
	if want := "file file file file file secret variable handle.\n  .\n  .\nleaked 8\nhello\nbare 5\npassed on\n"; run.Stdout != want {
		t.Fatalf("got %q and %s", run.Stdout, run.Stderr)
	}

	top := w.family("last")
	if top.RunID != run.RunID || len(top.Children) != 5 || len(top.Children[4].Children) != 1 {
		t.Fatalf("got %+v", top)
	}
	if thief := w.family(top.Children[2].RunID); thief.Parent != run.RunID || len(thief.Denied) != 1 || thief.Denied[0].Reason != "handle_foreign" {
		t.Errorf("got %+v", thief)
	}
	call := top.Children[4].Children[0].RunID
	w.bailey("show", "last").exits(0).says("1 child run, 4 tool calls", "├─ "+top.Children[3].RunID+" tool bare@", "Failed (exit 5) on namespace", "   └─ "+call+" tool sh@")
	w.bailey("show", call).exits(0).says(top.Children[4].RunID + ", as a call of its tool sh")
	w.bailey("ps", "--all").exits(0).says(run.RunID).omits(call)
	w.bailey("ps", "--children").exits(0).says("PARENT", call)
	w.bailey(asJSON, "audit", "verify", "last").exits(0).says(`"children_verified":6`).omits("unlinked")
	w.bailey(asJSON, "run", "--manifest=m.yaml", "--fs=read-only", "--", "true").exits(8).says("tools.sh.grant.filesystem").fails(refused, "widens")
}

func TestAHandleWorksInOneBoxUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	name := marker()
	w.write("m.yaml", `
grant: {exec: Sandboxed}
tools:
  slow: {command: [sh, -c, 'echo in flight; exec sleep `+name+`'], grant: {exec: Sandboxed}}
  echo: {command: [echo, answered]}`)
	holder := w.detach(`call() { bailey-guest tool $1; echo "$1 $?"; }; echo $BAILEY_TOOL_ECHO; call slow; call slow; call echo`, "--manifest=m.yaml")
	w.logged(holder, "in flight")
	stolen, _, _ := strings.Cut(w.bailey("logs", holder).stdout, "\n")

	w.box(`for handle in "" $BAILEY_RUN.AAAAAAAAAAAAAAAAAAAAAAAAAA $BAILEY_TOOL_SLOW `+stolen+` $BAILEY_TOOL_ECHO; do
		BAILEY_TOOL_ECHO=$handle bailey-guest tool echo; echo $?; done; bailey-guest tool other`, "--manifest=m.yaml").
		exits(8).prints("8\n8\n8\n8\nanswered\n0\n").says("denied: tool echo: ", "(3 times)", "1 tool call")
	var reasons []string
	for _, why := range w.family("last").Denied {
		reasons = append(reasons, why.Reason)
	}
	if !slices.Equal(reasons, []string{"handle_invalid", "handle_foreign", "no_such_tool"}) {
		t.Errorf("got %v", reasons)
	}

	w.bailey(asJSON, "revoke", holder, "sloow").exits(3).says("echo, slow").fails("NOT_FOUND", "no_such_tool")
	eventually(t, "the tool sleeps", func() bool { return processesWith("sleep\x00"+name) != nil })
	w.bailey("revoke", holder, "slow").exits(0).says("revoked slow")
	run := w.bailey(asJSON, "wait", holder).exits(0).ended("GoalMet", 0)
	if run.Stdout != stolen+"\nin flight\nslow 8\nslow 8\nanswered\necho 0\n" || processesWith("sleep\x00"+name) != nil {
		t.Errorf("got %q and %s", run.Stdout, run.Stderr)
	}
	if f := w.family(holder); !slices.Equal(f.Revoked, []string{"slow"}) || len(f.Children) != 2 || f.Children[0].Problem.Reason != "tool_revoked" ||
		len(f.Denied) != 1 || f.Denied[0].Reason != "tool_revoked" {
		t.Errorf("got %+v", f)
	}
	w.bailey("revoke", holder, "slow").exits(0)
	w.bailey(asJSON, "revoke", holder, "echo").exits(8).fails(refused, "run_ended")
}

func TestACapsuleServesAsATool(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("pkg/greet", "#!/bin/sh\nread name; echo \"$1 $name\"; touch /workspace/f 2>/dev/null || echo read-only\n")
	w.write("needs.yaml", "grant: {filesystem: ReadOnly, exec: Sandboxed}")
	signer := strings.TrimSpace(w.sh("chmod +x pkg/greet; bailey capsule keygen").stdout)
	hash := w.sh(`bailey capsule sign --artifact greet@1 --artifact-dir pkg --artifact-out a.tgz --requires needs.yaml --key capsule.key --out c.json >&2
		sha256sum a.tgz`).stdout[:64]
	const tools = `
grant: {filesystem: ReadWrite, exec: Sandboxed}
tools: {greet: {capsule: c.json, archive: a.tgz, command: [greet, hello], grant: {filesystem: ReadWrite, exec: Sandboxed}}}
`
	const agent, answer = "echo you | bailey-guest tool greet", "hello you\nread-only\n"
	w.write("m.yaml", tools)
	w.box(agent, asJSON, "--manifest=m.yaml").exits(8).says("greet", "not a trusted signer")

	w.write("m.yaml", tools+"signers: ["+signer+"]")
	cli, release := w.held(boxed("echo ready; cat; "+agent, "--manifest=m.yaml")...)
	cli.printed("ready\n")
	w.sh("rm c.json a.tgz; bailey gc --older-than 0")
	release()
	cli.wait().exits(0).prints("ready\n" + answer).says(hash)
	if call := w.family("last").Children[0]; call.Digest != hash || w.family(call.RunID).Capsule.Name != "greet" {
		t.Errorf("got %+v", call)
	}
	w.bailey("run", "--from=last", "--timeout=1m").exits(0).prints("ready\n" + answer)
	w.box(agent, asJSON, "--manifest=m.yaml").exits(3).says("tools.greet").fails("NOT_FOUND", "capsule_file_missing")
}

// The server's operator cannot forge a chain, but can lose one, or have the auditor make another with its id.
func TestVerifyHoldsAChildToTheHeadThatItsParentRecorded(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("m.yaml", "{grant: {exec: Sandboxed}, tools: {t: {command: [cat]}}}")
	c.box("bailey-guest tool t", "--manifest=m.yaml").exits(0)
	top := c.family("last")
	child := top.Children[0].RunID
	c.bailey("audit", "verify", top.RunID).exits(0).says("1 chain below it")
	parents := c.stored("BAILEY_AUDIT", "bailey.audit.local."+top.RunID)

	for _, p := range c.services {
		p.kill()
	}
	c.stopNATS()
	c.env = append(c.env, "BAILEY_HEADS=off") // a kept head would give the new store away
	c.options.StoreDir = filepath.Join(c.options.StoreDir, "anew")
	c.startNATS()
	for _, name := range []string{"auditor", "checker", "supervisor"} {
		c.serve(name, name)
	}
	c.peer = connect(t, c.nats.ClientURL())
	for _, m := range parents {
		m.Header.Del(jetstream.ExpectedLastSubjSeqHeader)
		c.publish(m.Subject, string(m.Data), m.Header)
	}
	c.bailey(asJSON, "audit", "verify", top.RunID).exits(8).says("child " + child + ": its chain is missing")

	c.submit(child, "true", `, "stdin": "refuse this"`)
	c.chain(child)
	c.bailey("audit", "verify", child).exits(0)
	c.bailey(asJSON, "audit", "verify", top.RunID).exits(8).says("but its parent recorded")
}
