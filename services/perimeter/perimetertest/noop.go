// Package perimetertest holds a rung for benchmarks. No shipped binary links it.
package perimetertest

import (
	"context"
	"errors"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// NoOp is a ladder whose one rung runs nothing, and reports an exit with 0 at
// once. It has the name of the process rung, so it claims no boundary.
func NoOp() map[manifest.Rung]box.Rung {
	return map[manifest.Rung]box.Rung{manifest.RungProcess: rung{}}
}

type rung struct{}

func (rung) Sweep(context.Context) error { return nil }
func (rung) Check(box.Spec) error        { return nil }

func (rung) Probe(context.Context) host.RungOffer { return host.RungOffer{Rung: manifest.RungProcess} }

func (rung) Start(_ context.Context, spec box.Spec, _ box.Ports) (box.Box, error) {
	return empty{spec.Files}, nil
}

type empty struct{ files box.Files }

func (empty) Terminate()              {}
func (empty) Kill()                   {}
func (empty) Freeze() (func(), error) { return func() {}, nil }
func (empty) Wait() box.End           { return box.End{Kind: box.Exited} }
func (empty) Destroy() error          { return nil }

func (empty) Resize(visit.Window) {}

func (empty) Visit(context.Context, box.Visit) (box.End, error) {
	return box.End{}, errors.ErrUnsupported
}

func (e empty) Save(context.Context, tree.Sink) (box.Files, error) { return e.files, nil }

func (e empty) Salvage(context.Context, tree.Sink, box.Files, func(string)) (box.Files, error) {
	return e.files, nil
}
