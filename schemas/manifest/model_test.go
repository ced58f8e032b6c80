package manifest_test

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// authority is a model of what a manifest permits: a set of concrete acts. It
// shares no logic with Narrow or with the egress matcher.
type authority map[string]bool

func (a authority) add(permitted bool, format string, args ...any) {
	if permitted {
		a[fmt.Sprintf(format, args...)] = true
	}
}

// reaches says by hand which sample destinations each generated host stands for.
var reaches = map[string][]string{
	"a.test":      {"a.test"},
	"*.a.test":    {"x.a.test", "y.a.test", "y.x.a.test"},
	"X.A.test.":   {"x.a.test"},
	"*.x.a.test":  {"y.x.a.test"},
	"xa.test":     {"xa.test"},
	"10.0.0.0/8":  {"10.0.0.1", "10.9.9.9"},
	"10.0.0.1":    {"10.0.0.1"},
	"8.0.0.0/6":   {"8.8.8.8", "11.0.0.1", "10.0.0.1", "10.9.9.9"},
	"8.8.8.8":     {"8.8.8.8"},
	"[::1]":       {"::1"},
	"[2600::/16]": {"2600::1"},
}

var (
	publicHosts = []string{"a.test", "x.a.test", "y.a.test", "y.x.a.test", "xa.test", "other.test", "8.8.8.8", "11.0.0.1", "2600::1"}
	portsOf     = map[string][]int{"": {80, 443}, ":80": {80}, ":443": {443}, ":22": {22}, ":*": {22, 80, 443, 5432}}
)

// permits takes a manifest that Inherit has filled.
func permits(m manifest.Manifest) authority {
	a := authority{}
	for rank := range 4 {
		a.add(rank <= int(m.Grant.Filesystem), "use filesystem rank %d", rank)
		a.add(rank <= int(m.Grant.Network), "use network rank %d", rank)
		a.add(rank <= int(m.Grant.Exec), "use exec rank %d", rank)
		a.add(rank >= int(m.Floor), "run at isolation %d", rank)
		a.add(rank != 0 && rank == int(m.Rung.Floor()), "run at isolation %d", rank)
	}
	for _, labels := range hostLabels {
		elsewhere := m.Labels["a"] != "" && m.Labels["a"] != labels["a"] || m.Labels["b"] != "" && m.Labels["b"] != labels["b"]
		a.add(!elsewhere, "run on a host with %s", labels)
	}
	a.addPrograms(m)
	for _, file := range []string{"/a", "/a/b/f", "/a/f", "/ab/f", "/c/f", "/etc/f"} {
		for dir := file; dir != "/"; dir = path.Dir(dir) {
			a.add(slices.Contains(m.Mounts, manifest.Mount(dir)) || slices.Contains(m.Mounts, "/"), "read %s", file)
		}
	}
	a.addAmounts(m)
	a.addConnections(m)
	a.addEdge(m)
	if m.Actuation != nil {
		a.addMotions(*m.Actuation)
	}
	return a
}

// addPrograms says what may be started, from which root and behind which wall. A tool adds its own program alone.
func (a authority) addPrograms(m manifest.Manifest) {
	unwalled := []manifest.Rung{"process", "qemu-emulated", "sel4-emulated"}
	for _, program := range programs {
		a.add(m.AllowNoBoundary || slices.Contains(unwalled, m.Rung), "run %s with no boundary", program)
		for _, image := range images {
			a.add(m.Image == "" || m.Image == "*" && image != "" || m.Image == image || m.Image == "a:1" && image == images[3], "run %s in %q", program, image)
		}
	}
	for _, tool := range m.Tools {
		a.add(slices.Contains(unwalled, tool.Rung), "run %s with no boundary", tool.Command[0])
		a.add(tool.Image != "", "run %s in %q", tool.Command[0], tool.Image)
	}
	for _, signer := range []manifest.Signer{signerA, signerB, "c"} {
		a.add(slices.Contains(m.Signers, signer) || slices.Contains(m.Signers, "*"), "trust %s", signer)
	}
}

func (a authority) addAmounts(m manifest.Manifest) {
	r := m.Resources
	for _, n := range []uint64{1, 3, 9, 11, 61, 1002, 3601, 7201, 1 << 30, manifest.Unlimited} {
		for i, limit := range []*uint64{m.Budget.WallClockSecs, m.Budget.MaxCommands, m.Budget.MaxMoneyCents, m.Budget.MaxAPICalls, m.Recovery.MaxReprovisions} {
			a.add(n <= *limit, "spend %d of budget %d", n, i)
		}
		for i, limit := range []uint64{uint64(r.Memory), uint64(r.CPUs), uint64(r.Pids), uint64(r.Disk)} {
			a.add(limit == 0 || n <= limit, "hold %d of resource %d", n, i)
		}
	}
}

