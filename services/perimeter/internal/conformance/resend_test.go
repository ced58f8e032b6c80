package conformance

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// arrivals is a store that notes which blobs it is sent.
type arrivals struct {
	*treetest.Store
	sent map[digest.Digest]bool
}

func (a arrivals) Put(ctx context.Context, data []byte) (digest.Digest, error) {
	a.sent[digest.Of(data)] = true
	return a.Store.Put(ctx, data)
}

func (a arrivals) Keep(ctx context.Context, id digest.Digest) (bool, error) {
	_, err := a.Get(ctx, id)
	return err == nil, nil
}

func TestAMachineSendsOnlyWhatTheHostLacks(t *testing.T) {
	everyMachine(t, func(t *testing.T, r *rig) {
		const steady = "never changed"
		spec := r.shell(`while read text; do touch -r edited /tmp/then; printf $text >edited; touch -r /tmp/then edited; echo $text; done`)
		spec.Files.Workspace = r.tree(map[string]string{"steady": steady, "edited": "zero"})
		input, say := io.Pipe()
		b := r.start(spec, box.Ports{Stdin: input})
		resends := func(text string) bool {
			fmt.Fprintln(say, text)
			sink := arrivals{r.store, map[digest.Digest]bool{}}
			files, err := b.await(text).Save(t.Context(), sink)
			r.must(err)
			if got := r.read(files.Workspace, "edited"); got != text || r.read(files.Workspace, "steady") != steady {
				t.Fatalf("the checkpoint is wrong; it has %q for %q", got, text)
			}
			return sink.sent[digest.Of([]byte(steady))]
		}
		resends("once") // A file of the clock's last tick is read again.
		if resends("four") {
			t.Error("a file that had not changed was sent again")
		}
		if r.store.Delete(digest.Of([]byte(steady))); !resends("five") {
			t.Error("a file that the host had lost was not sent again")
		}
	})
}
