package main

import (
	"slices"
	"strings"
	"testing"
)

func TestAGuardShowsTheSameHoweverTheTextIsCut(t *testing.T) {
	const text = "\x1b[1;31m€\r\x1b[2J\x1b]0;x\a\xff…"
	for s, want := range map[style]string{
		colouredText: "\x1b[1;31m€\r" + `\x1b[2J\x1b]0;x\a\xff…`,
		plainText:    `\x1b[1;31m€\r\x1b[2J\x1b]0;x\a\xff…`,
	} {
		for size := 1; size <= len(text); size++ {
			var shown strings.Builder
			g := &guard{out: &shown, style: s}
			for chunk := range slices.Chunk([]byte(text), size) {
				if _, err := g.Write(chunk); err != nil {
					t.Fatal(err)
				}
			}
			// Before Close: an unfinished line is not held back.
			if shown.String() != want {
				t.Fatalf("in chunks of %d: got %q, want %q", size, shown.String(), want)
			}
		}
	}
}
