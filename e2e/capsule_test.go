package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

type installation struct {
	runData
	Installed, Ran  bool
	Artifact        string
	ConsumerGrant   string   `json:"consumer_grant"`
	EffectiveGrant  string   `json:"effective_grant"`
	EffectiveEgress []string `json:"effective_egress"`
}

// signAs writes NAME.json with acme.key, for the archive that the flags name.
func (w *world) signAs(name, needs string, flags ...string) {
	w.t.Helper()
	w.bailey(append([]string{"capsule", "sign", "--artifact", name + "@1.0.0", "--requires", needs, "--key=acme.key", "--out", name + ".json"}, flags...)...).exits(0)
}

// installOf is the arguments that install NAME.json. A later flag overrides an earlier one.
func installOf(name string, flags ...string) []string {
	return append([]string{
		"capsule", "install", "--consumer=consumer.yaml", "--trusted-keys=keyring.json", "--contract", name + ".json", "--artifact", name + "-1.0.0.tar.gz",
	}, flags...)
}

func TestACapsuleRunsWithWhatItNeedsAndNotWhatItsConsumerHas(t *testing.T) {
	needProgram(t, "curl")
	sealed(t, func(t *testing.T, n *internet) {
		w := newWorld(t)
		vendor, finance := n.site(t, hello), n.site(t, hello)
		w.write("consumer.yaml", fmt.Sprintf(`
grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}
egress: [api.acme-pdf.com, "*.finance.internal"]
hosts: ["api.acme-pdf.com:%s", "x.finance.internal:%s"]`, vendor.Addr, finance.Addr))
		w.write("needs.yaml", "grant: {filesystem: ReadOnly, network: Allowlist, exec: Sandboxed}\negress: [api.acme-pdf.com]")
		script := `cat report "$@"; touch written && echo wrote; curl -s http://api.acme-pdf.com; curl -s http://x.finance.internal; exit 7`
		w.write("docs/report", "figures\n")
		w.write("pkg/bin/extract", "#!/bin/sh\n"+script)
		w.sh("chmod +x pkg/bin/extract; bailey capsule keygen --out acme.key --trusted-keys keyring.json")
		w.signAs("pdf", "needs.yaml", "--artifact-dir=pkg")

		got := parse[envelope[installation]](t, w.bailey(installOf("pdf", asJSON)...).exits(0).stdout).Data
		if !got.Installed || got.Ran || got.Outcome != "GoalMet" || !got.AuditVerified || got.Artifact != "pdf@1.0.0" || w.accepted(got.RunID)["box.starting"] != 0 ||
			got.ConsumerGrant != "fs=read-write net=allowlist exec=sandboxed" || got.EffectiveGrant != "fs=read-only net=allowlist exec=sandboxed" ||
			!slices.Equal(got.EffectiveEgress, []string{"api.acme-pdf.com"}) {
			t.Errorf("installed as %+v", got)
		}

		w.exec(strings.NewReader("input\n"), "bailey", installOf("pdf", "--run", "--workspace=docs", "--entrypoint=./bin/extract", "--", "-")...).
			exits(7).prints("figures\ninput\nhello\n").says("Read-only file system", "capsule=pdf@1.0.0", "denied: ", "x.finance.internal", "no files changed")
		// The archive outlives gc, and a run that goes on is confined again.
		w.bailey("gc").exits(0)
		w.bailey("run", "--from=last").exits(7).prints("figures\nhello\n")
		if finance.Connections() != 0 || vendor.Connections() != 2 {
			t.Errorf("the finance mock saw %d connections, and the vendor's %d", finance.Connections(), vendor.Connections())
		}

		// The consumer's own grant allows all of it.
		w.box(script, "--manifest=consumer.yaml", "--workspace=docs").exits(7).prints("figures\nwrote\nhello\nhello\n")
	})
}

func TestContractsAndKeysNeedNoDaemon(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	theirs, err := os.ReadFile("testdata/lex-os-contract.json")
	must(t, err)
	w.write("theirs.json", string(theirs))
	w.write("ring.json", `{"trusted": ["64283f675d482d460c21c87bc9aca54e5ec612a601edcfdbe84051c6e3f54264"]}`)
	verify := []string{"capsule", "verify", asJSON, "--contract=theirs.json", "--trusted-keys=ring.json"}
	w.bailey(verify...).exits(0).says(`"verified":true`, `"artifact":"pdf-tool@1.2.0"`, "bbf6c1bb647a57f33597cc0da434dad0f44619a300f48873c452b6ad745da0e3")
	w.bailey(append(verify, "--artifact=ring.json")...).exits(8).fails(refused, "archive_mismatch")
	w.bailey(append(verify, "--trusted-keys=")...).exits(3)

	// lex-os verified the contract with this signature.
	seed := fmt.Sprintf("%064d", 7)
	w.write("acme.key", seed)
	w.write("needs.yaml", "grant: {filesystem: ReadOnly, network: Allowlist, exec: None}\negress: [x.finance.internal, api.acme-pdf.com]")
	sign := []string{"capsule", "sign", `--artifact=@acme/pdf <é&"\>@1.2.0`, "--requires=needs.yaml", "--key=acme.key", "--content-hash", strings.Repeat("AB", 32)}
	w.write("ours.json", w.bailey(sign...).exits(0).says("4b8c726f925d841e9c3af1c1a863d360a22112d76436f26641f22435e37e108181b86a14037a31503a65004862e4aa2fc1fa39dd7454e12e170b79b9e474820a").stdout)
	w.bailey(append(verify, "--contract=ours.json")...).exits(8).fails(refused, "untrusted_signer")

	w.bailey(append(sign, "--key", seed)...).exits(2).omits(seed)
	w.bailey(append(sign, "--out=./acme.key")...).exits(2)
	w.bailey("capsule", "keygen", "--out=acme.key").exits(8)
	w.bailey(append(sign[:5:5], asJSON, "--artifact-dir=.")...).exits(8).fails(refused, "key_in_archive")
	public := w.bailey("capsule", "keygen", "--trusted-keys=ring.json").exits(0).stdout
	w.sh("stat -c %a capsule.key; cat acme.key").prints("600\n" + seed)
	w.sh("cat ring.json").says(strings.TrimSpace(public), "64283f67")
	if _, err := os.Stat(w.home + "/daemon.lock"); err == nil {
		t.Error("a daemon was started")
	}
}

