package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// TestFleetWalls uses real credentials against a three-node fleet. The tenant acme tries what is rival's.
func TestFleetWalls(t *testing.T) {
	t.Parallel()
	shared := newFleet(t)
	shared.addTenant("acme")
	rival := shared.addTenant("rival", "--grant", "secrets")
	rival.write("ws/plan.txt", "rival-file\n")
	done := rival.exec(strings.NewReader("rival-input\n"), "bailey", boxed("cat plan.txt -; echo new > new.txt", "--workspace", "ws", asJSON)...).exits(0).ended("GoalMet", 0)
	if done.Stdout != "rival-file\nrival-input\n" || !done.Authenticated {
		t.Fatalf("the run gave %+v", done)
	}
	rival.bailey("diff", "last").exits(0).says("+new")
	open := rival.detach("echo waiting; sleep 600")
	rival.logged(open, "waiting")

	for _, wall := range []struct {
		name string
		test func(f *fleet)
	}{
		{"a tenant reads only its own", func(f *fleet) { readsOnlyItsOwn(f, done.RunID) }},
		{"a tenant stops only its own", func(f *fleet) { stopsOnlyItsOwn(f, open) }},
		{"a tenant enters only its own", func(f *fleet) { entersOnlyItsOwn(f, open) }},
		{"a tenant keeps to its ceiling", keepsToItsCeiling},
		{"a tenant writes no verdict", writesNoVerdict},
		{"a tenant adds no entry", addsNoEntry},
		{"readers read chains and nothing else", func(f *fleet) { readersReadChains(f, done.RunID) }},
		{"nobody changes a stream", nobodyChangesAStream},
		{"services keep to their subjects", servicesKeepToTheirSubjects},
		{"the operator acts for any tenant", func(f *fleet) { operatorActsForAnyTenant(f, done.RunID, open) }},
	} {
		t.Run(wall.name, func(t *testing.T) { wall.test(shared.in(t)) })
	}
}

func readsOnlyItsOwn(f *fleet, run string) {
	acme, rival := f.prober("tenant-acme"), f.prober("tenant-rival")
	rival.publish("$KV.bailey_secrets.RIVAL_KEY", "sealed", nil)
	f.as("tenant-acme").box("echo acme-output").exits(0)
	mine, theirs := acme.everything(), rival.everything()
	for _, text := range []string{"bailey.audit.rival." + run, "rival-input", "$O.bailey-blobs-rival.C.", "RIVAL_KEY"} {
		if !strings.Contains(theirs, text) {
			f.t.Errorf("rival cannot read its own %q", text)
		}
	}
	if !strings.Contains(mine, "acme-output") || strings.Contains(strings.ToLower(mine), "rival") {
		f.t.Errorf("acme's account holds:\n%.4000s", mine)
	}
	for _, stream := range []string{"BAILEY_RUNS", "BAILEY_ASIDE", "KV_bailey_hosts", "KV_bailey_state", "OBJ_bailey-blobs-rival"} {
		if answer := acme.ask("$JS.API.STREAM.MSG.GET."+stream, `{"seq":1}`); !strings.Contains(answer, "stream not found") {
			f.t.Errorf("reading %s gave %s", stream, answer)
		}
	}
	acme.publishes(false, "$JS.rival.API.STREAM.INFO.BAILEY_OUTPUT", "$JS.origin.API.CONSUMER.CREATE.BAILEY_AUDIT", "bailey.vault.request", "$SYS.REQ.SERVER.PING")
	acme.subscribes(false, ">", "bailey.audit.rival.*", "bailey.output.rival.*", "bailey.reader.rival.*", "$JS.mirror.*")
	acme.subscribes(true, "bailey.reader.acme.*")

	// The CLI's own check is a courtesy. With that out of the way, the servers refuse.
	f.as("tenant-acme").bailey("ps", "--tenant", "rival", asJSON).exits(2).fails(invalid, "wrong_tenant")
	f.sh(`cp -r "$BAILEY_CLUSTER/members/tenant-acme" "$BAILEY_CLUSTER/members/posing"; sed -i s/acme/rival/ "$BAILEY_CLUSTER/members/posing/member.json"`)
	f.as("posing").bailey("ps").exits(0).omits(run[:8])
	f.as("posing").bailey("logs", run, asJSON).exits(8).fails(refused, "bus_denied")
	f.as("posing").box("true", "--detach", asJSON).exits(8).fails(refused, "bus_denied")
	f.as("tenant-rival").bailey("logs", run).exits(0).says("rival-input")
}

