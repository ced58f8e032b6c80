package grant

import (
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Leq reports whether g allows nothing that other does not.
func (g Grant) Leq(other Grant) bool {
	return g.Filesystem <= other.Filesystem && g.Network <= other.Network && g.Exec <= other.Exec
}

// Meet is the greatest grant that is within both.
func (g Grant) Meet(other Grant) Grant {
	return Grant{min(g.Filesystem, other.Filesystem), min(g.Network, other.Network), min(g.Exec, other.Exec)}
}

// Join is the least grant that holds both.
func (g Grant) Join(other Grant) Grant {
	return Grant{max(g.Filesystem, other.Filesystem), max(g.Network, other.Network), max(g.Exec, other.Exec)}
}

// Validate refuses a grant that holds a number that is no level.
func (g Grant) Validate() error {
	_, filesystem := g.Filesystem.MarshalText()
	_, network := g.Network.MarshalText()
	_, exec := g.Exec.MarshalText()
	return errors.Join(filesystem, network, exec)
}

// ID is the id that lex-os gives the same grant: each dimension's index and
// rank, hashed under a label.
func (g Grant) ID() digest.Digest {
	return digest.Of([]byte("lex.trust.grant.v1"), []byte{0, byte(g.Filesystem), 1, byte(g.Network), 2, byte(g.Exec)})
}

// String is the one-line form, such as "fs=read-write net=none exec=none".
func (g Grant) String() string {
	return fmt.Sprintf("fs=%s net=%s exec=%s", hyphenate(g.Filesystem.String()), hyphenate(g.Network.String()), hyphenate(g.Exec.String()))
}
