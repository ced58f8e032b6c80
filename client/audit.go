package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Verification describes a chain that is whole and sealed.
type Verification struct {
	RunID   event.RunID     `json:"run_id"`
	Tenant  event.Tenant    `json:"tenant"`
	Entries uint64          `json:"audit_entries"`
	Head    digest.Digest   `json:"audit_head"`
	Signer  trust.PublicKey `json:"signer"`
	// Authenticated is true if Signer was known beforehand. Otherwise anyone
	// could have made the whole chain, with a key of their own.
	Authenticated bool `json:"audit_authenticated"`
	// Proof is set for an exported log whose seal has one.
	Proof *Proof `json:"proof,omitempty"`
	// Descendants is empty for an exported log, which holds one chain.
	Descendants
}

// Proof places a seal in the log over all chains.
type Proof struct {
	chain.Placed
	// Authenticated is true if the checkpoint's signer was known beforehand.
	Authenticated bool `json:"authenticated"`
}

// ProvedBy fails unless the seal has a proof whose checkpoint this key signed.
func (v Verification) ProvedBy(key trust.PublicKey) error {
	if v.Proof == nil {
		return noProof()
	}
	if v.Proof.Signer != key {
		return problem.Refused("wrong_key", "the checkpoint is signed by %s, not %s", v.Proof.Signer, key).
			Fix("check --proof-key against the auditors' keys; if it is right, do not trust this proof")
	}
	v.Proof.Authenticated = true
	return nil
}

// Exported says what an export holds.
type Exported struct {
	Status
	// Proved is true if the seal's line has its proof.
	Proved bool
}

func verification(head chain.Head, authenticated bool) Verification {
	return Verification{
		RunID: head.Key.Run, Tenant: head.Key.Tenant, Entries: head.Entries, Head: head.Hash,
		Signer: *head.Signer, Authenticated: authenticated,
	}
}

// Export writes the run's chain as far as it goes, one entry a line and the
// seal last, with its proof unless that fails to come within some seconds. A
// broken chain is written whole too, as evidence, and is an error.
func (r *Run) Export(ctx context.Context, w io.Writer) (Exported, error) {
	out := bufio.NewWriter(w)
	var seal []byte
	rec, err := r.read(ctx, func(l trail.Line) error {
		if l.Seal {
			seal = l.Text
			return nil
		}
		return writeLine(out, l.Text)
	})
	var proof *event.Inclusion
	if seal != nil && err == nil {
		if proof, err = r.proof(ctx, seal, rec.SealedAt); proof != nil && err == nil {
			seal, err = chain.WithProof(seal, *proof)
		}
	}
	return Exported{Status: rec.status(), Proved: proof != nil}, cmp.Or(writeLine(out, seal), out.Flush(), err)
}

func writeLine(w io.Writer, text []byte) error {
	if text == nil {
		return nil
	}
	_, err := w.Write(append(slices.Clip(text), '\n'))
	return err
}

// Verify checks the run's chain on the bus, and those of all runs below it. One
// that is broken, not yet sealed, or not the one that its parent recorded, is
// an error of class PreconditionFailed.
func (r *Run) Verify(ctx context.Context) (Verification, error) {
	var below Descendants
	head, err := r.verifyFamily(ctx, digest.Digest{}, &below)
	if err != nil {
		return Verification{}, err
	}
	v := verification(head, r.c.pinned)
	v.Descendants = below
	return v, nil
}

// VerifyLog checks an exported chain, with no daemon. Of options it uses Key,
// which the seal must then be by, and Home, whose auditor counts as known.
func VerifyLog(log io.Reader, options Options) (Verification, error) {
	head, err := chain.Verify(log)
	if err != nil {
		return Verification{}, err
	}
	if options.Key != nil {
		if *options.Key != *head.Signer {
			return Verification{}, wrongKey([]trust.PublicKey{*head.Signer}, *options.Key)
		}
		return exported(head, []trust.PublicKey{*options.Key}), nil
	}
	var known trust.Keyring
	if dir, err := home.Find(options.Home); err == nil {
		if known, err = keys.Trusted(dir.Keys()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Verification{}, err
		}
	}
	return exported(head, known[trust.Auditor]), nil
}

func exported(head chain.Head, known []trust.PublicKey) Verification {
	v := verification(head, slices.Contains(known, *head.Signer))
	if head.Placed != nil {
		v.Proof = &Proof{Placed: *head.Placed, Authenticated: slices.Contains(known, head.Placed.Signer)}
	}
	return v
}

func wrongKey(found []trust.PublicKey, want trust.PublicKey) error {
	return problem.Refused("wrong_key", "the auditor's key is %v, not %s", found, want).
		Fix("check --key against what `bailey doctor` shows where the auditor runs; if it is right, do not trust this record")
}

// Ignored returns the notes, oldest first, on messages that the services set aside.
func (c *Client) Ignored(ctx context.Context) ([]event.MessageIgnored, error) {
	if c.outside() {
		return nil, problem.Refused(NotPermitted, "the messages that were set aside are those of all tenants, and so the operator's to read").
			Fix("use the operator's credential; what was wrong with a message about an open run is in that run's chain")
	}
	notes := []event.MessageIgnored{}
	err := c.bus.Scan(ctx, bus.Query{Stream: event.AsideStream}, func(m bus.Message) error {
		for _, by := range trust.Services() {
			if m.Subject != event.AsideSubject(by) || m.SignedBy(c.keys, by, trust.Ever) != nil {
				continue
			}
			e, _ := event.Decode(event.Key{}, by, m.Data) // without a note there is nothing to show
			if note, ok := e.Data.(event.MessageIgnored); ok {
				notes = append(notes, note)
			}
		}
		return nil
	})
	return notes, c.explain(err)
}
