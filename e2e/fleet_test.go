package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

var controlServices = []string{"checker", "resolver", "supervisor", "auditor"}

// fleet is what `bailey cluster init` writes, running on loopback. Its world is
// the operator's shell, in which `bailey cluster` needs no --dir.
type fleet struct {
	*world
	cluster string
	// urls are the nodes', in order.
	urls []string
	// running holds nodes as n1, n2..., and services under the names of their credentials.
	running map[string]*process
}

// newFleet starts three nodes, one of each control service, and the worker w1. It has no tenant.
func newFleet(t testing.TB) *fleet { return fleetOf(t, 3) }

// fleetOf is newFleet with this many nodes. One is up much sooner than three.
func fleetOf(t testing.TB, nodes int, env ...string) *fleet {
	t.Helper()
	f := initFleet(t, nodes, env...)
	for i := range nodes {
		f.startNode(fmt.Sprint("n", i+1))
	}
	f.bailey("cluster", "apply").exits(0)
	for _, service := range controlServices {
		f.launch(service + "-1")
	}
	f.addWorker("w1")
	for _, service := range controlServices {
		f.running[service+"-1"].printed(`"ready"`)
	}
	return f
}

// initFleet starts nothing.
func initFleet(t testing.TB, nodes int, env ...string) *fleet {
	t.Helper()
	f := &fleet{world: newWorld(t, append([]string{"BAILEY_BOX_MEMORY=256M"}, env...)...), running: map[string]*process{}}
	f.cluster = f.dir + "/cluster"
	f.env = append(f.env, "BAILEY_CLUSTER="+f.cluster)
	// Addresses of its own, and ports below the ephemeral ones, so that no other test has them.
	network, args := fmt.Sprintf("127.%d.%d.", 1+rand.N(254), rand.N(256)), []string{"cluster", "init", f.cluster}
	for i := range nodes {
		address := fmt.Sprint(network, i+1, ":14222")
		f.urls, args = append(f.urls, "tls://"+address), append(args, "--node", address+":16222")
	}
	f.bailey(args...).exits(0)
	t.Cleanup(func() {
		f.stopAll(func(name string) bool { return strings.Contains(name, "-") })
		f.stopAll(func(string) bool { return true })
	})
	return f
}

func (f *fleet) stopAll(which func(name string) bool) {
	for name, p := range f.running {
		if p.signal(syscall.SIGCONT); which(name) {
			p.signal(syscall.SIGTERM)
		}
	}
	for name, p := range f.running {
		if which(name) {
			review(f.t, name, p.wait().stderr)
			delete(f.running, name)
		}
	}
}

// creds is the directory of a credential, such as "operator" or "tenant-acme".
func (f *fleet) creds(member string) string { return filepath.Join(f.cluster, "members", member) }

func (f *fleet) startNode(name string, flags ...string) {
	f.t.Helper()
	args := []string{"serve", "nats", "--config", filepath.Join(f.cluster, "nodes", name, "nats.conf")}
	f.running[name] = f.spawn(f.command("bailey", append(args, flags...)...))
	f.running[name].printed(`"ready"`)
}

// launch starts the service of a credential, such as "auditor-2" or "worker-w1", in a home of its own.
func (f *fleet) launch(member string, env ...string) *process {
	f.t.Helper()
	service, _, _ := strings.Cut(member, "-")
	cmd := f.command("bailey", "serve", strings.Replace(service, "worker", "perimeter", 1), "--creds", f.creds(member))
	cmd.Env = append(append(cmd.Env, "BAILEY_HOME="+filepath.Join(f.dir, "homes", member)), env...)
	f.running[member] = f.spawn(cmd)
	return f.running[member]
}

// serve is launch, and waits until the service is ready.
func (f *fleet) serve(member string, env ...string) {
	f.t.Helper()
	f.launch(member, env...).printed(`"ready"`)
}

func (f *fleet) addWorker(name string, env ...string) {
	f.t.Helper()
	f.bailey("cluster", "add", "worker", name).exits(0)
	f.serve("worker-"+name, env...)
}

// addTenant grants the host's root, so that runs need no image, and returns the tenant's shell.
func (f *fleet) addTenant(name string, flags ...string) *world {
	f.t.Helper()
	f.bailey(append([]string{"cluster", "add", "tenant", name, "--grant", "host-root"}, flags...)...).exits(0)
	return f.as("tenant-" + name)
}

// as is a shell in which bailey uses a credential.
func (f *fleet) as(member string) *world {
	w := *f.world
	w.env = append(slices.Clip(w.env), "BAILEY_CREDS="+f.creds(member))
	return &w
}

// in is the fleet for a subtest.
func (f *fleet) in(t testing.TB) *fleet {
	sub, w := *f, *f.world
	w.t, sub.world = t, &w
	return &sub
}

// login is how a stock NATS client uses a credential.
func (f *fleet) login(member string) []nats.Option {
	options := []nats.Option{nats.UserCredentials(f.creds(member) + "/nats.creds"), nats.RootCAs(f.creds(member) + "/ca.pem")}
	switch role, name, _ := strings.Cut(member, "-"); role {
	case "tenant", "reader":
		return options
	case "operator":
		return append(options, nats.CustomInboxPrefix("_INBOX.operator.operator"))
	default:
		return append(options, nats.CustomInboxPrefix("_INBOX."+strings.Replace(role, "worker", "perimeter", 1)+"."+name))
	}
}

// peer connects a stock NATS client.
func (f *fleet) peer(member string, options ...nats.Option) *peer {
	f.t.Helper()
	return connect(f.t, strings.Join(f.urls, ","), append(f.login(member), options...)...)
}
