// Package testneed lets a test say what it needs from the host. A user who
// lacks it sees a skip with the reason; in CI the same test fails, so that a
// green build never hides a wall that was not tested.
package testneed

import (
	"os"
	"os/exec"
	"testing"
)

// Missing ends a test that cannot run here, for the reason given.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI must provide this: %s", reason)
	}
	t.Skip(reason)
}

// Root ends the test unless it runs as root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "this test needs root")
	}
}

// Program returns the path of a program, or ends the test.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "this test needs "+name+" on PATH")
	}
	return path
}
