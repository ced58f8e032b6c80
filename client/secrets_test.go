package client

import (
	"testing"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// With a daemon this cannot be seen, since its perimeter often gets there first.
func TestOnlyARefusalMakesTheClientTakeALoanBack(t *testing.T) {
	c := &Client{tenant: event.LocalTenant, home: home.Dir(t.TempDir())}
	run := c.Run("one")
	known, _ := secrets.Lookup("GH_TOKEN")
	value, _ := secrets.ParseValue([]byte("made-up-key"))
	if err := run.lend([]secrets.Secret{known.Secret(value)}, func() error { return nil }); err != nil {
		t.Fatal(err)
	}
	for i, data := range []event.Data{event.RunQueued{}, event.RunRefused{}} {
		run.releaseIfRefused(data)
		if _, err := c.secrets().For(run.key, known.Name); (err == nil) != (i == 0) {
			t.Errorf("after %T: %v", data, err)
		}
	}
}
