package vault

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// askEvery is how long a worker listens before it asks again. Answers to earlier tries still count.
const askEvery = time.Second

// Worker asks the resolvers for secrets.
type Worker struct {
	Bus    *bus.Bus
	Signer trust.Signer
	Keys   trust.Verifier
	Log    zerolog.Logger
}

// Fetch returns the secret, or a resolver's word that it is missing or
// unreadable. Whatever else happens it asks again, until ctx ends: if the box is
// really no longer this worker's, its own fold will say so.
func (w Worker) Fetch(ctx context.Context, want Want) (secrets.Secret, error) {
	q, err := newQuestion(w.Signer, want)
	if err != nil {
		return secrets.Secret{}, err
	}
	answers, err := w.Bus.Conn.SubscribeSync(w.Bus.Conn.NewInbox())
	if err != nil {
		return secrets.Secret{}, err
	}
	defer answers.Unsubscribe() //nolint:errcheck // fails only with the connection
	q.msg.Reply = answers.Subject
	for try := 0; ctx.Err() == nil; try++ {
		listening, cancel := context.WithTimeout(ctx, askEvery)
		why := w.Bus.Conn.PublishMsg(q.msg)
		// Every replica hears the request, so one that is down or behind delays nothing.
		for listening.Err() == nil {
			msg, err := answers.NextMsgWithContext(listening)
			if err == nil {
				var secret secrets.Secret
				if secret, err = q.read(w.Keys, msg); err == nil || problem.Is(err, secrets.ReasonMissing) || problem.Is(err, secrets.ReasonUnreadable) {
					cancel()
					return secret, err
				}
			} else if !answers.IsValid() {
				<-listening.Done()
			}
			why = cmp.Or(why, err)
		}
		cancel()
		if try%60 == 0 && ctx.Err() == nil {
			w.Log.Warn().AnErr("why", why).Stringer("run", want.Key).Str("secret", string(want.Name)).Msg("waiting for a resolver to hand over a secret")
		}
	}
	return secrets.Secret{}, fmt.Errorf("no resolver had handed over the secret %s yet: %v", want.Name, context.Cause(ctx)) //nolint:errorlint // a halt is not for matching
}