func stopsOnlyItsOwn(f *fleet, theirs string) {
	acme, operator := f.prober("tenant-acme"), f.prober("operator")
	acme.publishes(false, "bailey.request.rival."+theirs, "bailey.input.rival."+theirs)
	acme.steer("acme", "bailey.request.rival."+theirs, stopEvent(theirs))
	acme.steer("acme", "bailey.request.rival.planted", request("planted", "true", ""))
	// A message that is delivered keeps its subject, even on the way into the stream of runs.
	acme.steer("acme", "bailey.input.rival."+theirs, stopEvent(theirs))
	if held := acme.stored("BAILEY_INPUT", "bailey.input.rival.*"); len(held) > 0 {
		f.t.Errorf("acme's input holds a message for %s, which it could deliver among the requests", held[0].Subject)
	}

	// The same steering does reach its own run, and so had time to reach the other.
	own := f.as("tenant-acme").detach("sleep 600")
	eventually(f.t, "the steered stop has arrived", func() bool {
		acme.steer("acme", "bailey.request.acme."+own, stopEvent(own))
		// A replica that is behind answers with an empty message.
		return slices.ContainsFunc(operator.stored("BAILEY_RUNS", "bailey.request.acme."+own), func(msg *jetstream.RawStreamMsg) bool {
			return string(msg.Data) == stopEvent(own)
		})
	})
	f.as("tenant-acme").bailey("wait", own, asJSON).ended("Stopped", 0)
	if n := len(operator.stored("BAILEY_RUNS", "bailey.request.rival.*")); n != 2 {
		f.t.Errorf("rival made 2 requests, and has %d", n)
	}
	if run := f.as("tenant-rival").show(theirs); run.Phase != "running" {
		f.t.Errorf("rival's run is %s", run.Phase)
	}
}

func entersOnlyItsOwn(f *fleet, theirs string) {
	acme, porch := f.prober("tenant-acme"), "bailey.door.rival."+theirs+".porch"
	acme.publishes(false, porch)
	acme.subscribes(false, porch, "bailey.door.acme.*.*")
	f.as("tenant-acme").bailey("exec", theirs, "--", "true").exits(3)
	f.as("tenant-rival").exec(strings.NewReader("typed\n"), "bailey", "exec", theirs, "--", "sh", "-c", "tee kept; exit 5").exits(5).prints("typed\n")
	f.as("operator").bailey("exec", "--tenant", "rival", theirs, "--", "cat", "kept").exits(0).prints("typed\n")

	// The worker can tell, across the accounts, that a client is gone.
	name := marker()
	client := f.as("tenant-rival").start(nil, "exec", theirs, "--", "sh", "-c", "echo started; exec sleep "+name)
	client.printed("started")
	client.kill()
	eventually(f.t, "its command is gone", func() bool { return processesWith("sleep\x00"+name) == nil })
}

