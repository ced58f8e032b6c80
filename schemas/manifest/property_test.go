package manifest_test

import (
	"encoding/json"
	"reflect"
	"slices"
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
		checkWithin(t, parent, manifest.Inherit(drawChild(t, parent), parent))
	})
}

func checkWithin(t *rapid.T, parent, child manifest.Manifest) {
	allowed := permits(parent)
	for act := range permits(child) {
		if !allowed[act] {
			t.Fatalf("the child may %s, and the parent may not", act)
		}
	}
}

func TestAToolHasNoMoreThanItsCallerButItsOwnImageAndRung(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		caller := manifest.Inherit(drawManifest(t), manifest.Unrestricted())
		for _, name := range caller.ToolNames() {
			call, err := caller.ForTool(name)
			if err != nil || len(call.Secrets)+len(call.Commands)+len(call.Mounts)+len(call.Tools) > 0 || call.Floor < caller.Rung.Floor() {
				t.Fatalf("%+v, %v", call, err)
			}
			bound := caller
			bound.Image, bound.AllowNoBoundary = "", true
			if err := manifest.Narrow(bound, call); err != nil {
				t.Fatal(err)
			}
			checkWithin(t, bound, call)
		}
	})
}

func TestDelegateNarrowsAndIsIdempotent(t *testing.T) {
	accepted := 0
	rapid.Check(t, func(t *rapid.T) {
		parent := manifest.Inherit(drawManifest(t), manifest.Unrestricted())
		tools := slices.DeleteFunc(parent.ToolNames(), func(manifest.ToolName) bool { return pick(t, false, true) })
		var proposed, child manifest.Manifest
		for _, change := range redraws {
			changed := redraw(t, proposed, change)
			if result, err := manifest.Delegate(parent, changed, tools...); err == nil {
				proposed, child = changed, result
			}
		}
		if child.Floor == 0 {
			return
		}
		accepted++
		if again, err := manifest.Delegate(parent, child, child.ToolNames()...); err != nil || !reflect.DeepEqual(again, child) {
			t.Fatalf("%+v became %+v, %v", child, again, err)
		}
		if child.Image != parent.Image || child.Floor < parent.Rung.Floor() || !slices.Equal(child.ToolNames(), tools) {
			t.Fatalf("%+v under %+v", child, parent)
		}
		checkWithin(t, parent, child)
	})
	if accepted == 0 {
		t.Error("no proposal was accepted")
	}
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
		if !once.Labels.Has(child.Labels) {
			t.Fatalf("%s became %s", child.Labels, once.Labels)
		}
		once.Labels = child.Labels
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
