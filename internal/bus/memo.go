package bus

import (
	"sync"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// The memo holds at most twice so many messages, and twice so many bytes of them.
const (
	memoMessages = 512
	memoBytes    = 1 << 20
)

// memo spares the readers in one process from each checking and decoding the
// same bytes. It holds only what follows from those bytes. Whether a key counts
// is asked every time.
var memo generations

// signedBytes is all that a signature covers, and the signature.
type signedBytes struct {
	subject   string
	body      digest.Digest
	signature trust.Signature
}

type reading struct {
	verifying sync.Once
	signer    trust.PublicKey
	forged    error

	decoding  sync.Once
	event     event.Event
	undecoded error
}

// generations forgets the older half when the newer is full.
type generations struct {
	mu           sync.Mutex
	newer, older map[signedBytes]*reading
	bytes        int
}

func (g *generations) of(subject string, body []byte, signature trust.Signature) *reading {
	size := len(subject) + len(body) + len(signature)
	if size > memoBytes/4 {
		return new(reading)
	}
	id := signedBytes{subject, digest.Of(body), signature}
	g.mu.Lock()
	defer g.mu.Unlock()
	if r := g.newer[id]; r != nil {
		return r
	}
	if r := g.older[id]; r != nil {
		return r
	}
	if g.bytes += size; g.newer == nil || len(g.newer) == memoMessages || g.bytes > memoBytes {
		g.newer, g.older, g.bytes = map[signedBytes]*reading{}, g.newer, size
	}
	g.newer[id] = new(reading)
	return g.newer[id]
}

func (r *reading) verify(m Message) (trust.PublicKey, error) {
	r.verifying.Do(func() { r.signer, r.forged = m.Signature().Verify(m.Subject, m.Data) })
	return r.signer, r.forged
}

func (r *reading) decode(m Message) (event.Event, error) {
	r.decoding.Do(func() {
		key, writer, err := event.ParseSubject(m.Subject)
		if r.undecoded = err; err == nil {
			r.event, r.undecoded = event.Decode(key, writer, m.Data)
		}
	})
	return r.event, r.undecoded
}

func (m Message) reading() *reading { return memo.of(m.Subject, m.Data, m.Signature()) }

// Signer returns the key that signed the message for its subject. It does not say whose key that is.
func (m Message) Signer() (trust.PublicKey, error) { return m.reading().verify(m) }

// Decode reads an event about a run, and does not check who wrote it. Other
// readers get the same event, so nothing that it points to may be changed.
func (m Message) Decode() (event.Event, error) { return m.reading().decode(m) }
