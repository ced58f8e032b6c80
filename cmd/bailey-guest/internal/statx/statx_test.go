package statx

import (
	"slices"
	"testing"

	"github.com/bailey-runtime/bailey/internal/wire"
)

func TestAnExistingPreloadIsKept(t *testing.T) {
	for _, c := range []struct{ env, want []wire.Raw }{
		{[]wire.Raw{"A=b"}, []wire.Raw{"A=b", "LD_PRELOAD=/lib.so"}},
		{[]wire.Raw{"LD_PRELOAD=/own.so", "A=b"}, []wire.Raw{"LD_PRELOAD=/own.so:/lib.so", "A=b"}},
	} {
		if got := preloading(c.env, "/lib.so"); !slices.Equal(got, c.want) {
			t.Errorf("%q became %q", c.env, got)
		}
	}
}

func TestLinuxNeedsNoLibrary(t *testing.T) {
	if mend, err := Mend(t.TempDir() + "/lib.so"); err != nil || mend(nil) != nil {
		t.Errorf("the library is preloaded, or %v", err)
	}
}
