package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// AuditorKeys returns the keys that may seal chains, and whether they came from
// this user's home, credential or Options.Key rather than from the bus.
func (c *Client) AuditorKeys() (keys []trust.PublicKey, pinned bool) {
	if only, ok := c.keys.(oneAuditor); ok {
		return []trust.PublicKey{only.key}, true
	}
	return c.roster.Now().Keys(trust.Auditor), c.pinned
}

// oneAuditor believes no auditor but one.
type oneAuditor struct {
	trust.Verifier
	key trust.PublicKey
}

func (o oneAuditor) Vouch(claim trust.Claim) error {
	if claim.Service == trust.Auditor && claim.Key != o.key {
		return fmt.Errorf("it is signed by %.12s, which is not the auditor's key that was named", claim.Key)
	}
	return o.Verifier.Vouch(claim)
}

func (c *Client) learnKeys(ctx context.Context, pin *trust.PublicKey) error {
	base, err := c.baseKeys(ctx)
	if err != nil {
		return err
	}
	watch := fleet.Watch
	if c.member != nil && c.member.Outside() {
		watch = fleet.WatchCopies
	}
	// It ends with the connection.
	c.roster = watch(context.WithoutCancel(ctx), c.bus, base)
	c.keys = c.roster
	if c.member != nil {
		ctx, cancel := context.WithTimeout(ctx, publishLimit)
		defer cancel()
		if err := bus.Retry(ctx, func() error { return c.roster.Refresh(ctx) }); err != nil {
			return problem.Failed("bus_unusable", "cannot read the fleet's keys: %v", err).
				Fix("check that most of the NATS servers are up, and that the operator has run `bailey cluster apply`")
		}
	}
	if pin == nil {
		return nil
	}
	if known, _ := c.AuditorKeys(); !slices.Contains(known, *pin) {
		return wrongKey(known, *pin)
	}
	c.keys, c.pinned = oneAuditor{Verifier: c.roster, key: *pin}, true
	return nil
}

// baseKeys prefers the credential's keys, and then the home's if they are this
// bus's. Otherwise it takes the bus's word, which only a pinned key makes worth anything.
func (c *Client) baseKeys(ctx context.Context) (ring trust.Keyring, err error) {
	if c.member != nil {
		c.pinned = true
		return c.member.Keyring(), nil
	}
	if c.home != "" {
		ring, err = keys.Trusted(c.home.Keys())
	}
	if err != nil && (c.daemon != nil || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	if c.pinned = ring != nil; c.daemon != nil {
		return ring, nil
	}
	announced, signer, err := c.announcedKeys(ctx)
	if announced != nil && !slices.Contains(ring[trust.Auditor], signer) {
		ring, c.pinned = announced, false
		ring[trust.Auditor] = []trust.PublicKey{signer}
	}
	return ring, err
}

func (c *Client) announcedKeys(ctx context.Context) (ring trust.Keyring, signer trust.PublicKey, err error) {
	// Services that were started a moment ago get time to appear.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err = bus.Retry(ctx, func() error {
		m, err := c.bus.Last(ctx, bus.State.Stream(), bus.State.Subject(bus.KeyringKey))
		if err != nil {
			return err
		}
		if signer, err = m.Signature().Verify(m.Subject, m.Data); err == nil && json.Unmarshal(m.Data, &ring) == nil && ring != nil {
			return nil
		}
		if ring = nil; !c.pinned {
			return errors.New("no auditor has announced itself")
		}
		return nil
	})
	if err != nil {
		err = problem.Failed("no_services", "Bailey's services have not run on this NATS server: %v", err).
			Fix("start them with `bailey serve all --server URL`")
	}
	return ring, signer, err
}