// oneMember is a gzipped tar with a file of zeros.
func oneMember(t *testing.T, name string, mebibytes int) string {
	gzipped := func(data []byte) string {
		var out bytes.Buffer
		compressed := gzip.NewWriter(&out)
		_, err := compressed.Write(data)
		must(t, err)
		must(t, compressed.Close())
		return out.String()
	}
	var header bytes.Buffer
	must(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: name, Size: int64(mebibytes) << 20}))
	return gzipped(header.Bytes()) + strings.Repeat(gzipped(make([]byte, 1<<20)), mebibytes+1)
}

func TestEachBadCapsuleIsRefusedInTheChainForItsOwnReason(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh(`cp -r ` + capsuleExample(t) + `/. .
		bailey capsule keygen --out acme.key --trusted-keys keyring.json
		bailey capsule keygen --out other.key --trusted-keys others.json
		mkdir -p sly/src; echo 'import "std.io" as io
			fn main() -> [io] Result[Unit, Str] { io.write("a", "b") }' > sly/src/main.lex
		echo 'grant: {filesystem: Full, network: None, exec: None}' > much.yaml`)
	w.signAs("good", "needs.yaml", "--artifact-dir=pkg")
	w.signAs("greedy", "much.yaml", "--artifact-dir=pkg")
	w.signAs("sly", "needs.yaml", "--artifact-dir=sly")
	w.write("changed.json", strings.Replace(w.read("good.json"), "ReadOnly", "ReadWrite", 1))
	w.write("padded.json", strings.Replace(w.read("good.json"), `"requires"`, `"audited": "yes", "requires"`, 1))
	w.write("picky.yaml", w.read("consumer.yaml")+fmt.Sprintf("signers: %q\n", parse[struct{ Trusted []string }](t, w.read("others.json")).Trusted))
	for name, archive := range map[string]string{"escape": oneMember(t, "../escaped", 0), "bomb": oneMember(t, "zeros", 513)} {
		w.write(name+"-1.0.0.tar.gz", archive)
		w.signAs(name, "needs.yaml", "--artifact-file", name+"-1.0.0.tar.gz")
	}
	for _, c := range []struct {
		reason string
		args   []string
	}{
		{"bad_signature", installOf("good", "--contract=changed.json")},
		{"bad_contract", installOf("good", "--contract=padded.json")},
		{"untrusted_signer", installOf("good", "--trusted-keys=others.json")},
		{"untrusted_signer", installOf("good", "--consumer=picky.yaml")},
		{"archive_mismatch", installOf("good", "--artifact=sly-1.0.0.tar.gz")},
		{"widens", installOf("greedy", "--run")},
		{"archive_escapes", installOf("escape")},
		{"archive_too_large", installOf("bomb", "--run")},
		{"lex_refused", installOf("sly")},
	} {
		why := w.bailey(append(c.args, asJSON, "--audit-out=chain")...).exits(8).fails(refused, c.reason)
		chain := entries(t, w.read("chain"))
		recorded := parse[struct{ Problem problem }](t, string(chain[1].Event.Data)).Problem
		if len(chain) != 4 || chain[3].Seal == "" || chain[1].Event.Type != "bailey.run.refused.v1" || recorded.Reason != c.reason || recorded.Message != why.Message {
			t.Errorf("want a request, a refusal for %s, an end and a seal:\n%s", c.reason, w.read("chain"))
		}
	}
	w.bailey("audit", "verify", "--log=chain").exits(0)

	w.write("docs/a", "12345")
	ran := w.bailey(installOf("good", asJSON, "--run", "--workspace=docs", "--", "main", `"a"`)...).exits(0).says(`"static_check":"lex"`).ended("GoalMet", 0)
	if result := parse[struct{ Args []json.Number }](t, ran.Stdout); !slices.Equal(result.Args, []json.Number{"5"}) {
		t.Errorf("the Lex capsule printed %q", ran.Stdout)
	}
}

func capsuleExample(t *testing.T) string {
	dir, err := os.Getwd()
	must(t, err)
	return dir + "/../examples/capsule"
}
