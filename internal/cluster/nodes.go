package cluster

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"

	"github.com/bailey-runtime/bailey/internal/broker"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Node is one NATS server, as members and the other nodes reach it.
type Node struct {
	Name      string `json:"name"`
	Host      string `json:"host"`
	Port      uint16 `json:"port"`
	RoutePort uint16 `json:"route_port"`
}

var nodeText = lazy.Regexp(`^(?:\[([0-9a-fA-F:.]{2,45})\]|([a-zA-Z0-9][a-zA-Z0-9._-]{0,252}))(?::(\d{1,5})(?::(\d{1,5}))?)?$`)

// ParseNodes reads one, three or five of HOST[:PORT[:ROUTEPORT]].
func ParseNodes(texts []string) ([]Node, error) {
	if !slices.Contains([]int{1, 3, 5}, len(texts)) {
		return nil, problem.Invalid("bad_nodes", "a cluster cannot have %d nodes", len(texts)).
			Fix("give --node three times to survive the loss of one, five times for two, or once to try it out")
	}
	var nodes []Node
	taken := map[string]bool{}
	for i, text := range texts {
		node, ok := parseNode(text)
		if !ok {
			return nil, problem.Invalid("bad_nodes", "%.80q is not a node's address", text).
				Fix("write HOST[:PORT[:ROUTEPORT]] as others reach it, such as nats1.example.com, 10.0.0.1:4222:6222 or [fd00::1]")
		}
		for _, address := range []string{node.at(node.Port), node.at(node.RoutePort)} {
			if taken[address] {
				return nil, problem.Invalid("bad_nodes", "%s is used twice", address).Fix("give nodes that share a host two ports each, as HOST:PORT:ROUTEPORT")
			}
			taken[address] = true
		}
		node.Name = "n" + strconv.Itoa(i+1)
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func parseNode(text string) (node Node, ok bool) {
	parts := nodeText().FindStringSubmatch(text)
	if parts == nil {
		return node, false
	}
	port := func(text string, standard uint16) uint16 {
		if text == "" {
			return standard
		}
		n, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return 0
		}
		return uint16(n)
	}
	node = Node{Host: strings.ToLower(parts[1] + parts[2]), Port: port(parts[3], 4222), RoutePort: port(parts[4], 6222)}
	addr, err := netip.ParseAddr(node.Host)
	return node, node.Port != 0 && node.RoutePort != 0 && !addr.IsUnspecified() && (err == nil || parts[1] == "")
}

func (n Node) at(port uint16) string { return net.JoinHostPort(n.Host, strconv.Itoa(int(port))) }

// URL is where members connect.
func (n Node) URL() string { return "tls://" + n.at(n.Port) }

// listen is every address of the machine, since the one that others dial may be a
// name or a translation. A node on loopback stays there.
func (n Node) listen(port uint16) string {
	if addr, _ := netip.ParseAddr(n.Host); !addr.IsLoopback() && n.Host != "localhost" {
		n.Host = "0.0.0.0" // Go takes this for IPv6 too
	}
	return n.at(port)
}

func (s *state) servers() (urls []string) {
	for _, node := range s.Nodes {
		urls = append(urls, node.URL())
	}
	return urls
}

// NodeConfig is the path of a node's configuration.
func (c *Cluster) NodeConfig(node Node) string { return c.path("nodes", node.Name, "nats.conf") }

func (c *Cluster) writeNodes(now time.Time) error {
	operator := jwt.NewOperatorClaims(publicKey(c.root.operator()))
	operator.Name, operator.SystemAccount = "bailey", c.root.id(system)
	operatorToken, err := operator.Encode(c.root.operator())
	systemToken, systemErr := c.state.token(c.root, system)
	servicesToken, servicesErr := c.state.token(c.root, services)
	if err := errors.Join(err, systemErr, servicesErr); err != nil {
		return err
	}
	for _, node := range c.state.Nodes {
		if err := os.MkdirAll(filepath.Dir(c.NodeConfig(node)), 0o700); err != nil {
			return err
		}
		text := fmt.Sprintf(nodeConfig, node.Name, node.listen(node.Port), broker.StoreSettings("store"), c.state.routes(node),
			operatorToken, c.root.id(system), systemToken, c.root.id(services), servicesToken)
		authority := filepath.Join(filepath.Dir(c.NodeConfig(node)), authorityCert)
		if err := errors.Join(home.WriteFile(c.NodeConfig(node), []byte(text)), copyFile(c.path("keys", authorityCert), authority)); err != nil {
			return err
		}
	}
	_, err = c.Renew(now)
	return err
}

const nodeConfig = `# A node of a Bailey fleet. Paths are relative: start nats-server in this directory,
# or use "bailey serve nats --config" from anywhere.
server_name: %s
listen: %q
tls { cert_file: "node.pem", key_file: "node.pem", min_version: "1.3", timeout: 10 }
authorization { timeout: 10 }

# Each tenant's streams are bounded. Their sum is not checked against the disk.
jetstream { sync_interval: always, max_file_store: 1024TB, max_memory_store: 0 }
%s%s
operator: %q
system_account: %s
# Only for a first start. "bailey cluster apply" sends later editions, which are kept in the store.
resolver_preload {
  %[6]s: %[7]q
  %[8]s: %[9]q
}
`

func (s *state) routes(node Node) string {
	if len(s.Nodes) == 1 {
		return ""
	}
	var urls []string
	for _, other := range s.Nodes {
		if other != node {
			urls = append(urls, strconv.Quote("tls://"+other.at(other.RoutePort)))
		}
	}
	return fmt.Sprintf(routesConfig, node.listen(node.RoutePort), strings.Join(urls, ", "))
}

const routesConfig = `
# A route needs a certificate from the cluster's authority at both ends, and only nodes have one.
cluster {
  name: bailey
  listen: %q
  routes: [%s]
  tls { cert_file: "node.pem", key_file: "node.pem", ca_file: "ca.pem", min_version: "1.3", timeout: 10 }
  no_advertise: true
  # One route between two nodes, so that news of a consumer cannot overtake the way to it.
  # With several, a first pull can find nobody there, and the client waits out its time-out.
  pool_size: -1
  ping_interval: "2s"
  ping_max: 3
}
`
