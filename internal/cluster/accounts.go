package cluster

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// accountName names a NATS account. No message crosses between two but by an import.
type accountName string

const (
	system   accountName = "system"
	services accountName = "services"
	// ledger has no users. Its claims change with every change, and so show up a stale copy of the directory.
	ledger accountName = "ledger"
	// fleetReaders share a copy of every chain. "readers/T" has those of one tenant, like "tenant/T".
	fleetReaders accountName = "readers"
)

func tenantAccount(tenant event.Tenant) accountName { return accountName("tenant/" + tenant) }

// tenant is whose chains the account holds, if one tenant's.
func (a accountName) tenant() event.Tenant {
	_, tenant, _ := strings.Cut(string(a), "/")
	return event.Tenant(tenant)
}

func (a accountName) isTenant() bool { return a == tenantAccount(a.tenant()) }

func (c Issued) account() accountName {
	switch {
	case c.Role == member.Tenant:
		return tenantAccount(c.Tenant)
	case c.Role == member.Reader && c.Tenant != "":
		// In the tenant's own account a reader would hear the replies that carry its files.
		return fleetReaders + "/" + accountName(c.Tenant)
	case c.Role == member.Reader:
		return fleetReaders
	}
	return services
}

// outside lists the accounts of tenants and readers.
func (s *state) outside() (names []accountName) {
	for _, c := range s.Credentials {
		if name := c.account(); name != services {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// accounts lists all, in an order in which a server can take them.
func (s *state) accounts() []accountName {
	return slices.Concat([]accountName{ledger, system}, s.outside(), []accountName{services})
}

// used reports whether an account has a credential that is not revoked.
func (s *state) used(name accountName) bool {
	return slices.ContainsFunc(s.Credentials, func(c Issued) bool { return !c.Revoked && c.account() == name })
}

// What one tenant, or the readers of one scope, may take of the servers.
const (
	maxConnections   = 1024
	maxSubscriptions = 1024
	maxConsumers     = 1024
	maxPayload       = 1 << 20
	// always is later than any user was issued.
	always = 1 << 40
)

// originAPI is where a mirror finds the services' JetStream API.
const originAPI = "$JS.origin.API"

// feedSubject carries an account's copies. NATS takes no reply subject under $JS.
func feedSubject(feed string) string { return "$JS.mirror." + feed }

func (s *state) claims(r root, name accountName) *jwt.AccountClaims {
	claims := jwt.NewAccountClaims(r.id(name))
	claims.Name = string(name)
	if name == ledger {
		text, _ := json.Marshal(state{Tenants: s.Tenants, Credentials: s.Credentials}) // else the state cannot be saved either
		claims.Description = digest.Of(text).String()
	}
	if name == system || name == ledger {
		return claims
	}
	// Each stream has its own bound, so that a tenant whose files fill theirs still gets its chains.
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	for _, c := range s.Credentials {
		if c.Revoked && c.account() == name {
			claims.RevokeAt(c.User, time.Unix(always, 0))
		}
	}
	if name == services {
		s.wireServices(r, claims)
		return claims
	}
	claims.Limits.Conn, claims.Limits.Subs, claims.Limits.Payload = maxConnections, maxSubscriptions, maxPayload
	claims.Limits.Consumer, claims.Limits.LeafNodeConn = maxConsumers, 0
	// The operator made the consumer, filter and all. The account can only rewind it and acknowledge.
	origin, feed := r.id(services), r.feed(name)
	reset := ".CONSUMER.RESET." + event.AuditStream + "." + feed
	claims.Imports.Add(
		&jwt.Import{Account: origin, Type: jwt.Stream, Subject: jwt.Subject(feedSubject(feed))},
		&jwt.Import{Account: origin, Type: jwt.Service, Subject: jwt.Subject(ownAPI + reset), LocalSubject: jwt.RenamingSubject(originAPI + reset)},
		&jwt.Import{Account: origin, Type: jwt.Service, Subject: jwt.Subject("$JS.FC." + event.AuditStream + "." + feed + ".*")},
	)
	if name.isTenant() {
		every := name.tenant().Every()
		for _, subject := range []string{every.RequestSubject(), every.DoorSubject("*")} {
			claims.Imports.Add(&jwt.Import{Account: origin, Type: jwt.Service, Subject: jwt.Subject(subject)})
		}
		claims.Exports = tenantExports(name.tenant())
	}
	return claims
}

// tenantExports need no token: only the operator can write an import.
func tenantExports(tenant event.Tenant) jwt.Exports {
	export := func(subject string, replies jwt.ResponseType) *jwt.Export {
		return &jwt.Export{Type: jwt.Service, Subject: jwt.Subject(subject), ResponseType: replies}
	}
	return jwt.Exports{
		export(ownAPI+".STREAM.>", jwt.ResponseTypeSingleton),
		export(ownAPI+".CONSUMER.>", jwt.ResponseTypeStream),
		export("$O."+blob.Bucket(string(tenant))+".>", jwt.ResponseTypeSingleton),
		export(tenant.Every().OutputSubject(), jwt.ResponseTypeSingleton),
		export(tenant.Every().ReaderSubject(), jwt.ResponseTypeStream),
	}
}

func (s *state) wireServices(r root, claims *jwt.AccountClaims) {
	claims.Exports.Add(
		&jwt.Export{Type: jwt.Service, Subject: jwt.Subject(everyRun.RequestSubject())},
		&jwt.Export{Type: jwt.Service, Subject: jwt.Subject(everyRun.DoorSubject("*"))},
		&jwt.Export{Type: jwt.Stream, Subject: jwt.Subject(feedSubject("*"))},
		&jwt.Export{Type: jwt.Service, Subject: ownAPI + ".CONSUMER.RESET." + event.AuditStream + ".*"},
		&jwt.Export{Type: jwt.Service, Subject: "$JS.FC." + event.AuditStream + ".*.*"},
	)
	for _, terms := range s.tenants() {
		id := r.id(tenantAccount(terms.Name))
		for _, export := range tenantExports(terms.Name) {
			imported := &jwt.Import{Account: id, Type: jwt.Service, Subject: export.Subject}
			if call, is := strings.CutPrefix(string(export.Subject), ownAPI); is {
				imported.LocalSubject = jwt.RenamingSubject(bus.TenantAPI(terms.Name) + call)
			}
			claims.Imports.Add(imported)
		}
	}
}

// date gives each account whose claims have changed a new edition.
func (s *state) date(r root, now time.Time) error {
	for _, name := range s.accounts() {
		text, err := json.Marshal(s.claims(r, name))
		if err != nil {
			return err
		}
		if last, claims := s.Accounts[name], digest.Of(text); last.Claims != claims {
			s.Accounts[name] = edition{Claims: claims, IssuedAt: max(now.Unix(), last.IssuedAt+1)}
		}
	}
	return nil
}

// redate makes every account later than any that a server has from before now.
func (s *state) redate(now time.Time) {
	for name, last := range s.Accounts {
		// A burst of changes runs ahead of the clock, by a second each.
		s.Accounts[name] = edition{Claims: last.Claims, IssuedAt: max(now.Add(24*time.Hour).Unix(), last.IssuedAt+1)}
	}
}

func (s *state) token(r root, name accountName) (string, error) {
	return r.sign(s.claims(r, name), s.Accounts[name])
}
