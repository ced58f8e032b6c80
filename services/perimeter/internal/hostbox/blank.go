package hostbox

import (
	"fmt"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// Blank implements box.Poolable. Where spec has a capsule, certificates or a
// terminal, the blank has an empty one, since the box needs a place for it.
func Blank(spec box.Spec) (blank box.Spec, shape box.Shape, ok bool) {
	blank = box.Spec{Grant: spec.Grant, Resources: spec.Resources, Root: spec.Root, Idle: spec.Idle}
	if !spec.Capsule.IsZero() {
		blank.Capsule = digest.Of(nil)
	}
	if len(spec.Trust) > 0 {
		blank.Trust = []byte("\n")
	}
	if spec.Terminal != nil {
		blank.Terminal = &visit.Window{}
	}
	shape = box.Shape(fmt.Sprintf("%#v %#v %q", blank.Grant, blank.Resources, ImageDir(blank)) +
		fmt.Sprint(blank.Idle, blank.Capsule.IsZero(), blank.Trust == nil, blank.Terminal == nil))
	return blank, shape, len(spec.Mounts) == 0
}
