// Package keys keeps the services' signing keys in a directory:
//
//	SERVICE.key   {"version": 1, "seed": HEX}, secret
//	trusted.json  {"version": 1, "keys": {SERVICE: [HEX, ...]}}, public
//
// A service needs trusted.json and its own key, and no other.
package keys

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const version = 1

type secretFile struct {
	Version int    `json:"version"`
	Seed    string `json:"seed"`
}

type trustedFile struct {
	Version int           `json:"version"`
	Keys    trust.Keyring `json:"keys"`
}

func trustedPath(dir string) string { return filepath.Join(dir, "trusted.json") }

// SecretPath is the file that holds a seed.
func SecretPath(dir, name string) string { return filepath.Join(dir, name+".key") }

// Generate writes a random seed under this name, unless there is one.
func Generate(dir, name string) error {
	if _, err := os.Stat(SecretPath(dir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var seed [ed25519.SeedSize]byte
	_, _ = rand.Read(seed[:]) // never fails
	return write(SecretPath(dir, name), secretFile{Version: version, Seed: hex.EncodeToString(seed[:])})
}

// Ensure makes a key for each service and one for the operator, unless dir already has a keyring. Many
// processes may call it at once. It never replaces a key.
func Ensure(dir string) error {
	if _, err := os.Stat(trustedPath(dir)); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock, err := home.Lock(filepath.Join(dir, ".lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(trustedPath(dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ring := trust.Keyring{}
	for _, service := range append(trust.Services(), trust.Operator) {
		if err := Generate(dir, string(service)); err != nil {
			return err
		}
		signer, err := Read(dir, service)
		if err != nil {
			return err
		}
		ring[service] = []trust.PublicKey{signer.Public()}
	}
	// Last, so that a keyring means that all its keys were written.
	return write(trustedPath(dir), trustedFile{Version: version, Keys: ring})
}

// Trusted reads the public keys. If there are none, the error is fs.ErrNotExist.
func Trusted(dir string) (trust.Keyring, error) {
	file, err := read[trustedFile](trustedPath(dir))
	return file.Keys, err
}

// Signer reads one service's key, which the keyring must list.
func Signer(dir string, service trust.Service, ring trust.Keyring) (trust.Signer, error) {
	signer, err := Read(dir, service)
	if err == nil && !slices.Contains(ring[service], signer.Public()) {
		err = unusable(SecretPath(dir, string(service)), errors.New("trusted.json does not list it, so no service would believe it"))
	}
	return signer, err
}

// Read reads one service's key, whoever may believe it.
func Read(dir string, service trust.Service) (trust.Signer, error) {
	seed, err := Seed(dir, string(service))
	if err != nil {
		return trust.Signer{}, err
	}
	return trust.NewSigner(service, seed), nil
}

// Seed reads what Generate wrote.
func Seed(dir, name string) (seed [ed25519.SeedSize]byte, err error) {
	path := SecretPath(dir, name)
	file, err := read[secretFile](path)
	if errors.Is(err, fs.ErrNotExist) {
		err = unusable(path, errors.New("it does not exist"))
	}
	if err != nil {
		return seed, err
	}
	raw, err := hex.DecodeString(file.Seed)
	if err != nil || len(raw) != len(seed) {
		return seed, unusable(path, errors.New("its seed is not 64 hex digits"))
	}
	return [ed25519.SeedSize]byte(raw), nil
}

func read[F secretFile | trustedFile](path string) (file F, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return file, err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err == nil && header.Version != version {
		return file, unusable(path, fmt.Errorf("its format is version %d, and this Bailey reads version %d", header.Version, version))
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return file, unusable(path, err)
	}
	return file, nil
}

func write[F secretFile | trustedFile](path string, file F) error {
	data, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	return home.WriteFile(path, append(data, '\n'))
}

func unusable(path string, err error) error {
	return problem.Refused("bad_key", "the key file %s is unusable: %v", path, err).
		Fix("restore it from a backup, or copy it from where the keys were made; new keys would not verify existing chains")
}
