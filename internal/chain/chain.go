// Package chain builds and verifies a run's hash chain. It can add to a chain
// and close it; it has no way to edit or remove an entry.
//
// An entry is one line of JSON whose last member is "hash". With that member
// and the comma before it taken out, the line is L, and
//
//	hash = SHA-256("bailey.audit.entry.v1" 0x00 L)
//
// The hash is over bytes, never over a re-encoding, so nothing rides along
// unhashed. "seq" counts from 0, and "prev_hash" is the hash of the entry
// before, or 64 zeros. The seal is a signature as in package trust, with the
// context "bailey.audit.seal.v1" and the body
//
//	tenant "\n" run "\n" entries "\n" head "\n"
package chain

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const (
	entryDomain = "bailey.audit.entry.v1\x00"
	sealContext = "bailey.audit.seal.v1"
)

// Head is the end of a chain. With only its Key set it is an empty chain.
type Head struct {
	Key     event.Key
	Entries uint64
	Hash    digest.Digest
	// StreamSeq is the position, in the stream of runs, of the last message chained.
	StreamSeq uint64
	// Ended is true once the run's outcome is in the chain.
	Ended bool
	// Signer is the key that sealed the chain, if one has.
	Signer *trust.PublicKey
	// Placed is set by Verify, if the seal came with a proof.
	Placed *Placed
}

// Link returns e as the next entry of the chain.
func (h Head) Link(e event.Entry) (event.Entry, error) {
	e.Version, e.Key, e.Seq, e.PrevHash, e.Hash = event.ChainVersion, h.Key, h.Entries, h.Hash, digest.Digest{}
	unhashed, err := event.Marshal(e)
	e.Hash = digest.Of([]byte(entryDomain), unhashed)
	return e, err
}

// Seal returns the seal that closes the chain here.
func (h Head) Seal(signer trust.Signer) event.Seal {
	return event.Seal{
		Version: event.ChainVersion, Key: h.Key, Entries: h.Entries, Head: h.Hash,
		Signature: signer.Sign(sealContext, h.statement()),
	}
}

func (h Head) statement() []byte {
	return fmt.Appendf(nil, "%s\n%s\n%d\n%s\n", h.Key.Tenant, h.Key.Run, h.Entries, h.Hash)
}

// Next checks that line continues the chain, and returns the new head and
// what the line holds: an event.Entry or an event.Seal. A head with no key
// takes it from its first entry.
func (h Head) Next(line []byte) (Head, event.Data, error) {
	if h.Signer != nil {
		return h, nil, errors.New("it comes after the seal")
	}
	var both struct {
		event.Entry
		Seal *trust.Signature `json:"seal"`
	}
	if err := json.Unmarshal(line, &both); err != nil {
		return h, nil, fmt.Errorf("it is neither an entry nor a seal: %w", err)
	}
	if both.Version != event.ChainVersion {
		return h, nil, fmt.Errorf("its format is version %d, and this Bailey reads version %d", both.Version, event.ChainVersion)
	}
	if both.Seal != nil {
		return h.close(line, *both.Seal)
	}
	return h.extend(line, both.Entry)
}

func (h Head) extend(line []byte, e event.Entry) (Head, event.Data, error) {
	rest, last := bytes.CutSuffix(line, fmt.Appendf(nil, `,"hash":"%s"}`, e.Hash))
	switch {
	case !last || digest.Of([]byte(entryDomain), rest, []byte("}")) != e.Hash:
		return h, nil, fmt.Errorf("entry %d does not match its hash, so it was edited", e.Seq)
	case e.Key != h.Key && h.Key != event.Key{}:
		return h, nil, fmt.Errorf("it belongs to the run %.100q", e.Key)
	case e.Seq != h.Entries:
		return h, nil, fmt.Errorf("entry %d stands where entry %d should, so entries were dropped or reordered", e.Seq, h.Entries)
	case e.PrevHash != h.Hash:
		return h, nil, fmt.Errorf("entry %d does not link to the one before it", e.Seq)
	case h.Ended:
		return h, nil, fmt.Errorf("entry %d comes after the run's end", e.Seq)
	}
	return Head{Key: e.Key, Entries: h.Entries + 1, Hash: e.Hash, StreamSeq: e.Message.Sequence, Ended: endsRun(e)}, e, nil
}

func endsRun(e event.Entry) bool {
	var envelope struct{ Type event.Type }
	return e.Verdict == event.Accepted && e.Message.Subject == e.EventSubject(trust.Supervisor) &&
		json.Unmarshal(e.Event, &envelope) == nil && envelope.Type == event.TypeOf(event.RunEnded{})
}

func (h Head) close(line []byte, signature trust.Signature) (Head, event.Data, error) {
	seal := event.Seal{Version: event.ChainVersion, Key: h.Key, Entries: h.Entries, Head: h.Hash, Signature: signature}
	want, err := event.Marshal(seal)
	if err != nil || !bytes.Equal(line, want) {
		return h, nil, fmt.Errorf("the seal is not that of the %d entries before it", h.Entries)
	}
	key, err := signature.Verify(sealContext, h.statement())
	if err != nil {
		return h, nil, fmt.Errorf("the seal is not genuine: %w", err)
	}
	if !h.Ended {
		return h, nil, errors.New("the seal closes a run that has no outcome")
	}
	h.Signer = &key
	return h, seal, nil
}
