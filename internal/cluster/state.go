// Package cluster sets up a fleet, and changes who belongs to it. All that it
// knows is in the operator's directory:
//
//	cluster.json  the nodes, tenants and credentials; no secret
//	keys/         the roots of all authority in the fleet
//	nodes/nN/     what one NATS server needs
//	members/      credentials, as package member reads them
//
// The directory says what should be, and Apply makes the servers agree. So a
// change that was cut short is finished by the next one.
package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const version = 1

// state is cluster.json.
type state struct {
	Version     int                     `json:"version"`
	Nodes       []Node                  `json:"nodes"`
	Tenants     map[event.Tenant]Terms  `json:"tenants"`
	Credentials []Issued                `json:"credentials"`
	Accounts    map[accountName]edition `json:"accounts"`
}

// Terms are what the roster says of a tenant, and what its streams may hold.
type Terms struct {
	event.TenantTerms
	Storage manifest.Bytes `json:"storage_bytes"`
}

// edition dates an account's claims. Servers keep the later of two, so the date
// rises with each change, whatever the clock says.
type edition struct {
	Claims   digest.Digest `json:"claims"`
	IssuedAt int64         `json:"issued_at"`
}

// Who names a member. It may have had several credentials.
type Who struct {
	Role member.Role `json:"role"`
	Name string      `json:"name"`
}

// Issued is the record of one credential.
type Issued struct {
	Who
	// Serial counts the member's credentials, from 1.
	Serial int `json:"serial"`
	// Tenant is set for a tenant, and for a reader of one tenant's chains.
	Tenant event.Tenant `json:"tenant,omitempty"`
	// User is the public key of its NATS user, and Key that with which a service signs.
	User    string           `json:"user"`
	Key     *trust.PublicKey `json:"key,omitempty"`
	Revoked bool             `json:"revoked,omitzero"`
}

// worker is what operators call a perimeter.
const worker = member.Role(trust.Perimeter)

// Word is the role as the command line has it.
func (w Who) Word() string {
	if w.Role == worker {
		return "worker"
	}
	return string(w.Role)
}

func (w Who) String() string { return w.Word() + " " + w.Name }

// dirName cannot be another member's, since no name has a dot.
func (c Issued) dirName() string {
	switch name := c.Word() + "-" + c.Name; {
	case c.Role == member.Operator:
		return c.Word()
	case c.Serial > 1:
		return name + "." + strconv.Itoa(c.Serial)
	default:
		return name
	}
}

// live returns the member's credentials that are not revoked, oldest first, and how many it ever had.
func (s *state) live(who Who) (live []*Issued, ever int) {
	for i := range s.Credentials {
		if c := &s.Credentials[i]; c.Who == who {
			if ever++; !c.Revoked {
				live = append(live, c)
			}
		}
	}
	return live, ever
}

func (s *state) tenants() []Terms {
	return slices.SortedFunc(maps.Values(s.Tenants), func(a, b Terms) int { return cmp.Compare(a.Name, b.Name) })
}

func parseState(data []byte) (*state, error) {
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, err
	}
	if header.Version != version {
		return nil, fmt.Errorf("its format is version %d, and this Bailey reads version %d", header.Version, version)
	}
	s := new(state)
	if err := json.Unmarshal(data, s); err != nil {
		return nil, err
	}
	if len(s.Nodes) == 0 || s.Tenants == nil || s.Accounts == nil {
		return nil, fmt.Errorf("it lacks one of %q", []string{"nodes", "tenants", "accounts"})
	}
	return s, nil
}
