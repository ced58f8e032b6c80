package cluster

import (
	"fmt"
	"sync"
	"time"
)

// renewal is how long before a certificate expires the operator is told.
const renewal = 60 * 24 * time.Hour

// Listing is all that there is to say of a fleet.
type Listing struct {
	Nodes       []NodeStatus `json:"nodes"`
	Credentials []Listed     `json:"credentials"`
	Tenants     []Terms      `json:"tenants"`
	Warnings    []string     `json:"warnings"`
}

// NodeStatus is a node as this machine finds it.
type NodeStatus struct {
	Node
	Up bool `json:"up"`
	// Expires is when the certificate that it serves does.
	Expires time.Time `json:"certificate_expires,omitzero"`
	// Problem is why it is not up.
	Problem string `json:"problem,omitempty"`
}

// Listed is a credential, and where it was written.
type Listed struct {
	Issued
	Dir string `json:"dir"`
}

// List reads the directory, and connects to each node.
func (c *Cluster) List(now time.Time) Listing {
	listing := Listing{Nodes: make([]NodeStatus, len(c.state.Nodes)), Tenants: append([]Terms{}, c.state.tenants()...), Warnings: []string{}}
	var probes sync.WaitGroup
	for i, node := range c.state.Nodes {
		probes.Go(func() { listing.Nodes[i] = c.probe(node) })
	}
	probes.Wait()
	for _, node := range listing.Nodes {
		if node.Up && node.Expires.Sub(now) < renewal {
			listing.Warnings = append(listing.Warnings, fmt.Sprintf("the certificate of %s expires on %s; run `bailey cluster renew`", node.Name, node.Expires.Format(time.DateOnly)))
		}
	}
	for _, issued := range c.state.Credentials {
		listing.Credentials = append(listing.Credentials, Listed{issued, c.DirOf(issued)})
		if live, _ := c.state.live(issued.Who); len(live) > 1 && live[0].User == issued.User {
			listing.Warnings = append(listing.Warnings, fmt.Sprintf("the %s has two credentials; once it uses the new one, run `bailey cluster revoke %[1]s --old`", issued.Who))
		}
	}
	return listing
}

func (c *Cluster) probe(node Node) NodeStatus {
	b, err := c.dial(system, node.URL())
	if err != nil {
		return NodeStatus{Node: node, Problem: err.Error()}
	}
	defer b.Close()
	tls, err := b.Conn.TLSConnectionState()
	if err != nil {
		return NodeStatus{Node: node, Problem: err.Error()}
	}
	return NodeStatus{Node: node, Up: true, Expires: tls.PeerCertificates[0].NotAfter}
}
