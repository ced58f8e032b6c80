// Package backup copies JetStream streams to a directory and back, with their
// sequences and times. The directory holds:
//
//	N.snapshot   one stream, in NATS's own format
//	backup.json  the Index. It is written last, so a backup that was cut short has none
package backup

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	version   = 1
	indexFile = "backup.json"
	maxIndex  = 64 << 20
)

// Account names one of a fleet's NATS accounts.
type Account string

// Index describes a backup.
type Index struct {
	Version int       `json:"version"`
	Fleet   string    `json:"fleet"`
	Began   time.Time `json:"began"`
	// Editions dates each account's claims, so that an older directory cannot undo a revocation.
	Editions map[Account]int64 `json:"editions"`
	// Streams are in the order in which they were copied.
	Streams []Stream `json:"streams"`
}

// Stream is one stream of a backup.
type Stream struct {
	Account Account `json:"account"`
	Name    string  `json:"name"`
	shape
	Bytes  int64         `json:"bytes"`
	SHA256 digest.Digest `json:"sha256"`
}

// Dir is a backup that is being written, or one that has been checked.
type Dir struct {
	Index
	path string
}

// Create starts a backup in a directory that does not exist.
func Create(path string, index Index) (*Dir, error) {
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, problem.Invalid("bad_backup", "cannot make the backup's directory: %v", err).Fix("name a new directory, inside one that exists")
	}
	index.Version = version
	return &Dir{Index: index, path: path}, nil
}

func (d *Dir) file(n int) string { return filepath.Join(d.path, strconv.Itoa(n)+".snapshot") }

// Add copies a stream as it is now. After an error it may be called again.
func (d *Dir) Add(ctx context.Context, conn *nats.Conn, account Account, name string) error {
	file, err := os.OpenFile(d.file(len(d.Streams)), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	s, hash := Stream{Account: account, Name: name}, sha256.New()
	if s.shape, err = snapshot(ctx, conn, name, io.MultiWriter(file, hash)); err != nil {
		return err
	}
	s.SHA256 = digest.Digest(hash.Sum(nil))
	s.Bytes, err = file.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, file.Sync()); err == nil {
		d.Streams = append(d.Streams, s)
	}
	return err
}

// Finish makes the backup whole and durable.
func (d *Dir) Finish() error {
	data, err := json.MarshalIndent(d.Index, "", "  ")
	if err != nil {
		return err
	}
	return home.WriteFile(filepath.Join(d.path, indexFile), append(data, '\n'))
}

// Discard removes what Create began.
func (d *Dir) Discard() { _ = os.RemoveAll(d.path) } // what is left has no index

// Open reads a backup, and checks every file of it against the index.
func Open(path string) (*Dir, error) {
	d := &Dir{path: path}
	if err := d.check(); err != nil {
		return nil, problem.Refused("bad_backup", "%s is not a whole backup: %v", path, err).Fix("name a directory that `bailey cluster backup` finished")
	}
	return d, nil
}

func (d *Dir) check() error {
	file, err := os.Open(filepath.Join(d.path, indexFile))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.NewDecoder(io.LimitReader(file, maxIndex)).Decode(&d.Index); err != nil {
		return fmt.Errorf("reading %s: %w", indexFile, err)
	}
	if d.Version != version {
		return fmt.Errorf("its format is version %d, and this Bailey reads version %d", d.Version, version)
	}
	if len(d.Streams) == 0 {
		return errors.New("it lists no stream")
	}
	for n, s := range d.Streams {
		hash := sha256.New()
		if err := d.read(n, func(r io.Reader) error { _, err := io.Copy(hash, r); return err }); err != nil {
			return err
		}
		if digest.Digest(hash.Sum(nil)) != s.SHA256 {
			return fmt.Errorf("%s, the stream %.80s of %.80s, is damaged", filepath.Base(d.file(n)), s.Name, s.Account)
		}
	}
	return nil
}

func (d *Dir) read(n int, use func(io.Reader) error) error {
	file, err := os.Open(d.file(n))
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}
