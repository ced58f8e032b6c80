package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/client"
)

func TestATreeOfAnySizeFitsAScreenAndStaysText(t *testing.T) {
	wide := func(child client.Child) client.Family {
		return client.Family{Children: slices.Repeat([]client.Child{child}, client.MaxChildrenListed), Spawns: 10_000}
	}
	room := treeShown
	lines := drawTree(wide(client.Child{Family: wide(client.Child{Command: []string{"\x1b[2J\nfake"}})}), "", &room)
	text := strings.Join(lines, "")
	if len(lines) > treeShown+childrenShown+1 || !strings.Contains(lines[0], "9980 earlier") || !strings.Contains(text, "fake") || strings.ContainsAny(text, "\x1b\n") {
		t.Errorf("%d lines: %q", len(lines), lines)
	}
}
