package vm

import (
	"errors"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func TestASpareWaitsPausedAndServesOnlyItsShape(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var spare *impostor
	r.waiting = func(m *impostor) {
		if spare = m; !m.paused.Load() {
			t.Error("the spare is running")
		}
	}
	if r.mustStart(running(idle, deaf), box.Ports{}); spare.paused.Load() {
		t.Error("the box is paused")
	}
	for name, spoil := range map[string]func(*impostor){
		"died":          (*impostor).Kill,
		"another grant": func(*impostor) { r.spec.Grant.Exec = grant.ExecFull },
		"another limit": func(*impostor) { r.spec.Resources.Memory = 1<<30 + 1 },
		"another image": func(*impostor) { r.spec.Root = &box.Root{Dir: t.TempDir()} },
	} {
		before := r.spec
		r.waiting = spoil
		if _, err := r.start(running(idle, deaf), box.Ports{}); !errors.Is(err, box.ErrSpoilt) {
			t.Errorf("%s: got %v", name, err)
		}
		r.spec = before
	}
}