func keepsToItsCeiling(f *fleet) {
	f.bailey("cluster", "add", "tenant", "plain").exits(0)
	plain := f.as("tenant-plain")
	plain.box("true").exits(8).says("the host's own root", "--image", "bailey cluster set tenant NAME --grant host-root")
	f.bailey("cluster", "set", "tenant", "plain", "--grant", "host-root").exits(0)
	for privilege, flags := range map[string][]string{
		"mount=/opt":      {"--mount-ro", "/opt"},
		"host-mappings":   {"--allow", "example.com", "--add-host", "example.com:127.0.0.1"},
		"private-network": {"--allow", "127.0.0.1:9"},
		"no-boundary":     {"--simulated"},
	} {
		plain.box("echo ran", flags...).exits(8).prints("").says("--grant " + privilege)
	}
	f.bailey("cluster", "set", "tenant", "plain", "--grant", "mount=/opt").exits(0)
	plain.box("echo ran", "--mount-ro", "/opt").exits(0).prints("ran\n")

	// A request that no CLI has looked at.
	f.write("ceiling.yaml", "grant: {filesystem: ReadOnly, network: None, exec: Sandboxed}")
	f.bailey("cluster", "set", "tenant", "plain", "--ceiling", "ceiling.yaml", "--grant", "host-root").exits(0)
	f.prober("tenant-plain").publish("bailey.request.plain.over", request("over", "echo ran", ""), nil)
	plain.bailey("wait", "over", asJSON).exits(8).fails(refused, "over_ceiling")
	if plain.accepted("over")["box.starting"] != 0 {
		f.t.Error("a refused run had a box")
	}
	plain.box("echo ran", "--fs", "read-only").exits(0).prints("ran\n")
}

func writesNoVerdict(f *fleet) {
	acme, operator, shell := f.prober("tenant-acme"), f.prober("operator"), f.as("tenant-acme")
	earlier := shell.box("true", asJSON).exits(0).run().RunID
	events := func(writer string) int { return len(operator.stored("BAILEY_RUNS", "bailey.event.acme.lone."+writer)) }
	for _, service := range []string{"checker", "resolver"} {
		paused := f.running[service+"-1"]
		defer paused.signal(syscall.SIGCONT)
		paused.signal(syscall.SIGSTOP)
		eventually(f.t, "the "+service+" has stopped", func() bool {
			return f.exec(nil, "sh", "-c", `grep -L '^State:.T' /proc/$0/task/*/status`, strconv.Itoa(paused.cmd.Process.Pid)).stdout == ""
		})
	}
	acme.publish("bailey.request.acme.lone", request("lone", "echo ran", ""), nil)
	for _, service := range []string{"checker", "resolver"} {
		subject := "bailey.event.acme.lone." + service
		forged := strings.ReplaceAll(string(operator.stored("BAILEY_RUNS", "bailey.event.acme."+earlier+"."+service)[0].Data), earlier, "lone")
		acme.publishes(false, subject)
		acme.steer("acme", subject, forged)
		// Its request subject is the one way in.
		acme.publish("bailey.request.acme.lone", forged, foreign(subject, forged))
		eventually(f.t, "the forgery is on the record", func() bool {
			return strings.Count(shell.bailey("audit", "export", "lone").stdout, `"verdict":"rejected"`) == 1+events("checker")
		})
		if events(service)+events("perimeter") > 0 {
			f.t.Fatalf("the run went on without the %s", service)
		}
		f.running[service+"-1"].signal(syscall.SIGCONT)
		eventually(f.t, "the "+service+" has decided", func() bool { return events(service) > 0 })
	}
	shell.bailey("wait", "lone", asJSON).exits(0).ended("GoalMet", 0)
}

func addsNoEntry(f *fleet) {
	shell, vandal := f.addTenant("vandal"), f.prober("tenant-vandal")
	run := shell.box("true", asJSON).exits(0).run().RunID
	before, subject := shell.bailey("audit", "export", run).exits(0).stdout, "bailey.audit.vandal."+run
	forged := strings.ReplaceAll(string(vandal.stored("BAILEY_AUDIT", subject)[0].Data), run, "forged")
	mirror, err := vandal.js.Stream(f.t.Context(), "BAILEY_AUDIT")
	must(f.t, err)
	feed := mirror.CachedInfo().Config.Mirror.Consumer.DeliverSubject
	vandal.publishes(false, subject, "bailey.audit.vandal.forged", "bailey.audit._fleet.keys", feed)
	for _, to := range []string{subject, "bailey.audit.vandal.forged", feed} {
		vandal.steer("vandal", to, forged)
	}
	// A later run's chain comes the same way, and after.
	shell.box("true").exits(0)
	for _, reader := range []*world{shell, f.as("operator")} {
		reader.bailey("audit", "export", run, "--tenant", "vandal").exits(0).prints(before)
		reader.bailey("audit", "verify", run, "--tenant", "vandal").exits(0)
		reader.bailey("audit", "verify", "forged", "--tenant", "vandal").exits(3)
	}
}

