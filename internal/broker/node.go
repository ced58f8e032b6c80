package broker

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// StoreSettings is the part of a node's configuration that says where it keeps
// streams and accounts. A node that was away asks the others for accounts every second.
func StoreSettings(dir string) string {
	return fmt.Sprintf("store_dir: %s\nresolver { type: full, dir: %s, interval: \"1s\" }\n", strconv.Quote(dir), strconv.Quote(filepath.Join(dir, "accounts")))
}

// Node is one server of a fleet's cluster.
type Node struct {
	*Broker
	config   NodeConfig
	accounts server.AccountResolver
}

// NodeConfig is a configuration file, whose relative paths start at the working directory, and what overrides it.
type NodeConfig struct {
	File  string
	Store string
	// Monitor, if valid, is where NATS serves its health and statistics, to anyone.
	Monitor netip.AddrPort
}

// StartNode returns once the server takes connections.
func StartNode(config NodeConfig, log zerolog.Logger) (*Node, error) {
	n := &Node{config: config}
	options, err := n.options()
	if err != nil {
		return nil, err
	}
	n.accounts = options.AccountResolver
	if n.Broker, err = launch(options, &logger{log: log, notices: zerolog.InfoLevel}); err != nil {
		return nil, problem.Failed("bus_failed", "the NATS server did not start: %v", err).
			Fix("check that its ports are free, and that it can write to %s", options.StoreDir)
	}
	return n, nil
}

func (n *Node) options() (*server.Options, error) {
	options := &server.Options{NoSigs: true, DisableJetStreamBanner: true}
	text, err := os.ReadFile(n.config.File)
	// Of two settings, the later counts.
	if n.config.Store != "" {
		text = append(text, "\n"+StoreSettings(n.config.Store)...)
	}
	if n.config.Monitor.IsValid() {
		text = fmt.Appendf(text, "\nhttp: %q\n", n.config.Monitor)
	}
	if err == nil {
		err = options.ProcessConfigString(string(text))
	}
	if err == nil && (!options.JetStream || !options.SyncAlways) {
		err = errors.New("it must have JetStream, with sync_interval: always")
	}
	if err != nil {
		return nil, problem.Invalid("bad_config", "%s is unusable: %v", n.config.File, err).
			Fix("name a nats.conf that `bailey cluster init` wrote, with the rest of its directory")
	}
	return options, nil
}

// Reload reads the configuration and certificates again, and keeps every connection.
func (n *Node) Reload() error {
	options, err := n.options()
	if err != nil {
		return err
	}
	// A new resolver would never be started, and so hear of no account.
	if fresh := options.AccountResolver; fresh != nil && n.accounts != nil {
		fresh.Close()
		options.AccountResolver = n.accounts
	}
	return n.server.ReloadOptions(options)
}
