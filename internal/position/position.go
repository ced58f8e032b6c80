// Package position keeps a reader's place in the audit stream, in a file.
//
// A sequence number alone would do until the log is restored or replaced, and
// the number is used again. So a place also has the hash of the message there,
// and the file says whose reading of which log it is.
package position

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const (
	version = 1
	maxSize = 64 << 10
)

// The reasons for which a position cannot be used.
const (
	Unusable problem.Reason = "bad_position"
	InUse    problem.Reason = "position_in_use"
	Foreign  problem.Reason = "position_mismatch"
	// Lost means that the log no longer has the message at the position.
	Lost problem.Reason = "position_lost"
)

// Scope is what decides which lines a reader is given. A place means nothing in another.
type Scope struct {
	// Log is the operator's key in a fleet, and else the auditor's.
	Log trust.PublicKey `json:"log"`
	// Reader is the credential's role and name, and the tenant that it reads.
	Reader string `json:"reader"`
	// Filter is in a form that is the same for equal filters.
	Filter string `json:"filter"`
}

// Place is the last message that was dealt with. The zero value is before the first.
type Place struct {
	Sequence uint64        `json:"stream_seq"`
	SHA256   digest.Digest `json:"sha256,omitzero"`
}

type stored struct {
	Version int `json:"version"`
	Scope
	Place
}

// File is a position that this process alone holds, until Close.
type File struct {
	path  string
	lock  *os.File
	scope Scope
}

// Open returns the place in the file at path, or the zero Place if there is no such file.
func Open(path string, scope Scope) (*File, Place, error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return nil, Place{}, problem.Invalid(Unusable, "the position %s is not a plain file", path).Fix("name a file, which need not exist yet")
	}
	// The file itself is replaced at each save, and a lock on it would go with it.
	lock, err := home.TryLock(path + ".lock")
	if errors.Is(err, home.ErrLocked) {
		return nil, Place{}, problem.Refused(InUse, "another reader is using the position %s", path).Fix("stop that one, or give each reader a file of its own")
	} else if err != nil {
		return nil, Place{}, problem.Invalid(Unusable, "cannot keep a position: %v", err).Fix("name a file in a directory that you can write to")
	}
	f := &File{path: path, lock: lock, scope: scope}
	place, err := f.load()
	if err != nil {
		f.Close()
		return nil, Place{}, err
	}
	return f, place, nil
}

func (f *File) load() (Place, error) {
	const anew = "name a new file to start from the oldest entry, or with --since from a time"
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return Place{}, nil
	} else if err != nil {
		return Place{}, problem.Invalid(Unusable, "cannot read the position: %v", err).Fix("check the file's owner and mode")
	}
	defer file.Close()
	var s stored
	data, err := io.ReadAll(io.LimitReader(file, maxSize))
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	switch {
	case s.Version > version:
		return Place{}, problem.Invalid(Unusable, "the position %s has version %d, and this Bailey reads version %d", f.path, s.Version, version).Fix("upgrade Bailey")
	case err != nil || s.Version != version || (s.Sequence == 0) != s.SHA256.IsZero():
		return Place{}, problem.Invalid(Unusable, "%s is damaged, or is no position", f.path).Fix("it was left as it is; " + anew)
	case s.Log != f.scope.Log:
		return Place{}, problem.Refused(Foreign, "the position %s is in the log of the key %.12s, and this is that of %.12s", f.path, s.Log, f.scope.Log).
			Fix("check --server, --creds and BAILEY_HOME; or " + anew)
	case s.Reader != f.scope.Reader:
		return Place{}, problem.Refused(Foreign, "the position %s is that of %.200q, and this is %q", f.path, s.Reader, f.scope.Reader).
			Fix("use the same credential and tenant; or " + anew)
	case s.Filter != f.scope.Filter:
		return Place{}, problem.Refused(Foreign, "the position %s was kept with the filter %.400q, and this is %q", f.path, s.Filter, f.scope.Filter).
			Fix("use the same filter; or " + anew)
	}
	return s.Place, nil
}

// Save is durable on return, and leaves the old place or the new one if it is cut short.
func (f *File) Save(place Place) error {
	data, err := json.Marshal(stored{version, f.scope, place})
	if err == nil {
		err = home.WriteFile(f.path, append(data, '\n'))
	}
	if err != nil {
		return problem.Failed(Unusable, "cannot save the position: %v", err).Fix("mend that and start again; the lines since the last save will be repeated")
	}
	return nil
}

// Close lets another process open the position.
func (f *File) Close() { f.lock.Close() }
