package client

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

func TestAListingFromABoxIsCheckedAndBounded(t *testing.T) {
	const good = `{"name":"a","kind":"file"}` + "\n"
	if entries, err := readListing([]byte(good + good)); len(entries) != 2 || err != nil {
		t.Errorf("%v, %v", entries, err)
	}
	for _, line := range []string{
		`{"name":"../a","kind":"file"}`, `{"name":"..","kind":"directory"}`, `{"name":"a","kind":"door"}`,
		`{"name":"a","kind":"file","size":-1}`, `{"name":"a","kind":"file","mode":8388608}`, `{"name":"a"`,
	} {
		if _, err := readListing([]byte(good + line)); !problem.Is(err, visit.Broken) {
			t.Errorf("%s: %v", line, err)
		}
	}
	endless := fetcher(func(_ context.Context, _ visit.File, to io.Writer) (err error) {
		for chunk := []byte(strings.Repeat(good, 1<<15)); err == nil; {
			_, err = to.Write(chunk)
		}
		return err
	})
	if _, err := endless.list(t.Context(), visit.File{}); !problem.Is(err, visit.TooLarge) {
		t.Error(err)
	}
}
