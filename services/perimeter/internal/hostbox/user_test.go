package hostbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRanges(t *testing.T) {
	for _, c := range []struct {
		table, separator string
		first, count     int
		want             []idRange
	}{
		{"root:x:0:0:A Name:/root:/bin/sh\n+::::::\n\nb:x:70:1::/:", ":", 2, -1, []idRange{{0, 1}, {70, 1}}},
		{"alice:100000:65536\n# none\n", ":", 1, 2, []idRange{{100000, 65536}}},
		{"         0       1000          1\n         1     100000      65536\n", " ", 0, 2, []idRange{{0, 1}, {1, 65536}}},
	} {
		path := filepath.Join(t.TempDir(), "table")
		if err := os.WriteFile(path, []byte(c.table), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := ranges(path, c.separator, c.first, c.count); !slices.Equal(got, c.want) {
			t.Errorf("%q: %v, want %v", c.table, got, c.want)
		}
	}
}

func TestAnIDHasOneHolder(t *testing.T) {
	id := 1<<40 + uint64(os.Getpid()) // No box can have it.
	first, err := lockID(id)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := lockID(id); !errors.Is(err, unix.EADDRINUSE) {
		t.Errorf("a second claim: %v", err)
	}
	first.Close()
	second, err := lockID(id)
	if err != nil {
		t.Fatalf("after the first was closed: %v", err)
	}
	second.Close()
}
