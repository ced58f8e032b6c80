package capsule

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// lexSigner signed testdata/lex-os.json, with lex-os f1f08c72.
const lexSigner = "64283f675d482d460c21c87bc9aca54e5ec612a601edcfdbe84051c6e3f54264"

var testKey = SecretKey{31: 7}

func fixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestWhatLexOSSignedVerifiesHoweverItWasSaved(t *testing.T) {
	text := fixture(t, "lex-os.json")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"as it was":       text,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":          wide,
		"on one line":     strings.Join(strings.Fields(text), ""),
		"upper-case key":  strings.Replace(text, lexSigner, strings.ToUpper(lexSigner), 1),
		"hosts reordered": strings.NewReplacer("b.example", "a.example:8443", "a.example:8443", "b.example").Replace(text),
	} {
		signed, err := Verify([]byte(saved))
		if id := signed.Contract.ID().String(); err != nil || signed.Signer != lexSigner || id != "bbf6c1bb647a57f33597cc0da434dad0f44619a300f48873c452b6ad745da0e3" {
			t.Errorf("%s: signer %s, id %s: %v", name, signed.Signer, id, err)
		}
	}
}

// lex-os f1f08c72 verified this fixture, and gave it this id.
func TestSigningGivesWhatLexOSVerified(t *testing.T) {
	signed, text, err := Sign(Contract{
		Artifact: Artifact{Name: `@acme/pdf <é&"\>`, Version: "1.2.0", ContentHash: ContentHash(strings.Repeat("ab", 32))},
		Requires: grant.Grant{Filesystem: grant.FilesystemReadOnly, Network: grant.NetworkAllowlist},
		Egress:   []egress.Entry{egress.MustParse("x.finance.internal"), egress.MustParse("api.acme-pdf.com")},
	}, testKey)
	if id := signed.Contract.ID().String(); err != nil || string(text) != fixture(t, "signed-here.json") || id != "ab754e95c06d1e793932d874cba444731ea0044abdcaeb09172908c76c846b05" {
		t.Errorf("id %s, %v:\n%s", id, err, text)
	}
	signed.Contract.Egress, signed.Contract.Artifact.ContentHash = nil, ContentHash(strings.Repeat("AB", 32))
	_, text, _ = Sign(signed.Contract, testKey)
	if again, err := Verify(text); err != nil || !bytes.Contains(text, []byte(`"egress": []`)) || again.Contract.Artifact.ContentHash.Digest()[0] != 0xab {
		t.Errorf("with no hosts and a hash in upper case: %v\n%s", err, text)
	}
}

func TestEveryChangeIsRefused(t *testing.T) {
	text := fixture(t, "lex-os.json")
	for _, c := range []struct {
		old, new string
		reason   problem.Reason
		says     string
	}{
		{"pdf-tool", "pdf-tooi", ReasonBadSignature, "changed"},
		{"1.2.0", "1.2.1", ReasonBadSignature, "changed"},
		{"330df4", "330DF4", ReasonBadSignature, "changed"},
		{"ReadOnly", "ReadWrite", ReasonBadSignature, "changed"},
		{"Allowlist", "None", ReasonBadSignature, "changed"},
		{`"None"`, `"Full"`, ReasonBadSignature, "changed"},
		{":8443", ":22", ReasonBadSignature, "changed"},
		{`"b.example",`, ``, ReasonBadSignature, "changed"},
		{lexSigner, string(testKey.Signer()), ReasonBadSignature, "another key"},
		{"b1ea24", "b1ea", ReasonBadSignature, "128 hex digits"},
		// The same rank, and so the same signed bytes.
		{"ReadOnly", "Loopback", ReasonBadContract, "not a level of filesystem"},
		{`"requires"`, `"note": "reviewed", "requires"`, ReasonBadContract, `line 8: contract has the unknown field "note"`},
		{`"signer"`, `"Signer"`, ReasonBadContract, "unknown field"},
		{`"exec"`, `"exec": "Full", "exec"`, ReasonBadContract, "twice"},
		{`"network": "Allowlist",`, ``, ReasonBadContract, `lacks the field "network"`},
		{`"None"`, `null`, ReasonBadContract, "not a string"},
		{"b.example", "https://b.example", ReasonBadContract, "egress[0]"},
		{"pdf-tool", `pdf\u001b[2J`, ReasonBadContract, `\x1b`},
		{"pdf-tool", "pdf\xff", ReasonBadContract, "name"},
		{"330df4", "", ReasonBadContract, "SHA-256"},
		{text, text + "{}", ReasonBadContract, "after the end"},
		{text, text[:100], ReasonBadContract, "cut short"},
		{text, "", ReasonBadContract, "empty"},
		{text, text + strings.Repeat(" ", MaxFileSize), ReasonBadContract, "limit"},
	} {
		_, err := Verify([]byte(strings.Replace(text, c.old, c.new, 1)))
		if !problem.Is(err, c.reason) || !strings.Contains(err.Error(), c.says) || problem.From(err).Hint == "" {
			t.Errorf("%.40q to %.40q: got %v, want %s with %q", c.old, c.new, err, c.reason, c.says)
		}
	}
}

