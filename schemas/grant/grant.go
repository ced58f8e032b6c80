// Package grant is the lattice of what a run may touch.
package grant

// Filesystem is how much of the box's files a program may use. Its value is its rank.
type Filesystem uint8

// The filesystem levels, least first.
const (
	FilesystemNone Filesystem = iota
	FilesystemReadOnly
	FilesystemReadWrite
	FilesystemFull
)

// Network is how far a program's connections may reach. Its value is its rank.
type Network uint8

// The network levels, least first.
const (
	NetworkNone Network = iota
	NetworkLoopback
	NetworkAllowlist
	NetworkFull
)

// Exec is what a program may start, and as whom. Its value is its rank.
type Exec uint8

// The exec levels, least first. No level has rank 2.
const (
	ExecNone      Exec = 0
	ExecSandboxed Exec = 1
	ExecFull      Exec = 3
)

// Grant is one level on each dimension. The zero value allows nothing.
type Grant struct {
	Filesystem Filesystem `json:"filesystem"`
	Network    Network    `json:"network"`
	Exec       Exec       `json:"exec"`
}
