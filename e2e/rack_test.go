package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// rackLease is short, so that a lost host is noticed soon, and long enough for two busy cores.
const rackLease = 3 * time.Second

var (
	rackNodes   = []string{"n1", "n2", "n3"}
	rackWorkers = []string{"worker-w1", "worker-w2", "worker-w3"}
)

// rack is a fleet inside a sealed test. Each node and worker has a network
// namespace of its own, cabled to one switch; the control services and the
// clients are on the switch itself. A worker has a second cable to the mocks,
// so that one which is cut off from the bus could still reach them.
type rack struct {
	*fleet
	internet *internet
	// machines holds the path of each one's namespace.
	machines map[string]string
	operator *peer
}

func newRack(t *testing.T, n *internet) *rack {
	t.Helper()
	needProgram(t, "nsenter")
	w := newWorld(t, n.trust(), "BAILEY_BOX_MEMORY=256M", "BAILEY_MAX_BOXES=6", "BAILEY_LEASE="+rackLease.String())
	r := &rack{fleet: &fleet{world: w, cluster: w.dir + "/cluster", running: map[string]*process{}}, internet: n, machines: map[string]string{}}
	r.env = append(r.env, "BAILEY_CLUSTER="+r.cluster)
	r.sh("ip link add switch type bridge; ip address add 10.77.0.1/24 dev switch; ip link set switch up")
	args := []string{"cluster", "init", r.cluster}
	for i, name := range rackNodes {
		r.cable(name, 11+i)
		r.urls, args = append(r.urls, fmt.Sprint("tls://10.77.0.", 11+i, ":4222")), append(args, "--node", fmt.Sprint("10.77.0.", 11+i))
	}
	for i, name := range rackWorkers {
		r.cable(name, 21+i)
		r.sh(fmt.Sprintf(`ip link add out%[1]d type veth peer name out netns %[2]s
			ip address add 10.78.%[1]d.1/24 dev out%[1]d; ip link set out%[1]d up
			nsenter --net=%[2]s sh -ec 'ip address add 10.78.%[1]d.2/24 dev out; ip link set out up; ip route add 198.51.100.0/24 via 10.78.%[1]d.1'`,
			i+1, r.machines[name]))
	}
	r.bailey(args...).exits(0)
	t.Cleanup(func() {
		r.stopAll(func(name string) bool { return strings.Contains(name, "-") })
		r.stopAll(func(string) bool { return true })
	})
	r.boot(rackNodes...)
	r.bailey("cluster", "apply").exits(0)
	members := slices.Clone(rackWorkers)
	for _, name := range rackWorkers {
		r.bailey("cluster", "add", "worker", strings.TrimPrefix(name, "worker-")).exits(0)
	}
	for _, service := range controlServices {
		members = append(members, service+"-1", service+"-2")
	}
	r.boot(members...)
	r.operator = r.peer("operator")
	return r
}

func (r *rack) cable(name string, address int) {
	holder := r.spawn(exec.Command("unshare", "--net", "sh", "-c", "echo up; exec sleep infinity"))
	r.t.Cleanup(holder.kill)
	holder.printed("up")
	r.machines[name] = fmt.Sprintf("/proc/%d/ns/net", holder.cmd.Process.Pid)
	r.sh(fmt.Sprintf(`ip link add %[1]s type veth peer name bus netns %[2]s; ip link set %[1]s master switch up
		nsenter --net=%[2]s sh -ec 'ip link set lo up; ip address add 10.77.0.%[3]d/24 dev bus; ip link set bus up'`, name, r.machines[name], address))
}

// unplug takes a machine off the switch. Its packets vanish, and nobody is told.
func (r *rack) unplug(name string) (plug func()) {
	r.sh("ip link set " + name + " nomaster")
	return func() { r.sh("ip link set " + name + " master switch") }
}

// workerAt is the worker from which a mock was reached.
func workerAt(remote string) string { return "worker-w" + strings.Split(remote, ".")[2] }

// boot starts nodes and members, each on its machine, and waits for them all.
func (r *rack) boot(names ...string) {
	r.t.Helper()
	for _, name := range names {
		argv := []string{r.bin + "/bailey", "serve", "nats", "--config", filepath.Join(r.cluster, "nodes", name, "nats.conf")}
		if role, _, member := strings.Cut(name, "-"); member {
			argv = append(argv[:2], strings.Replace(role, "worker", "perimeter", 1), "--creds", r.creds(name))
		}
		if machine := r.machines[name]; machine != "" {
			argv = append([]string{"nsenter", "--net=" + machine}, argv...)
		}
		// Not r.command's own, which would be killed before a long test is over.
		cmd, like := exec.Command(argv[0], argv[1:]...), r.command("true")
		cmd.Env, cmd.WaitDelay = like.Env, like.WaitDelay
		cmd.Env = append(cmd.Env, "BAILEY_HOME="+filepath.Join(r.dir, "homes", name))
		r.running[name] = r.spawn(cmd)
	}
	for _, name := range names {
		r.running[name].printed(`"ready"`)
	}
}

// kill fails the test if the process had already crashed.
func (r *rack) kill(names ...string) {
	r.t.Helper()
	for _, name := range names {
		r.alive(name)
		r.running[name].kill()
		review(r.t, name, r.running[name].stderr.String())
	}
}

func (r *rack) alive(name string) {
	r.t.Helper()
	select {
	case <-r.running[name].done:
		r.t.Fatalf("%s has exited by itself: %s", name, r.running[name].wait())
	default:
	}
}

// leader waits until the stream of runs has a leader and all its replicas, and names the leader.
func (r *rack) leader() (node string) {
	r.t.Helper()
	eventually(r.t, "the stream of runs has three current replicas", func() bool {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		stream, err := r.operator.js.Stream(ctx, "BAILEY_RUNS")
		if err != nil {
			return false
		}
		group := stream.CachedInfo().Cluster
		node = group.Leader
		return node != "" && len(group.Replicas) == 2 && group.Replicas[0].Current && group.Replicas[1].Current
	})
	return node
}

// activeAuditor is the one that last said it was no standby.
func (r *rack) activeAuditor() (name string) {
	r.t.Helper()
	eventually(r.t, "one auditor is active", func() bool {
		active := slices.DeleteFunc([]string{"auditor-1", "auditor-2"}, func(name string) bool {
			log := r.running[name].stderr.String()
			return strings.LastIndex(log, `"standby":false`) <= strings.LastIndex(log, `"standby":true`)
		})
		name = strings.Join(active, "")
		return len(active) == 1
	})
	return name
}
