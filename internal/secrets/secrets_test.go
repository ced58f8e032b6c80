package secrets_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const key = "made-up-key-1234"

var run = event.Key{Tenant: event.LocalTenant, Run: "one"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func secret(t *testing.T, name manifest.SecretName, text string) secrets.Secret {
	t.Helper()
	value, err := secrets.ParseValue([]byte(text))
	must(t, err)
	return secrets.Secret{Name: name, Hosts: []egress.Entry{egress.MustParse("a.test")}, Value: value}
}

func newStore(t *testing.T) secrets.Store {
	return secrets.Store{Dir: filepath.Join(t.TempDir(), "secrets")}
}

func TestAValueHidesItself(t *testing.T) {
	s := secret(t, "KEY", key)
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d", "%p"} {
		for _, holder := range []any{s, &s, s.Value, &s.Value, []secrets.Secret{s}, struct{ unexported secrets.Secret }{s}} {
			fmt.Fprintf(&out, verb, holder)
		}
	}
	must(t, json.NewEncoder(&out).Encode([]any{s, s.Value}))
	log := zerolog.New(&out)
	log.Info().Interface("a", s).Any("b", s.Value).Stringer("c", s.Value).Msgf("%v", s)
	if text := out.String(); strings.Contains(text, key) || strings.Contains(text, fmt.Sprintf("%x", key)) || s.Value.Reveal() != key {
		t.Error(text)
	}
}