func readersReadChains(f *fleet, run string) {
	f.bailey("cluster", "add", "reader", "ours", "--tenant", "acme").exits(0)
	f.bailey("cluster", "add", "reader", "all").exits(0)
	ours, all := f.as("reader-ours").start(nil, "audit", "tail", "--from-start"), f.as("reader-all").start(nil, "audit", "tail", "--from-start")
	latest := f.as("tenant-acme").box("echo for-the-tenant | tr a-z A-Z", asJSON).exits(0).run().RunID
	for _, tail := range []*process{ours, all} {
		tail.printed(`"run":"` + latest + `","entries"`)
	}
	all.printed(run)
	f.as("reader-all").bailey("audit", "verify", run, "--tenant", "rival").exits(0)
	f.as("reader-all").bailey("ps", asJSON).exits(2).fails(invalid, "no_tenant")
	reader := f.prober("reader-ours")
	if held := reader.everything(); !strings.Contains(held, latest) || strings.Contains(held, "bailey.audit.rival") || strings.Contains(held, "FOR-THE-TENANT") {
		f.t.Errorf("the reader's account holds:\n%.4000s", held)
	}
	reader.publishes(false, "bailey.request.acme.x", "bailey.input.acme.x", "$KV.bailey_secrets.X", "$JS.API.STREAM.PURGE.BAILEY_AUDIT")
	f.as("reader-ours").box("true").exits(8)

	f.bailey("cluster", "revoke", "reader", "all").exits(0)
	all.wait().exits(8).says("does not accept this credential")
}

func nobodyChangesAStream(f *fleet) {
	operator := f.prober("operator")
	for _, member := range []string{"checker-2", "resolver-2", "supervisor-2", "auditor-2", "worker-w1", "operator", "tenant-acme"} {
		p := f.prober(member)
		if answer := p.ask("$JS.API.STREAM.INFO.BAILEY_AUDIT", ""); !strings.Contains(answer, `"num_replicas":3`) {
			f.t.Errorf("%s sees %s", member, answer)
		}
		for _, api := range []string{"$JS.API", "$JS.acme.API"} {
			for _, call := range []string{"CREATE", "UPDATE", "DELETE", "MSG.DELETE", "RESTORE", "SNAPSHOT", "PEER.REMOVE", "LEADER.STEPDOWN"} {
				for _, stream := range []string{"BAILEY_RUNS", "BAILEY_AUDIT", "BAILEY_OUTPUT", "KV_bailey_state", "OBJ_bailey-blobs-acme"} {
					p.publishes(false, api+".STREAM."+call+"."+stream)
				}
			}
			// Nor by having the server send the request.
			remove := api + ".STREAM.DELETE.BAILEY_AUDIT"
			if must(f.t, p.conn.PublishRequest("$JS.API.STREAM.INFO.BAILEY_AUDIT", remove, nil)); !strings.Contains(violation(p), "Reply") {
				f.t.Errorf("%s may name %s for a reply", member, remove)
			}
			must(f.t, p.conn.PublishMsg(&nats.Msg{Subject: "$JS.API.STREAM.INFO.BAILEY_AUDIT", Header: nats.Header{"Nats-Trace-Dest": {remove}}}))
			push := `{"stream_name":"BAILEY_AUDIT","config":{"name":"x","ack_policy":"none","deliver_subject":"` + remove + `"}}`
			if answer := p.ask("$JS.API.CONSUMER.CREATE.BAILEY_AUDIT.x", push); !strings.Contains(answer, `"error"`) {
				f.t.Errorf("%s may have messages delivered to %s", member, remove)
			}
		}
	}
	if answer := f.prober("tenant-acme").ask("$JS.API.STREAM.PURGE.BAILEY_AUDIT", ""); !strings.Contains(answer, `"error"`) {
		f.t.Errorf("a tenant purged its chains: %s", answer)
	}
	_, err := f.prober("worker-w1").js.PublishMsg(f.t.Context(), &nats.Msg{Subject: "$KV.bailey_hosts.w1", Header: nats.Header{"Nats-Rollup": {"all"}}})
	if err == nil || !strings.Contains(err.Error(), "rollup not permitted") {
		f.t.Errorf("rolling up every lease gave %v", err)
	}
	if len(operator.stored("BAILEY_AUDIT", "bailey.audit.rival.*")) == 0 || len(f.prober("tenant-acme").stored("BAILEY_AUDIT", "bailey.audit.acme.*")) == 0 {
		f.t.Error("chains are gone")
	}
}

