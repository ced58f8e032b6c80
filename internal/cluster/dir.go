package cluster

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Cluster is an operator's directory, locked against other commands. It is not safe for concurrent use.
type Cluster struct {
	dir   string
	state *state
	root  root
	lock  *os.File
}

func (c *Cluster) path(parts ...string) string {
	return filepath.Join(append([]string{c.dir}, parts...)...)
}

func (c *Cluster) keys() string { return c.path("keys") }

// Init writes a new cluster's directory. dir must be missing or empty.
func Init(dir string, nodes []Node) error {
	c := &Cluster{dir: dir, state: &state{Version: version, Nodes: nodes, Tenants: map[event.Tenant]Terms{}, Accounts: map[accountName]edition{}}}
	exists := problem.Refused("cluster_exists", "%s is there already, and is not an empty directory", dir).
		Fix("name a new directory; new keys would lock every member of an existing cluster out")
	if entries, err := os.ReadDir(dir); len(entries) > 0 || errors.Is(err, syscall.ENOTDIR) {
		return exists
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return problem.Invalid("bad_dir", "cannot make the cluster's directory: %v", err).Fix("name a place where you may write")
	}
	// Of two at once, only one makes this.
	if err := os.Mkdir(c.keys(), 0o700); errors.Is(err, fs.ErrExist) {
		return exists
	} else if err != nil {
		return problem.Invalid("bad_dir", "cannot write in the cluster's directory: %v", err).Fix("name a place where you may write")
	}
	err := c.found()
	if err != nil {
		for _, made := range []string{stateFile, "keys", "nodes", "members", drafts} {
			err = errors.Join(err, os.RemoveAll(c.path(made)))
		}
	}
	return err
}

func (c *Cluster) found() (err error) {
	for _, name := range []string{rootName, string(trust.Operator), member.VaultName} {
		if err := keys.Generate(c.keys(), name); err != nil {
			return err
		}
	}
	if c.root, err = keys.Seed(c.keys(), rootName); err != nil {
		return err
	}
	if err := newAuthority(c.keys(), time.Now()); err != nil {
		return err
	}
	founders := []Who{{member.Operator, "operator"}}
	for _, service := range trust.Services() {
		if service != trust.Perimeter {
			founders = append(founders, Who{member.Role(service), "1"}, Who{member.Role(service), "2"})
		}
	}
	for _, who := range founders {
		if _, err := c.issue(who, ""); err != nil {
			return err
		}
	}
	if err := c.state.date(c.root, time.Now()); err != nil {
		return err
	}
	if err := c.writeNodes(time.Now()); err != nil {
		return err
	}
	// Last, so that a directory with a state is whole.
	return c.save()
}

// Open waits for any other command that has the directory. Call Close.
func Open(dir string) (*Cluster, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if _, err := os.Stat(c.path(stateFile)); err != nil {
		return nil, problem.Missing("no_cluster", "%s is not a cluster's directory: %v", dir, err).Fix("name the one that `bailey cluster init` wrote")
	}
	if c.lock, err = home.Lock(c.path(".lock")); err != nil {
		return nil, err
	}
	if err := c.load(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

const stateFile = "cluster.json"

func (c *Cluster) load() error {
	data, err := os.ReadFile(c.path(stateFile))
	if err == nil {
		c.state, err = parseState(data)
	}
	if err != nil {
		return problem.Refused("bad_cluster", "%s is unusable: %v", c.path(stateFile), err).Fix("restore it from the latest backup")
	}
	if c.root, err = keys.Seed(c.keys(), rootName); err != nil {
		return err
	}
	return c.deliver()
}

// Close unlocks the directory.
func (c *Cluster) Close() { c.lock.Close() }

// save records the state, and only then hands out the credentials that it
// names. So none that works is ever unknown, and beyond revoking.
func (c *Cluster) save() error {
	if err := c.state.date(c.root, time.Now()); err != nil {
		return err
	}
	data, err := json.MarshalIndent(c.state, "", "  ")
	if err != nil {
		return err
	}
	if err := home.WriteFile(c.path(stateFile), append(data, '\n')); err != nil {
		return err
	}
	return c.deliver()
}

// place moves a directory, durably.
func place(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
