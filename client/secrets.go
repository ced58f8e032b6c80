package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// SecretOnRecord is the reason given when a request holds the value of one of its secrets.
const SecretOnRecord problem.Reason = "secret_on_record"

func (c *Client) secrets() secrets.Store { return secrets.Store{Dir: c.home.Secrets()} }

// findSecrets returns what must be lent to the run. Only the local daemon takes
// a loan: elsewhere the caller's variables are looked at just to keep them off the record.
func (r *Run) findSecrets(ctx context.Context, job Job) (loans []secrets.Secret, err error) {
	caller := secrets.Caller{Store: r.c.secrets(), Tenant: r.key.Tenant, Getenv: job.Getenv}
	if caller.Getenv == nil {
		caller.Getenv = os.Getenv
	}
	for _, name := range job.Manifest.Secrets {
		var found secrets.Found
		switch {
		case r.c.daemon != nil:
			found, err = caller.Find(name)
		case r.c.member != nil:
			found.Secret, err = r.c.Secret(ctx, name)
		}
		if err != nil {
			return nil, err
		}
		if found.Hosts != nil {
			r.Notices = append(r.Notices, notices(job.Manifest, found)...)
		}
		if err := job.keepsOffRecord(name, found.Value.Reveal(), strings.TrimSpace(caller.Getenv(string(name)))); err != nil {
			return nil, err
		}
		if found.InEnv {
			loans = append(loans, found.Secret)
		}
	}
	for _, known := range secrets.WellKnown() {
		if value := strings.TrimSpace(caller.Getenv(string(known.Name))); len(value) >= secrets.MinValueSize && slices.Contains(job.Env, string(known.Name)+"="+value) {
			r.Notices = append(r.Notices, fmt.Sprintf("--env puts your %s in the box and on the record; --secret %[1]s would keep it out of both", known.Name))
		}
	}
	return loans, nil
}

func (job Job) keepsOffRecord(name manifest.SecretName, values ...string) error {
	if slices.ContainsFunc(job.Env, sets(name)) {
		return problem.Invalid(SecretOnRecord, "--env sets %s, which is the variable of a secret", name).
			Fix("leave that --env out; the box finds the secret's placeholder there")
	}
	goal := []string{job.Manifest.Goal.Description}
	if signal := job.Manifest.Goal.DoneSignal; signal != nil {
		goal = append(goal, *signal)
	}
	arguments, sources := job.program().Command(), job.sources()
	for _, part := range []struct {
		name  string
		texts []string
	}{{"a variable", job.Env}, {"an argument", arguments}, {"the Lex program", sources}, {"the goal", goal}} {
		for _, value := range values {
			holds := func(text string) bool { return strings.Contains(text, value) }
			if len(value) >= secrets.MinValueSize && slices.ContainsFunc(part.texts, holds) {
				return problem.Invalid(SecretOnRecord, "%s holds the value of the secret %s, which would go into the box and on the record", part.name, name).
					Fix("write %s in its place, or let the box expand $%s, in single quotes", name.Placeholder(), name)
			}
		}
	}
	return nil
}

func sets(name manifest.SecretName) func(pair string) bool {
	return func(pair string) bool { return strings.HasPrefix(pair, string(name)+"=") }
}

// withoutSecrets drops the pairs that set the variable of one of m's secrets.
func withoutSecrets(env []string, m manifest.Manifest) []string {
	env = slices.Clone(env)
	for _, name := range m.Secrets {
		env = slices.DeleteFunc(env, sets(name))
	}
	return env
}

func notices(m manifest.Manifest, found secrets.Found) (lines []string) {
	if found.Shadows {
		lines = append(lines, fmt.Sprintf("using the stored %s, which differs from the one in your environment", found.Name))
	}
	reach := m.EgressPolicy()
	if !slices.ContainsFunc(found.Hosts, reach.Reaches) {
		return append(lines, fmt.Sprintf("%s is of no use: the run can reach none of its hosts, such as %s", found.Name, found.Hosts[0]))
	}
	known, _ := secrets.Lookup(found.Name)
	if _, capped := m.Budget.Money(); !capped || found.Metered || known.Free {
		return lines
	}
	var uncovered []string
	for _, host := range found.Hosts {
		if !charged(m).CoversPart(host, reach) {
			uncovered = append(uncovered, host.String())
		}
	}
	if uncovered != nil {
		lines = append(lines, fmt.Sprintf("the money cap does not cover what %s spends at %s; if that is a model API, add --meter",
			found.Name, strings.Join(uncovered, ", ")))
	}
	return lines
}

// charged is the hosts that are metered, or take only requests that have a price.
func charged(m manifest.Manifest) egress.Policy {
	hosts := slices.Concat(m.Metered, secrets.ProviderHosts())
	unpriced := slices.DeleteFunc(slices.Clone(m.HTTP), func(r route.Rule) bool {
		return r.Price != nil || r.Class == route.IrreversibleConsequential
	})
	for _, rule := range m.HTTP {
		if !unpriced.Restricts(rule.Host) {
			hosts = append(hosts, rule.Host)
		}
	}
	return egress.Policy{Entries: hosts}
}

// lend leaves nothing lent if it, or then, fails.
func (r *Run) lend(loans []secrets.Secret, then func() error) (err error) {
	r.lent = len(loans) > 0
	for _, loan := range loans {
		if err = r.c.secrets().Lend(r.key, loan); err != nil {
			break
		}
	}
	if err == nil {
		err = then()
	}
	if err != nil && r.lent {
		err = errors.Join(err, r.c.secrets().Release(r.key))
	}
	return err
}

// releaseIfRefused forgets what was lent to a run that no perimeter will see.
func (r *Run) releaseIfRefused(data event.Data) {
	if _, refused := data.(event.RunRefused); refused && r.lent {
		_ = r.c.secrets().Release(r.key) // The daemon sweeps up what is left.
	}
}
