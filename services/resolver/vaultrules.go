package resolver

import (
	"errors"
	"slices"

	"github.com/bailey-runtime/bailey/internal/vault"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// holdings are the runs that have a box, or are about to, and were admitted with secrets.
type holdings map[event.Key]holding

type holding struct {
	box     event.Box
	secrets []manifest.SecretName
}

func holdingsOf(open []*fold.Run) holdings {
	held := holdings{}
	for _, run := range open {
		if run.Held() && len(run.Admission.Effective.Secrets) > 0 {
			held[run.Key] = holding{box: run.Box(), secrets: run.Admission.Effective.Secrets}
		}
	}
	return held
}

// entitle returns why the request must be refused, if it must.
func (h holdings) entitle(r vault.Request, fleet roster.Roster) error {
	if err := fleet.Vouch(trust.Claim{Service: trust.Perimeter, Key: r.Signer, At: trust.Now, Host: string(r.Box.Holder.Host)}); err != nil {
		return err
	}
	terms, enrolled := fleet.Tenants[r.Tenant]
	switch run, held := h[r.Key]; {
	case !enrolled || terms.Revoked:
		return errors.New("the tenant is not on the roster")
	case !held || run.box != r.Box:
		return errors.New("that box does not hold a run with secrets")
	case !slices.Contains(run.secrets, r.Name):
		return errors.New("the run was not admitted with it")
	}
	return nil
}
