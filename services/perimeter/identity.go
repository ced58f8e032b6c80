package perimeter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// claim takes the host's directory for this process, and names the new holder.
func claim(ctx context.Context, dir string, id host.ID) (holder host.Holder, release func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return holder, nil, err
	}
	// A perimeter that was just killed may not have let go yet.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var lock *os.File
	if err := bus.Retry(ctx, func() (err error) {
		lock, err = home.TryLock(filepath.Join(dir, "lock"))
		return err
	}); err != nil {
		return holder, nil, problem.Refused("host_in_use", "cannot take %s for this perimeter: %v", dir, err).
			Fix("stop the perimeter that uses it, or give this one another name with --host")
	}
	if id == "" {
		id, err = hostID(filepath.Join(dir, "id"))
	}
	if err != nil {
		lock.Close()
		return holder, nil, err
	}
	return host.Holder{Host: id, Process: host.Process(randomName(12))}, func() { lock.Close() }, nil
}

var notInID = lazy.Regexp(`[^a-z0-9]+`)

func hostID(path string) (host.ID, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		name, _ := os.Hostname() // the name is only a help to people
		name = notInID().ReplaceAllString(strings.ToLower(name), "-")
		text = []byte(strings.TrimLeft(fmt.Sprintf("%.40s-%s\n", name, randomName(6)), "-"))
		err = home.WriteFile(path, text)
	}
	id := host.ID(strings.TrimSpace(string(text)))
	if err == nil && !id.Valid() {
		err = problem.Refused("bad_host_id", "%s does not hold a host id", path).Fix("delete it; the host then gets a new id")
	}
	return id, err
}

func randomName(length int) string { return strings.ToLower(rand.Text()[:length]) }