func violation(p prober) string {
	must(p.tb, p.conn.Flush())
	return fmt.Sprint(p.conn.LastError())
}

func servicesKeepToTheirSubjects(f *fleet) {
	f.bailey("cluster", "add", "worker", "idle").exits(0)
	writers := map[string][]string{
		"bailey.event.acme.x.checker":                    {"checker-2"},
		"bailey.event.acme.x.resolver":                   {"resolver-2"},
		"bailey.event.acme.x.perimeter":                  {"worker-idle"},
		"bailey.event.acme.x.supervisor":                 {"supervisor-2"},
		"bailey.event._fleet.roster.operator":            {"operator"},
		"bailey.request.acme.x":                          {"supervisor-2", "operator"},
		"bailey.door.acme.x.porch":                       {"operator"},
		"bailey.audit.acme.x":                            {"auditor-2"},
		"bailey.output.acme.x":                           {"worker-idle"},
		"$KV.bailey_state.x":                             {"auditor-2"},
		"$KV.bailey_hosts.idle":                          {"worker-idle"},
		"$KV.bailey_hosts.w1":                            nil,
		"$JS.acme.API.STREAM.MSG.GET.KV_bailey_secrets":  {"resolver-2", "supervisor-2", "operator"},
		"$JS.acme.API.DIRECT.GET.OBJ_bailey-blobs-acme":  nil,
		"$JS.API.CONSUMER.NAMES.BAILEY_AUDIT":            nil,
		"$JS.acme.API.STREAM.INFO.BAILEY_AUDIT":          nil,
		"$JS.acme.API.CONSUMER.CREATE.KV_bailey_secrets": nil,
		"$JS.API.STREAM.PURGE.KV_bailey_hosts":           nil,
	}
	for _, member := range []string{"checker-2", "resolver-2", "supervisor-2", "auditor-2", "worker-idle", "operator"} {
		p := f.prober(member)
		for subject, allowed := range writers {
			p.publishes(slices.Contains(allowed, member), subject)
		}
		p.subscribes(false, ">", "_INBOX.>", "_INBOX.perimeter.w1.>", "$JS.API.>", "$JS.mirror.*")
		p.subscribes(member == "worker-idle", "bailey.door.acme.x.porch")
		p.subscribes(member == "resolver-2", "bailey.vault.request")
	}
}

func operatorActsForAnyTenant(f *fleet, done, open string) {
	operator := f.as("operator")
	rival := func(args ...string) result { return operator.bailey(append(args, "--tenant", "rival")...).exits(0) }
	operator.bailey("ps", "--tenant", "nobody", asJSON).exits(3).fails("NOT_FOUND", "unknown_tenant")
	rival("ps").says(open[:8])
	rival("show", done).says("GoalMet")
	rival("logs", done).says("rival-input")
	rival("audit", "verify", done)
	rival("gc", "--older-than", "0s")
	if held := f.prober("tenant-rival").everything(); strings.Contains(held, "bailey.output.rival."+done) || !strings.Contains(held, "bailey.output.rival."+open) {
		f.t.Error("gc did not take the output of the run that ended, and that alone")
	}
	rival("stop", open)
	f.as("tenant-rival").bailey("wait", open, asJSON).ended("Stopped", 0)
}
