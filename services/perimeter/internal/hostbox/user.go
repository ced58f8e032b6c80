package hostbox

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// idRange is count ids from first.
type idRange struct{ first, count uint64 }

func (r idRange) holds(id uint64) bool { return id >= r.first && id-r.first < r.count }

// idPools are ranges that distributions and systemd leave unassigned. The
// second is for a container that has only 65,536 ids.
var idPools = []idRange{{0x7000_0000, 1 << 24}, {60_706, 478}}

// ClaimOwner gives the site a user of its own, if this process is root.
func (s *Site) ClaimOwner() error {
	if os.Geteuid() != 0 {
		return nil
	}
	id, claim, err := claimID()
	if err != nil {
		return err
	}
	s.Undo(claim.Close)
	s.Owner = &tree.Owner{UID: id, GID: id}
	return nil
}

// claimID picks a host id, for both user and group, that no account has. Until
// claim is closed, or the process dies, no other box on the host gets it.
func claimID() (id int, claim io.Closer, err error) {
	const attempts = 200
	taken := slices.Concat(
		ranges("/etc/passwd", ":", 2, -1), ranges("/etc/group", ":", 2, -1),
		ranges("/etc/subuid", ":", 1, 2), ranges("/etc/subgid", ":", 1, 2))
	users, groups := ranges("/proc/self/uid_map", " ", 0, 2), ranges("/proc/self/gid_map", " ", 0, 2)
	for _, pool := range idPools {
		for range attempts {
			candidate := pool.first + rand.Uint64N(pool.count)
			has := func(r idRange) bool { return r.holds(candidate) }
			if slices.ContainsFunc(taken, has) || !slices.ContainsFunc(users, has) || !slices.ContainsFunc(groups, has) {
				continue
			}
			if claim, err := lockID(candidate); !errors.Is(err, unix.EADDRINUSE) {
				return int(candidate), claim, err
			}
		}
	}
	return 0, nil, problem.Refused(box.ReasonSetupFailed, "there is no unused user id for a box to run as").
		Fix("Run Bailey as an ordinary user, or give its container at least 65,536 ids.")
}

// lockID binds an abstract socket, a lock that needs no file and outlives no process.
func lockID(id uint64) (io.Closer, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: "@bailey/uid/" + strconv.FormatUint(id, 10)}); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "uid lock"), nil
}

// ranges reads a table of ids. Without a column for the count, each line is one id.
func ranges(path, separator string, firstColumn, countColumn int) (found []idRange) {
	table, _ := os.ReadFile(path) // A host need not have each table.
	for line := range strings.Lines(string(table)) {
		columns := strings.Split(strings.Join(strings.Fields(line), " "), separator)
		if len(columns) <= max(firstColumn, countColumn) {
			continue
		}
		r := idRange{count: 1}
		if countColumn >= 0 {
			r.count, _ = strconv.ParseUint(columns[countColumn], 10, 64)
		}
		var err error
		if r.first, err = strconv.ParseUint(columns[firstColumn], 10, 64); err == nil {
			found = append(found, r)
		}
	}
	return found
}
