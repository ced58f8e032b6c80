package cluster

import (
	"slices"

	"github.com/nats-io/jwt/v2"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const (
	ownAPI = "$JS.API"
	blobs  = "$O.*.>"
	// The keys among the leases that are no host's.
	echoKey, auditorKey = "_echo", "_auditor"
	vaultRequests       = "bailey.vault.>"
	// acrossAccounts is where an answer goes whose question came from another account.
	acrossAccounts = "_R_.>"
)

var (
	everyRun   = event.Key{Tenant: "*", Run: "*"}
	tenantsAPI = bus.TenantAPI("*")
)

// rights lists all that a credential may do on the bus.
//
// Nobody gets NATS's allow_responses: a user who can ask itself a question could
// then publish anywhere. For the same reason no service gets a direct get.
func rights(c Issued) jwt.Permissions {
	if c.Role == member.Tenant {
		return tenantRights(c.Tenant)
	}
	if c.Role == member.Reader {
		return jwt.Permissions{Pub: jwt.Permission{Allow: browse()}, Sub: jwt.Permission{Allow: []string{"_INBOX.>"}}}
	}
	var p jwt.Permissions
	p.Sub.Allow.Add(member.Inbox(c.Role, c.Name) + ".>")
	for _, stream := range []string{event.RunsStream, event.AuditStream, bus.Hosts.Stream(), bus.State.Stream()} {
		p.Pub.Allow.Add(read(ownAPI, stream)...)
	}
	// A blob store's name holds its tenant's, so it is allowed as "any stream but".
	tenantStreams := func(but ...string) {
		p.Pub.Allow.Add(append(fetch(tenantsAPI, "*"), purge(tenantsAPI, "*"), blobs)...)
		for _, stream := range append(but, event.AuditStream) {
			p.Pub.Deny.Add(append(fetch(tenantsAPI, stream), purge(tenantsAPI, stream))...)
		}
	}
	switch service := trust.Service(c.Role); service {
	case trust.Checker:
		p.Pub.Allow.Add(everyRun.EventSubject(service))
		tenantStreams(bus.Secrets.Stream(), event.InputStream, event.OutputStream)
	case trust.Resolver:
		p.Pub.Allow.Add(everyRun.EventSubject(service), bus.Hosts.Subject(echoKey), member.Inbox(worker, ">"))
		p.Pub.Allow.Add(fetch(tenantsAPI, bus.Secrets.Stream())...)
		p.Sub.Allow.Add(vaultRequests)
	case trust.Perimeter:
		p.Pub.Allow.Add(everyRun.EventSubject(service), event.AsideSubject(service), bus.Hosts.Subject(c.Name), everyRun.OutputSubject(), vaultRequests)
		// It asks a run's readers, is one of a child's, and answers the operator's probes.
		p.Pub.Allow.Add(everyRun.ReaderSubject(), member.Inbox(worker, ">"), member.Inbox(member.Operator, ">"))
		p.Sub.Allow.Add(everyRun.ReaderSubject(), host.ProbeSubject, everyRun.DoorSubject("*"))
		p.Pub.Allow.Add(acrossAccounts)
		p.Pub.Allow.Add(slices.Concat(read(tenantsAPI, event.InputStream), read(tenantsAPI, event.OutputStream))...)
		tenantStreams(bus.Secrets.Stream())
	case trust.Supervisor:
		p.Pub.Allow.Add(everyRun.EventSubject(service), everyRun.RequestSubject(), bus.Hosts.Subject(echoKey))
		tenantStreams()
	case trust.Auditor:
		p.Pub.Allow.Add(everyRun.AuditSubject(), event.AsideSubject(service), bus.State.Subject(">"), bus.Hosts.Subject(auditorKey), bus.Hosts.Subject(echoKey))
	case trust.Operator:
		p.Pub.Allow.Add(event.RosterSubject, everyRun.RequestSubject(), everyRun.DoorSubject("*"), host.ProbeSubject, member.Inbox(worker, ">"))
		p.Sub.Allow.Add(everyRun.ReaderSubject())
		p.Pub.Allow.Add(slices.Concat(read(ownAPI, event.AsideStream), read(tenantsAPI, event.OutputStream))...)
		tenantStreams()
	}
	return p
}

// tenantRights keep a tenant from harming itself. Its account keeps it from the others.
func tenantRights(tenant event.Tenant) jwt.Permissions {
	var p jwt.Permissions
	every := tenant.Every()
	p.Pub.Allow.Add(every.RequestSubject(), every.InputSubject(), every.DoorSubject("*"), blobs, bus.Secrets.Subject("*"), purge(ownAPI, "*"))
	// A probe goes nowhere, and is told so at once.
	p.Pub.Allow.Add(append(browse(), acrossAccounts, host.ProbeSubject)...)
	p.Sub.Allow.Add("_INBOX.>", every.ReaderSubject())
	return p
}

// browse is what stock clients need to read every stream of their own account.
func browse() []string {
	return append(fetch(ownAPI, "*"), ownAPI+".INFO", ownAPI+".STREAM.NAMES", ownAPI+".STREAM.LIST",
		ownAPI+".DIRECT.GET.>", ownAPI+".CONSUMER.>", "$JS.ACK.>", "$JS.FC.>")
}

func fetch(api, stream string) []string {
	return []string{api + ".STREAM.INFO." + stream, api + ".STREAM.MSG.GET." + stream}
}

func read(api, stream string) []string {
	return append(fetch(api, stream), api+".CONSUMER.CREATE."+stream+".>", api+".CONSUMER.INFO."+stream+".*",
		api+".CONSUMER.MSG.NEXT."+stream+".*", api+".CONSUMER.DELETE."+stream+".*")
}

func purge(api, stream string) string { return api + ".STREAM.PURGE." + stream }
