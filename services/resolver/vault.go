package resolver

import (
	"bytes"
	"context"
	"crypto/ecdh"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/internal/vault"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// vaultClerks answer at once, and vaultBacklog requests wait. More are dropped, and asked again.
	vaultClerks  = 8
	vaultBacklog = 1024
	answerLimit  = 5 * time.Second
)

// keeper hands a tenant's secret to the worker that holds a run which was admitted with it.
type keeper struct {
	env  service.Env
	loop *service.Loop
	key  *ecdh.PrivateKey
	held atomic.Pointer[holdings]
}

// openVault must come after the loop has its Decider, and before it runs.
func openVault(ctx context.Context, env service.Env, loop *service.Loop) (stop func(), err error) {
	k := &keeper{env: env, loop: loop}
	if k.key, err = member.VaultKey(env.Member.Dir); err != nil || !bytes.Equal(k.key.PublicKey().Bytes(), env.Member.Vault) {
		return nil, problem.Invalid("bad_credentials", "%s lacks the vault key that its member.json names", env.Member.Dir).
			Fix("copy the whole of the resolver's credential again")
	}
	decide := loop.Decide
	loop.Decide = func(open []*fold.Run, now time.Time) service.Plan {
		k.held.Store(new(holdingsOf(open)))
		return decide(open, now)
	}
	requests := make(chan *nats.Msg, vaultBacklog)
	sub, err := env.Bus.Conn.ChanSubscribe(vault.Subject, requests)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var clerks sync.WaitGroup
	for range vaultClerks {
		clerks.Go(func() { k.serve(ctx, requests) })
	}
	return func() {
		_ = sub.Unsubscribe() // fails only with the connection
		cancel()
		clerks.Wait()
	}, nil
}

func (k *keeper) serve(ctx context.Context, requests <-chan *nats.Msg) {
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-requests:
			// NATS does not check a reply subject, and the asker must not choose where a resolver writes.
			if !strings.HasPrefix(msg.Reply, "_INBOX") {
				continue
			}
			answer, err := k.answer(ctx, msg)
			if err == nil {
				err = msg.RespondMsg(answer)
			}
			if err != nil && ctx.Err() == nil {
				k.env.Log.Warn().Err(err).Msg("left a request for a secret unanswered")
			}
		}
	}
}

// answer fails, and so says nothing, unless it is sure.
func (k *keeper) answer(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	request, err := vault.ReadRequest(msg)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	// A replica that is behind would still believe in a box that was lost, or a key that was revoked.
	if err := k.loop.Sync(ctx); err != nil {
		return nil, err
	}
	log := k.env.Log.With().Stringer("run", request.Key).Str("secret", string(request.Name)).Str("host", string(request.Box.Holder.Host)).Logger()
	if err := k.held.Load().entitle(request, k.env.Roster.Now()); err != nil {
		log.Warn().Err(err).Msg("refused a secret")
		return request.Refuse(k.env.Signer, problem.Refused(vault.ReasonNotEntitled, "this worker may not have the secret %s for run %s", request.Name, request.Run))
	}
	secret, err := vault.Shelf{Bus: k.env.Bus, Tenant: request.Tenant}.Open(ctx, k.key, request.Name)
	if problem.Is(err, secrets.ReasonMissing) || problem.Is(err, secrets.ReasonUnreadable) {
		return request.Refuse(k.env.Signer, problem.From(err))
	} else if err != nil {
		return nil, err
	}
	log.Info().Msg("handed over a secret")
	return request.Grant(k.env.Signer, secret)
}
