package keys_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestManyAtOnceAgreeOnOneSetOfPrivateKeys(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "keys")
	var starting sync.WaitGroup
	for _, service := range trust.Services() {
		starting.Go(func() {
			if err := keys.Ensure(dir); err != nil {
				t.Error(err)
			}
			ring, _ := keys.Trusted(dir)
			if _, err := keys.Signer(dir, service, ring); err != nil {
				t.Error(err)
			}
			if info, err := os.Stat(filepath.Join(dir, string(service)+".key")); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("%v, %v", info, err)
			}
		})
	}
	starting.Wait()
}

func TestADamagedKeyIsReportedAndNeverReplaced(t *testing.T) {
	for _, damage := range []string{"", `{"version":2}`, `{"version":1,"seed":"00"}`, `{"version":1,"seed":"` + trust.PublicKey{}.String() + `"}`} {
		dir := t.TempDir()
		path := filepath.Join(dir, "auditor.key")
		if keys.Ensure(dir) != nil || os.WriteFile(path, []byte(damage), 0o600) != nil || keys.Ensure(dir) != nil {
			t.Fatal("could not set up")
		}
		ring, _ := keys.Trusted(dir)
		_, err := keys.Signer(dir, trust.Auditor, ring)
		if after, _ := os.ReadFile(path); !problem.Is(err, "bad_key") || string(after) != damage {
			t.Errorf("%q: got %v, and the file holds %q", damage, err, after)
		}
	}
}
