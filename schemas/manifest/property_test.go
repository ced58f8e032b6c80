package manifest_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func TestNarrowIsReflexive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawManifest(t)
		if err := manifest.Narrow(m, m); err != nil {
			t.Fatal(err)
		}
	})
}

func TestNarrowIsTransitive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top := drawManifest(t)
		middle := manifest.Inherit(drawChild(t, top), top)
		bottom := manifest.Inherit(drawChild(t, middle), middle)
		if err := manifest.Narrow(top, bottom); err != nil {
			t.Fatal(err)
		}
	})
}

func TestNarrowingNeverAddsAuthority(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parent := manifest.Inherit(drawManifest(t), manifest.Unrestricted())
		allowed := permits(parent)
		for act := range permits(manifest.Inherit(drawChild(t, parent), parent)) {
			if !allowed[act] {
				t.Fatalf("the child may %s, and the parent may not", act)
			}
		}
	})
}

func TestUnrestrictedAllowsEveryValidManifest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if err := manifest.Narrow(manifest.Unrestricted(), drawManifest(t)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestInheritIsIdempotentAndConfersNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		child, ceiling := drawManifest(t), drawManifest(t)
		once := manifest.Inherit(child, ceiling)
		if twice := manifest.Inherit(once, ceiling); !reflect.DeepEqual(once, twice) {
			t.Fatalf("%+v became %+v", once, twice)
		}
		// What it adds to these lists comes after the child's own, and only binds.
		once.HTTP, once.Metered, once.Prices = first(once.HTTP, len(child.HTTP)), first(once.Metered, len(child.Metered)), first(once.Prices, len(child.Prices))
		once.Budget, once.Resources, once.Recovery, once.Floor = child.Budget, child.Resources, child.Recovery, child.Floor
		if !reflect.DeepEqual(once, child) {
			t.Fatalf("%+v became %+v", child, once)
		}
	})
}

func first[S ~[]T, T any](list S, n int) S { return append(S(nil), list[:n]...) }

func TestJSONRoundTripsAndMeetsTheSchema(t *testing.T) {
	schema := compileSchema(t)
	rapid.Check(t, func(t *rapid.T) {
		m := drawManifest(t)
		data, err := json.Marshal(m)
		if err != nil {
			t.Fatal(err)
		}
		var back manifest.Manifest
		if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(back, m) || back.ID() != m.ID() {
			t.Fatalf("%s came back as %+v, %v", data, back, err)
		}
		if err := meets(schema, data); err != nil {
			t.Fatalf("%s: %v", data, err)
		}
	})
}
