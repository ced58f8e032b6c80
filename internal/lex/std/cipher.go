package std

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"math"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

const (
	nonceSize = 12
	tagSize   = 16
	// maxDerived bounds a derived key, and what crypto.random gives.
	maxDerived = 1 << 20
	// curveSteps is about the time of one signature.
	curveSteps = 10_000
)

type newAEAD func(key []byte) (cipher.AEAD, error)

func newGCM(key []byte) (cipher.AEAD, error) {
	if len(key) != 16 && len(key) != 32 {
		return nil, fmt.Errorf("key must be 16 or 32 bytes, got %d", len(key))
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

func newChaCha(key []byte) (cipher.AEAD, error) {
	if err := exactly("key", chacha20poly1305.KeySize, len(key)); err != nil {
		return nil, err
	}
	return chacha20poly1305.New(key)
}

func exactly(what string, want, got int) error {
	if got != want {
		return fmt.Errorf("%s must be exactly %d bytes, got %d", what, want, got)
	}
	return nil
}

func sealing(name string, start newAEAD) function {
	return f4(func(m machine, key, nonce, associated, plain value.Bytes) value.Value {
		payCipher(m, len(key)+len(associated)+len(plain))
		aead, err := start([]byte(key))
		if err = cmp.Or(err, exactly("nonce", nonceSize, len(nonce))); err != nil {
			return failure("%s: %v", name, err)
		}
		sealed := value.Bytes(aead.Seal(nil, []byte(nonce), []byte(plain), []byte(associated)))
		return value.Ok(value.NewRecord(value.Fields{"ciphertext": sealed[:len(plain)], "tag": sealed[len(plain):]}))
	})
}

func opening(name string, start newAEAD) function {
	return function{arity: 5, run: func(m machine, args []value.Value) value.Value {
		arg := func(i int) []byte {
			b := value.As[value.Bytes](args[i])
			payCipher(m, 2*len(b))
			return []byte(b)
		}
		nonce, associated, sealed, tag := arg(1), arg(2), arg(3), arg(4)
		aead, err := start(arg(0))
		if err = cmp.Or(err, exactly("nonce", nonceSize, len(nonce)), exactly("tag", tagSize, len(tag))); err != nil {
			return failure("%s: %v", name, err)
		}
		plain, err := aead.Open(nil, nonce, append(sealed, tag...), associated)
		return outcome(name, plain, err)
	}}
}

func publicKey(m machine, seed value.Bytes) value.Value {
	if len(seed) != ed25519.SeedSize {
		return failure("ed25519_public_key: secret must be 32 bytes")
	}
	m.Spend(curveSteps, 1024)
	return value.Ok(value.Bytes(ed25519.NewKeyFromSeed([]byte(seed))[ed25519.SeedSize:]))
}

func sign(m machine, seed, message value.Bytes) value.Value {
	if len(seed) != ed25519.SeedSize {
		return failure("ed25519_sign: secret must be 32 bytes")
	}
	m.Spend(curveSteps, 0)
	payCipher(m, 2*len(message))
	return value.Ok(value.Bytes(ed25519.Sign(ed25519.NewKeyFromSeed([]byte(seed)), []byte(message))))
}

func verify(m machine, key, message, signature value.Bytes) value.Bool {
	if len(key) != ed25519.PublicKeySize || len(signature) != ed25519.SignatureSize {
		return false
	}
	m.Spend(curveSteps, 0)
	payCipher(m, len(message))
	return value.Bool(ed25519.Verify([]byte(key), []byte(message), []byte(signature)))
}

func within(what string, n, most value.Int) error {
	switch {
	case n <= 0:
		return fmt.Errorf("%s must be > 0, got %d", what, n)
	case n > most:
		return fmt.Errorf("%s must be <= %d, got %d", what, most, n)
	}
	return nil
}

func deriveHKDF(m machine, secret, salt, info value.Bytes, length value.Int) value.Value {
	if err := within("len", length, 255*sha256.Size); err != nil {
		return failure("hkdf_sha256: %v", err)
	}
	payCipher(m, len(secret)+len(salt))
	m.SpendEach(int64(length/sha256.Size+1), 100+len(info)/2, 256+len(info))
	key, err := hkdf.Key(sha256.New, []byte(secret), []byte(salt), string(info), int(length))
	return outcome("hkdf_sha256", key, err)
}

func derivePBKDF2(m machine, password, salt value.Bytes, rounds, length value.Int) value.Value {
	if err := cmp.Or(within("iterations", rounds, math.MaxUint32), within("len", length, maxDerived)); err != nil {
		return failure("pbkdf2_sha256: %v", err)
	}
	payCipher(m, len(password)+len(salt)+int(length))
	m.SpendEach(int64((length+sha256.Size-1)/sha256.Size), 40*int(rounds)+len(salt)/2, 0)
	key, err := pbkdf2.Key(sha256.New, string(password), []byte(salt), int(rounds), int(length))
	return outcome("pbkdf2_sha256", key, err)
}