func TestAListBesideNoNetworkIsNotSigned(t *testing.T) {
	signed, _ := Verify([]byte(fixture(t, "lex-os.json")))
	signed.Contract.Requires.Network = grant.NetworkNone
	if _, _, err := Sign(signed.Contract, testKey); !problem.Is(err, ReasonBadContract) {
		t.Errorf("got %v", err)
	}
}

func TestWeakKeysAreRefused(t *testing.T) {
	identity := "01" + strings.Repeat("00", 31)
	for _, key := range []string{
		identity, strings.Repeat("00", 32), "ec" + strings.Repeat("ff", 30) + "7f", "ee" + strings.Repeat("ff", 30) + "7f",
		"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05", "02" + strings.Repeat("00", 31), "*",
	} {
		if _, err := ParseKeyring([]byte(`{"trusted": ["` + key + `"]}`)); !problem.Is(err, ReasonBadKeyring) {
			t.Errorf("%s: got %v", key, err)
		}
	}
	// Plain Ed25519 accepts this signature on any message.
	signed, _ := Verify([]byte(fixture(t, "lex-os.json")))
	signed.Signer, signed.Signature = manifest.Signer(identity), identity+strings.Repeat("00", 32)
	text, _ := encode(signed, "")
	if _, err := Verify(text); !problem.Is(err, ReasonBadSignature) || !strings.Contains(err.Error(), "weak key") {
		t.Errorf("got %v", err)
	}
}

func TestKeyFilesAndKeyrings(t *testing.T) {
	if key, err := ParseSecretKey([]byte("\ufeff" + strings.Repeat("0", 63) + "7\r\n")); err != nil || key != testKey || len(key.File()) != 65 {
		t.Errorf("got %s, %v", key.Signer(), err)
	}
	if _, err := ParseSecretKey([]byte("abcdef")); !problem.Is(err, ReasonBadKey) || strings.Contains(err.Error(), "abcdef") {
		t.Errorf("got %v", err)
	}
	ring, err := ParseKeyring([]byte(`{"trusted":["` + strings.ToUpper(lexSigner) + `"]}`))
	again, _ := ParseKeyring(ring.File())
	if err != nil || !slices.Equal(again.Trusted, []manifest.Signer{lexSigner}) {
		t.Errorf("got %v, %v", again, err)
	}
	for _, text := range []string{`{}`, `[]`, `{"trusted": null}`, `{"trusted": [], "revoked": []}`} {
		if _, err := ParseKeyring([]byte(text)); !problem.Is(err, ReasonBadKeyring) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func FuzzVerify(f *testing.F) {
	f.Add([]byte(fixture(f, "lex-os.json")))
	genuine, _ := Verify([]byte(fixture(f, "lex-os.json")))
	f.Fuzz(func(t *testing.T, file []byte) {
		if signed, err := Verify(file); err == nil && signed.Contract.ID() != genuine.Contract.ID() {
			t.Errorf("another contract verifies: %+v", signed)
		}
	})
}
