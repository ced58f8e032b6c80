package member

import (
	"cmp"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
)

// Connect dials url, or else the credential's own servers.
func (c Credential) Connect(url string) (*bus.Bus, error) {
	return bus.ConnectServer(cmp.Or(url, strings.Join(c.Servers, ",")), c.NATSCreds(), nats.RootCAs(c.CA()))
}