func TestParseValue(t *testing.T) {
	longest := strings.Repeat("k", secrets.MaxValueSize)
	for text, want := range map[string]string{
		key: key, key + "\n": key, " " + key + " \n \n": key, "\ufeff" + key + "\r\n\r\n": key, "12345678": "12345678", "two words": "two words", longest + "\n": longest,
	} {
		if value, err := secrets.ParseValue([]byte(text)); err != nil || value.Reveal() != want {
			t.Errorf("%.40q gave %.40q, %v", text, value.Reveal(), err)
		}
	}
	for text, want := range map[string]string{
		"\n": "is empty", "made-up": "shorter", longest + "k": "longer", key + "\r\nX-More: 1": "more than one line",
		key + "\u200b": "not printable", key + "\x7f": "not printable", "\xff\xfem\x00a\x00d\x00e\x00": "UTF-16",
	} {
		_, err := secrets.ParseValue([]byte(text))
		if !problem.Is(err, secrets.ReasonBadSecret) || !strings.Contains(err.Error(), want) || strings.Contains(fmt.Sprint(*problem.From(err)), "made") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestVersion1StillLoads(t *testing.T) {
	got, err := secrets.Store{Dir: "testdata/v1"}.List(event.LocalTenant)
	want := secret(t, "EXAMPLE_KEY", `made-up "fixture" value`)
	want.Hosts, want.Metered = []egress.Entry{egress.MustParse("api.example.com"), egress.MustParse("*.example.org:8443")}, true
	if err != nil || !reflect.DeepEqual(got, []secrets.Secret{want}) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestALoanIsForOneRunAndAStoredSecretForOneTenant(t *testing.T) {
	store := newStore(t)
	expect := func(key event.Key, want string) {
		t.Helper()
		got, err := store.For(key, "KEY")
		if got.Value.Reveal() != want || want == "" && (!problem.Is(err, secrets.ReasonMissing) || !strings.Contains(problem.From(err).Hint, "bailey secret set KEY")) {
			t.Errorf("%s got %q, %v; want %q", key, got.Value.Reveal(), err, want)
		}
	}
	sibling, foreign := event.Key{Tenant: run.Tenant, Run: "two"}, event.Key{Tenant: "other", Run: run.Run}
	must(t, store.Lend(run, secret(t, "KEY", "lent-value")))
	expect(sibling, "")
	must(t, store.Set(run.Tenant, secret(t, "KEY", "stored-value")))
	expect(run, "lent-value")
	expect(sibling, "stored-value")
	expect(foreign, "")
	must(t, filepath.Walk(store.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	must(t, store.Release(run))
	must(t, store.Release(run))
	expect(run, "stored-value")
	must(t, store.Remove(run.Tenant, "KEY"))
	expect(run, "")
	if err := store.Remove(run.Tenant, "KEY"); !problem.Is(err, secrets.ReasonMissing) {
		t.Error(err)
	}
}

func TestNoNameLeadsOutOfItsPlace(t *testing.T) {
	store := newStore(t)
	must(t, store.Set(run.Tenant, secret(t, "KEY", key)))
	_, byName := store.For(event.Key{Tenant: "other", Run: "one"}, "../local/KEY")
	_, byTenant := store.List("other/../local")
	for i, err := range []error{
		byName, byTenant,
		store.Release(event.Key{Tenant: run.Tenant, Run: "../../stored"}),
		store.Release(event.Key{}),
		store.Lend(run, secret(t, "../KEY", key)),
		store.Set(run.Tenant, secrets.Secret{Name: "KEY", Value: secret(t, "KEY", key).Value}),
		store.Set(run.Tenant, secrets.Secret{Name: "KEY", Hosts: secret(t, "KEY", key).Hosts}),
		secrets.Store{}.Set(run.Tenant, secret(t, "KEY", key)),
	} {
		if err == nil {
			t.Errorf("case %d passed", i)
		}
	}
	if got, err := store.For(run, "KEY"); err != nil || got.Value.Reveal() != key {
		t.Errorf("the stored secret was changed: %v", err)
	}
}

func TestADamagedFileIsRefusedWithoutBeingQuoted(t *testing.T) {
	store := newStore(t)
	must(t, store.Set(run.Tenant, secret(t, "GOOD", key)))
	for text, want := range map[string]string{
		"": "damaged", key: "damaged", `{"version":1,"hosts":["` + key + `/"],"value":"` + key + `"}`: "damaged",
		`{"version":1,"value":"` + key + `"}`: "damaged", `{"version":2,"value":{}}`: "format version 2",
	} {
		must(t, os.WriteFile(filepath.Join(store.Dir, "stored/local/BAD.json"), []byte(text), 0o600))
		listed, err := store.List(run.Tenant)
		if len(listed) != 1 || !problem.Is(err, secrets.ReasonUnreadable) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key) {
			t.Errorf("%q: %d listed, %v", text, len(listed), err)
		}
	}
	must(t, store.Remove(run.Tenant, "BAD"))
}

func TestAReaderNeverSeesHalfAWrite(t *testing.T) {
	store := newStore(t)
	must(t, store.Set(run.Tenant, secret(t, "KEY", key)))
	var all sync.WaitGroup
	for _, letter := range []string{"a", "b", "c"} {
		s := secret(t, "KEY", strings.Repeat(letter, secrets.MaxValueSize))
		all.Go(func() {
			for range 10 {
				err := store.Set(run.Tenant, s)
				if listed, unread := store.List(run.Tenant); err != nil || unread != nil || len(listed) != 1 {
					t.Errorf("%v, %v, %d listed", err, unread, len(listed))
				}
			}
		})
	}
	all.Wait()
}

func TestSweepTakesOnlyOldLoansOfRunsThatAreNotOpen(t *testing.T) {
	store := newStore(t)
	open := func(key event.Key) bool { return key.Run == "open" }
	must(t, store.Sweep(open))
	ages := map[event.RunID]time.Duration{"open": time.Hour, "young": 5 * time.Minute, "left": 11 * time.Minute}
	for id, age := range ages {
		must(t, store.Lend(event.Key{Tenant: "t", Run: id}, secret(t, "KEY", key)))
		must(t, os.Chtimes(filepath.Join(store.Dir, "lent/t", string(id)), time.Time{}, time.Now().Add(-age)))
	}
	must(t, store.Sweep(open))
	for id := range ages {
		if _, err := store.For(event.Key{Tenant: "t", Run: id}, "KEY"); (err != nil) != (id == "left") {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestFindPrefersTheStoreAndTakesOnlyWellKnownVariables(t *testing.T) {
	store := newStore(t)
	env := map[string]string{"OPENAI_API_KEY": key + "\r", "ANTHROPIC_API_KEY": "another-key", "GH_TOKEN": key + "\n", "OTHER": key, "GITHUB_TOKEN": "short"}
	caller := secrets.Caller{Store: store, Tenant: run.Tenant, Getenv: func(name string) string { return env[name] }}
	must(t, store.Set(run.Tenant, secret(t, "ANTHROPIC_API_KEY", key)))
	must(t, store.Set(run.Tenant, secret(t, "GH_TOKEN", key)))
	for name, want := range map[manifest.SecretName]string{
		"OPENAI_API_KEY":    "[api.openai.com] lent=true shadows=false metered=true",
		"ANTHROPIC_API_KEY": "[a.test] lent=false shadows=true metered=false",
		"GH_TOKEN":          "[a.test] lent=false shadows=false metered=false",
		"CODEX_API_KEY":     "export CODEX_API_KEY",
		"OTHER":             "printenv OTHER | bailey secret set OTHER --host HOST",
		"GITHUB_TOKEN":      "in the variable GITHUB_TOKEN, the value is shorter",
	} {
		found, err := caller.Find(name)
		got := fmt.Sprintf("%v lent=%v shadows=%v metered=%v", found.Hosts, found.InEnv, found.Shadows, found.Metered)
		if err != nil {
			got = fmt.Sprint(*problem.From(err))
		}
		if !strings.Contains(got, want) || err == nil && found.Value.Reveal() != key {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
