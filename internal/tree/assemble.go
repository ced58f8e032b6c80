package tree

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
)

// Assemble stores a tree that is on no disk. It takes each entry by its
// slash-separated path, with the directories above it, and with the content of
// files already in sink. It fills in names, and the content of directories.
func Assemble(ctx context.Context, sink Sink, entries map[string]Entry) (totals Summary, err error) {
	inside := map[string][]Entry{}
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		e, slash := entries[path], strings.LastIndexByte(path, '/')
		dir := path[:max(slash, 0)]
		if e.Name = path[slash+1:]; dir != "" && entries[dir].Kind != Dir {
			return Summary{}, invalid("%s is in no directory", show(path))
		}
		if err := checkPlace(path, strings.Count(path, "/")+1); err != nil {
			return Summary{}, err
		}
		totals.count(e)
		inside[dir] = append(inside[dir], e)
	}
	if err := totals.checkLimits(); err != nil || totals.Entries == 0 {
		return Summary{}, err
	}
	top, err := assemble(ctx, sink, inside, "")
	if err == nil {
		totals.ID, err = sink.Put(ctx, encodeRoot(totals, top))
	}
	return totals, err
}

func assemble(ctx context.Context, sink Sink, inside map[string][]Entry, dir string) (_ Content, err error) {
	var listing []byte
	for _, e := range inside[dir] {
		if e.Kind == Dir {
			if e.Content, err = assemble(ctx, sink, inside, join(dir, e.Name)); err != nil {
				return Content{}, err
			}
		}
		listing = e.appendTo(listing)
	}
	return Write(ctx, sink, bytes.NewReader(listing))
}
