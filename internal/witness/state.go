package witness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// version is that of the state and of the evidence.
	version  = 1
	maxState = 64 << 10
)

// BadState is the reason when the file of a kept head is there and cannot be used.
const BadState problem.Reason = "bad_state"

// state is the file that keeps a head.
type state struct {
	Version int              `json:"version"`
	Head    *event.LogSigned `json:"head,omitempty"`
	// First is the hash of the log's first leaf. It tells a replaced log from a fork.
	First digest.Digest `json:"first_leaf_hash,omitzero"`
	// Seed is a witness's secret key.
	Seed digest.Digest `json:"seed,omitzero"`
	// Doubted is since when a witness has had no good answer.
	Doubted time.Time `json:"doubted_since,omitzero"`
}

// load returns an empty state if there is no file, and no head if the file has none.
func load(path string) (state, *seen, error) {
	s, kept, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state{Version: version}, nil, nil
	} else if err != nil {
		return s, nil, problem.Refused(BadState, "%s cannot be read as a kept head: %v", path, err).
			Fix("restore it from a copy; if you remove it, whatever the log holds now is believed")
	}
	return s, kept, nil
}

func read(path string) (s state, kept *seen, err error) {
	file, err := os.Open(path)
	if err != nil {
		return s, nil, err
	}
	defer file.Close()
	decoder := json.NewDecoder(io.LimitReader(file, maxState))
	// Another program's file must not pass for an empty state, and be overwritten.
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&s); s.Version != version && (err == nil || s.Version != 0) {
		err = fmt.Errorf("its format is version %d, and this Bailey reads version %d", s.Version, version)
	}
	if err == nil {
		kept, err = s.seen()
	}
	return s, kept, err
}

func (s state) seen() (*seen, error) {
	if s.Head == nil {
		return nil, nil
	}
	tree, checkpoint, err := merkle.Resume(*s.Head)
	if err != nil {
		return nil, err
	}
	return &seen{head: *s.Head, checkpoint: checkpoint, tree: tree, first: s.First}, nil
}

func write[F state | alarm](path string, file F) error {
	data, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	return home.WriteFile(path, append(data, '\n'))
}

// report keeps the first evidence of each alarm beside the state, and returns the alarm as an error.
func (a *alarm) report(statePath string, kept *seen) *problem.Problem {
	path := fmt.Sprintf("%s.%s.%s.json", statePath, a.Reason, kept.id())
	if _, err := os.Stat(path); err != nil {
		if err := write(path, *a); err != nil {
			return problem.Refused(a.Reason, "%s; the evidence could not be saved: %v", a.Message, err)
		}
	}
	return problem.Refused(a.Reason, "%s; the evidence is in %s", a.Message, path)
}