func (a authority) addConnections(m manifest.Manifest) {
	connect := func(hosts []string, ports []int) {
		for _, host := range hosts {
			for _, port := range ports {
				a.add(true, "connect to %s port %d", host, port)
			}
		}
	}
	if m.Grant.Network == grant.NetworkFull {
		connect(publicHosts, portsOf[":*"])
	}
	for _, entry := range m.Egress {
		for host, destinations := range reaches {
			if port, ok := strings.CutPrefix(entry.String(), host); ok {
				connect(destinations, portsOf[port])
			}
		}
	}
}

// addEdge needs the connections. What rules mean is left to Judge, of which Narrow uses nothing.
func (a authority) addEdge(m manifest.Manifest) {
	for _, name := range []manifest.SecretName{"A", "B", "C"} {
		a.add(slices.Contains(m.Secrets, name) || slices.Contains(m.Secrets, "*"), "use secret %s", name)
	}
	for _, name := range []manifest.CommandName{"a", "b", "c"} {
		a.add(slices.Contains(m.Commands, name) || slices.Contains(m.Commands, "*"), "call %s", name)
	}
	for _, mapping := range mappings {
		a.add(slices.Contains(m.Hosts, mapping) || slices.Contains(m.Hosts, manifest.EveryMapping()), "map %s", mapping)
	}
	uncapped := *m.Budget.MaxMoneyCents == manifest.Unlimited
	for _, to := range []egress.Destination{
		{Name: "a.test", Port: 80}, {Name: "x.a.test", Port: 80}, {Name: "x.a.test", Port: 443}, {Addr: netip.MustParseAddr("10.0.0.1"), Port: 22},
	} {
		if !a[fmt.Sprintf("connect to %s port %d", to.Host(), to.Port)] {
			continue
		}
		a.add(!slices.ContainsFunc(m.Metered, func(e egress.Entry) bool { return e.Matches(to) }), "use %s unmetered", to)
		for _, request := range []route.Request{{Method: "GET", Path: "/a"}, {Method: "POST", Path: "/a/x"}, {Method: "GET", Path: "/A"}, {Method: "PUT", Path: "/b"}} {
			request.To = to
			if verdict := m.HTTP.Judge(request); verdict.Allowed && verdict.Class != route.IrreversibleConsequential {
				a.add(true, "send %v", request)
				a.add(verdict.Class == route.ReversibleCheap, "send %v as reversible", request)
				a.add(verdict.Price == nil || *verdict.Price < money.Dollar, "send %v for under a dollar", request)
				a.add(verdict.Price != nil || uncapped, "send %v with no count of its tokens", request)
			}
		}
	}
	for _, calls := range []manifest.Price{{Model: "m"}, {Model: "m", Tier: "flex"}, {Model: "n"}, {Model: "n", Tier: "flex"}} {
		i := slices.IndexFunc(m.Prices, func(p manifest.Price) bool { return p.Model == calls.Model && p.Tier == calls.Tier })
		a.add(uncapped || i < 0, "pay the built-in price of %v", calls)
		a.add(uncapped || i >= 0 && m.Prices[i].Input < money.Dollar, "pay little for %v", calls)
		a.add(uncapped || i >= 0 && m.Prices[i].CacheRead != nil && *m.Prices[i].CacheRead == 0, "read the cache of %v for nothing", calls)
	}
}

func (a authority) addMotions(limits manifest.Actuation) {
	for _, skill := range []manifest.Skill{"grasp", "move", "weld"} {
		a.add(slices.Contains(limits.Skills, skill) || slices.Contains(limits.Skills, "*"), "use skill %s", skill)
	}
	for _, x := range []float64{-5, 0, 0.05, 5} {
		for i, axis := range limits.Arm.WorkspaceM {
			a.add(axis.Min <= x && x <= axis.Max, "reach %v on axis %d", x, i)
		}
		for i, limit := range []float64{limits.Arm.MaxVelocityMPS, limits.Arm.MaxForceN, limits.Gripper.MaxGripForceN} {
			a.add(x <= limit, "exert %v of quantity %d", x, i)
		}
	}
}
