package manifest_test

import (
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

var pinA, pinB = manifest.Image("@sha256:" + strings.Repeat("a", 64)), manifest.Image("@sha256:" + strings.Repeat("b", 64))

func TestAnImageOnlyNarrows(t *testing.T) {
	images := []manifest.Image{"", "*", "app:1", "app:1" + pinA, "app:1" + pinB, "app:2" + pinA}
	// A row is a parent, and has a mark for each child that it allows.
	for i, allowed := range []string{"xxxxxx", ".xxxxx", "..xxx.", "...x..", "....x.", ".....x"} {
		for j, child := range images {
			err := manifest.Narrow(manifest.Manifest{Image: images[i]}, manifest.Manifest{Image: child})
			if want := allowed[j] == 'x'; want && err != nil || !want && !problem.Is(err, manifest.ReasonWidens) {
				t.Errorf("%q under %q: %v", child, images[i], err)
			}
		}
	}
}

func TestMalformedImages(t *testing.T) {
	for _, image := range []manifest.Image{
		"oci:", "a b", "-a", "a@md5:1", "a@sha256:12", "/a" + pinA + pinB, pinA, "*" + pinA, "/a\n",
		manifest.Image("a@sha256:" + strings.Repeat("0", 64)), manifest.Image(strings.Repeat("a", 1025)),
	} {
		if err := (manifest.Manifest{Image: image}).Validate(); !problem.Is(err, manifest.ReasonInvalid) {
			t.Errorf("%.80q: %v", image, err)
		}
	}
}
