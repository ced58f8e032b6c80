package std

import (
	"bytes"
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"slices"
	"strings"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/crypto/sha3"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func cryptoModule() table {
	base64url := base64.RawURLEncoding
	return table{
		"blake2b": digest(newBlake2b), "keccak256": digest(sha3.NewLegacyKeccak256), "md5": digest(md5.New),
		"sha256": digest(sha256.New), "sha256_str": hexDigest(sha256.New), "hmac_sha256": keyedDigest(sha256.New),
		"sha512": digest(sha512.New), "sha512_str": hexDigest(sha512.New), "hmac_sha512": keyedDigest(sha512.New),

		"base58_encode": f1(encodeBase58), "base58_decode": f1(decodeBase58),
		"base64_encode": encoding(base64.StdEncoding.EncodeToString), "base64_decode": decoding("base64", strictly(base64.StdEncoding)),
		"base64url_encode": encoding(base64url.EncodeToString), "base64url_decode": decoding("base64url", strictly(base64url)),
		"hex_encode": encoding(hex.EncodeToString), "hex_decode": decoding("hex", hex.DecodeString),

		"constant_time_eq": f2(sameSecret[value.Bytes]), "eq": f2(sameSecret[value.Bytes]), "eq_str": f2(sameSecret[value.Str]),

		"aes_gcm_open": opening("aes_gcm_open", newGCM), "chacha20_poly1305_open": opening("chacha20_poly1305_open", newChaCha),
		"aes_gcm_seal": sealing("aes_gcm_seal", newGCM), "chacha20_poly1305_seal": sealing("chacha20_poly1305_seal", newChaCha),
		"ed25519_public_key": f1(publicKey), "ed25519_sign": f2(sign), "ed25519_verify": f3(verify),
		"hkdf_sha256": f4(deriveHKDF), "pbkdf2_sha256": f4(derivePBKDF2),
	}
}

// payCipher pays for setting up a hash or a cipher, and for putting n bytes through it.
func payCipher(m machine, n int) { m.Spend(100+n/2, 2048+3*n) }

func newBlake2b() hash.Hash {
	// Only a key can be wrong.
	h, _ := blake2b.New512(nil)
	return h
}

func sum[T textual](m machine, h hash.Hash, data T) []byte {
	payCipher(m, len(data))
	h.Write([]byte(data))
	return h.Sum(nil)
}

func digest(start func() hash.Hash) function {
	return f1(func(m machine, data value.Bytes) value.Bytes { return value.Bytes(sum(m, start(), data)) })
}

func hexDigest(start func() hash.Hash) function {
	return f1(func(m machine, data value.Str) value.Str { return value.Str(hex.EncodeToString(sum(m, start(), data))) })
}

func keyedDigest(start func() hash.Hash) function {
	return f2(func(m machine, key, data value.Bytes) value.Bytes {
		payCipher(m, len(key))
		return value.Bytes(sum(m, hmac.New(start, []byte(key)), data))
	})
}

func sameSecret[T textual](m machine, a, b T) value.Bool {
	m.Spend((len(a)+len(b))/8, len(a)+len(b))
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}

func encoding(encode func([]byte) string) function {
	return f1(func(m machine, data value.Bytes) value.Str {
		m.Spend(len(data)/4, 5*len(data))
		return value.Str(encode([]byte(data)))
	})
}

func decoding(name string, decode func(string) ([]byte, error)) function {
	return f1(func(m machine, s value.Str) value.Value {
		m.Spend(16+len(s)/4, 512+3*len(s))
		data, err := decode(string(s))
		return outcome(name, data, err)
	})
}

func outcome(name string, data []byte, err error) value.Value {
	if err != nil {
		return failure("%s: %v", name, err)
	}
	return value.Ok(value.Bytes(data))
}

// strictly also refuses the line breaks that Go skips.
func strictly(e *base64.Encoding) func(string) ([]byte, error) {
	return func(s string) ([]byte, error) {
		if at := strings.IndexAny(s, "\r\n"); at >= 0 {
			return nil, base64.CorruptInputError(at)
		}
		return e.Strict().DecodeString(s)
	}
}

const base58Digits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"

// rebase rewrites a number, most significant digit first, and keeps its leading zeros.
func rebase(m machine, digits []byte, from, to int) []byte {
	m.SpendEach(int64(len(digits)), 1+len(digits)/2, 12)
	zeros := len(digits) - len(bytes.TrimLeft(digits, "\x00"))
	var out []byte
	for _, digit := range digits[zeros:] {
		carry := int(digit)
		for i := range out {
			carry += int(out[i]) * from
			out[i], carry = byte(carry%to), carry/to
		}
		for ; carry > 0; carry /= to {
			out = append(out, byte(carry%to))
		}
	}
	out = append(out, digits[:zeros]...)
	slices.Reverse(out)
	return out
}

func encodeBase58(m machine, data value.Bytes) value.Str {
	payCopy(m, len(data))
	digits := rebase(m, []byte(data), 256, len(base58Digits))
	for i, digit := range digits {
		digits[i] = base58Digits[digit]
	}
	return value.Str(digits)
}

func decodeBase58(m machine, s value.Str) value.Value {
	m.Spend(len(s), len(s))
	digits := []byte(s)
	for i, c := range digits {
		digit := strings.IndexByte(base58Digits, c)
		if digit < 0 {
			return failure("base58: invalid character at byte %d", i)
		}
		digits[i] = byte(digit)
	}
	return value.Ok(value.Bytes(rebase(m, digits, len(base58Digits), 256)))
}
