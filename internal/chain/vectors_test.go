package chain_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var update = flag.Bool("update", false, "write the vectors; they must not change once released")

const vectorsPath = "../../docs/vectors/v1.json"

// The vectors' keys come from seeds of 32 equal bytes.
func seed(b byte) [32]byte { return [32]byte(bytes.Repeat([]byte{b}, 32)) }

var (
	auditor, successor = trust.NewSigner(trust.Auditor, seed(1)), trust.NewSigner(trust.Auditor, seed(2))
	origin             = merkle.OriginOf(trust.Keyring{trust.Auditor: {auditor.Public()}})
)

type exportVector struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
	// Proof is "none", or says whose key signed the checkpoint.
	Proof  string `json:"proof,omitempty"`
	Export string `json:"export"`
}

type vectors struct {
	Key        trust.PublicKey `json:"key"`
	Leaves     []string        `json:"leaves"`
	Roots      []digest.Digest `json:"roots"`
	WitnessKey string          `json:"witness_key"`
	Cosigned   string          `json:"cosigned"`
	Exports    []exportVector  `json:"exports"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shortChain is the lines of a run that was requested and stopped, the seal last.
func shortChain(run event.RunID, sealer trust.Signer, ends bool) (lines []string) {
	head := chain.Head{Key: event.Key{Tenant: "local", Run: run}}
	for i, m := range []struct{ subject, event string }{
		{head.Key.RequestSubject(), `{"type":"bailey.run.requested.v1","data":{"goal":"<é>","proof":{}}}`},
		{head.Key.EventSubject(trust.Supervisor), fmt.Sprintf(`{"type":"bailey.run.%s.v1"}`, map[bool]string{true: "ended", false: "reprovisioning"}[ends])},
	} {
		entry := must(head.Link(event.Entry{
			Time: time.Unix(1800000000, 0).UTC(), Verdict: event.Accepted, Event: json.RawMessage(m.event),
			Message: event.Stored{Subject: m.subject, Sequence: uint64(i + 1), Bytes: len(m.event), SHA256: digest.Of([]byte(m.event))},
		}))
		line := must(event.Marshal(entry))
		head, _, _ = head.Next(line)
		lines = append(lines, string(line))
	}
	return append(lines, string(must(event.Marshal(head.Seal(sealer)))))
}

func makeVectors() vectors {
	first, own := shortChain("first", auditor, true), shortChain("second", auditor, true)
	v := vectors{Key: auditor.Public(), Leaves: slices.Concat(first, own)}
	var tree merkle.Tree
	var trees []merkle.Tree
	for _, line := range v.Leaves {
		tree = tree.Append(merkle.LeafHash([]byte(line)))
		trees, v.Roots = append(trees, tree), append(v.Roots, tree.Root())
	}
	proof, witness := must(tree.Prove(origin, auditor)), merkle.NewCosigner(seed(3))
	v.WitnessKey, v.Cosigned = witness.VerifierKey(), witness.Cosign(proof.Checkpoint, time.Unix(1800000060, 0))

	join := func(lines ...string) string { return strings.Join(lines, "\n") + "\n" }
	with := func(lines []string, proof event.Inclusion) string {
		return join(lines[0], lines[1], string(must(chain.WithProof([]byte(lines[2]), proof))))
	}
	changed := func(change func(*event.Inclusion)) string {
		other := proof
		change(&other)
		return with(own, other)
	}
	leaf := func(i int) digest.Digest { return merkle.LeafHash([]byte(v.Leaves[i])) }
	inner := proof
	inner.Index, inner.Hashes = 2, []digest.Digest{leaf(3), v.Roots[1], merkle.Tree{}.Append(leaf(4)).Append(leaf(5)).Root()}
	good := with(own, proof)
	v.Exports = []exportVector{
		{"with a proof", "verified", "key", good},
		{"with no proof", "verified", "none", join(own...)},
		{"a leaf inside the tree", "verified", "key", with(first, inner)},
		{"a cosigned checkpoint", "verified", "key", changed(func(p *event.Inclusion) { p.Checkpoint = v.Cosigned })},
		{"a checkpoint by another auditor", "verified", "other", with(own, must(tree.Prove(origin, successor)))},
		{"CRLF and a blank line", "verified", "key", strings.ReplaceAll(good, "\n", "\r\n") + "\r\n"},
		{"sealed by another key", "wrong_key", "", join(shortChain("second", successor, true)...)},
		{"no seal", "incomplete", "", join(own[:2]...)},
		{"empty", "incomplete", "", ""},
		{"an entry edited", "broken", "", strings.Replace(good, "<é>", "<e>", 1)},
		{"an entry dropped", "broken", "", join(own[1:]...)},
		{"an entry of another run", "broken", "", join(first[0], own[1], own[2])},
		{"the seal of another run", "broken", "", join(own[0], own[1], first[2])},
		{"the seal's key swapped", "broken", "", strings.Replace(join(shortChain("second", successor, true)...), successor.Public().String(), v.Key.String(), 1)},
		{"a run that has not ended", "broken", "", join(shortChain("second", auditor, false)...)},
		{"a line after the seal", "broken", "", good + join(own[0])},
		{"a member after the proof", "broken", "", strings.TrimSuffix(good, "}\n") + `,"entries":9}` + "\n"},
		{"the proof of another leaf", "broken", "", with(own, must(trees[2].Prove(origin, auditor)))},
		{"the index changed", "broken", "", changed(func(p *event.Inclusion) { p.Index-- })},
		{"a hash too many", "broken", "", changed(func(p *event.Inclusion) { p.Hashes = append(slices.Clone(p.Hashes), leaf(0)) })},
		{"the checkpoint's size changed", "broken", "", changed(func(p *event.Inclusion) { p.Checkpoint = strings.Replace(p.Checkpoint, "\n6\n", "\n7\n", 1) })},
		{"the checkpoint's key swapped", "broken", "", changed(func(p *event.Inclusion) { p.Key = successor.Public() })},
	}
	return v
}

func TestTheVectorsAreWhatBaileyWrites(t *testing.T) {
	var want bytes.Buffer
	encoder := json.NewEncoder(&want)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(makeVectors())
	if err == nil && *update {
		err = os.WriteFile(vectorsPath, want.Bytes(), 0o644)
	}
	if err != nil || !bytes.Equal(must(os.ReadFile(vectorsPath)), want.Bytes()) {
		t.Fatalf("the formats differ from %s: %v", vectorsPath, err)
	}
}

func TestEachVectorGetsItsVerdict(t *testing.T) {
	var v vectors
	if err := json.Unmarshal(must(os.ReadFile(vectorsPath)), &v); err != nil || len(v.Exports) == 0 {
		t.Fatal(err)
	}
	for _, want := range v.Exports {
		got := exportVector{Name: want.Name, Export: want.Export, Verdict: "verified"}
		switch head, err := chain.Verify(strings.NewReader(want.Export)); {
		case problem.Is(err, chain.Broken):
			got.Verdict = "broken"
		case problem.Is(err, chain.Incomplete):
			got.Verdict = "incomplete"
		case err != nil:
			t.Fatal(err)
		case *head.Signer != v.Key:
			got.Verdict = "wrong_key"
		case head.Placed == nil:
			got.Proof = "none"
		case head.Placed.Signer == v.Key:
			got.Proof = "key"
		default:
			got.Proof = "other"
		}
		if got != want {
			t.Errorf("%s: got %s with the proof %q", want.Name, got.Verdict, got.Proof)
		}
	}
}
