package vault

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Subject carries the workers' requests. No stream stores it.
const Subject = "bailey.vault.request"

const maxRequestSize = 4 << 10

// ReasonNotEntitled marks a request that a resolver's fold does not bear out.
const ReasonNotEntitled problem.Reason = "secret_not_entitled"

// Want is one secret, for one box of one run.
type Want struct {
	event.Key
	Box  event.Box           `json:"box"`
	Name manifest.SecretName `json:"name"`
}

// Request is a Want as a worker sends it.
type Request struct {
	Version int `json:"version"`
	Want
	// ReplyKey is the X25519 key to seal the answer to. To replay a request gains nothing without its other half.
	ReplyKey []byte `json:"reply_key"`

	// Signer is the key that signed the request, whoever's that is.
	Signer trust.PublicKey `json:"-"`
	sum    digest.Digest
}

type answer struct {
	Secret  *sealed          `json:"secret,omitempty"`
	Problem *problem.Problem `json:"problem,omitempty"`
}

func (r Request) context() string { return "bailey.vault.answer.v1 " + r.sum.String() }

func (r Request) label() label { return label{r.context(), r.Tenant, r.Name} }

// ReadRequest checks that a request is well formed and matches its signature.
func ReadRequest(msg *nats.Msg) (r Request, err error) {
	if len(msg.Data) > maxRequestSize {
		return Request{}, fmt.Errorf("it is over %d bytes", maxRequestSize)
	}
	signer, err := trust.Signature(msg.Header.Get(trust.Header)).Verify(Subject, msg.Data)
	if err != nil {
		return Request{}, err
	}
	if json.Unmarshal(msg.Data, &r) != nil || r.Version != version || r.Validate() != nil || !r.Box.Holder.Host.Valid() {
		return Request{}, errors.New("it is no request of a version that this Bailey reads")
	}
	r.Signer, r.sum = signer, digest.Of(msg.Data)
	_, err = manifest.ParseSecretName(string(r.Name))
	return r, err
}

// Grant is the answer that hands the secret over.
func (r Request) Grant(resolver trust.Signer, secret secrets.Secret) (*nats.Msg, error) {
	s, err := r.label().seal(r.ReplyKey, secret)
	if err != nil {
		return nil, err
	}
	return r.reply(resolver, answer{Secret: &s})
}

// Refuse is the answer that says why not.
func (r Request) Refuse(resolver trust.Signer, why *problem.Problem) (*nats.Msg, error) {
	return r.reply(resolver, answer{Problem: why.Clipped()})
}

func (r Request) reply(resolver trust.Signer, a answer) (*nats.Msg, error) {
	body, err := json.Marshal(a)
	return bus.Signed(resolver, r.context(), body), err
}

// question is a worker's side of one request.
type question struct {
	Request
	key *ecdh.PrivateKey
	msg *nats.Msg
}

func newQuestion(worker trust.Signer, want Want) (question, error) {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return question{}, err
	}
	q := question{Request: Request{Version: version, Want: want, ReplyKey: key.PublicKey().Bytes()}, key: key}
	body, err := json.Marshal(q.Request)
	q.sum, q.msg = digest.Of(body), bus.Signed(worker, Subject, body)
	return q, err
}

// read returns a *problem.Problem only if a resolver signed it for this very request.
func (q question) read(keys trust.Verifier, msg *nats.Msg) (secrets.Secret, error) {
	claim := trust.Claim{Service: trust.Resolver, At: trust.Now}
	if err := trust.Signature(msg.Header.Get(trust.Header)).Check(keys, claim, q.context(), msg.Data); err != nil {
		return secrets.Secret{}, fmt.Errorf("an answer was no resolver's: %v", err) //nolint:errorlint // must not pass for a refusal
	}
	var a answer
	switch err := json.Unmarshal(msg.Data, &a); {
	case err != nil || (a.Secret == nil) == (a.Problem == nil):
		return secrets.Secret{}, errors.New("a resolver's answer is malformed")
	case a.Problem != nil:
		return secrets.Secret{}, a.Problem
	}
	return q.label().open(q.key, *a.Secret)
}
