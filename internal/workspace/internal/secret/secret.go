// Package secret recognises files that look like credentials. It guards
// against accidents: a secret in a file of any other shape is not found.
package secret

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// Kind says, for people, what a file looks like. The empty Kind is no secret.
type Kind string

// The kinds.
const (
	Environment Kind = "an environment file"
	PrivateKey  Kind = "a private key"
	Login       Kind = "a file of passwords or tokens"
)

// byEnding holds the last segments of paths, in lower case.
var byEnding = map[Kind][]string{
	PrivateKey: {
		"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
		"secring.gpg", "config/master.key",
	},
	Login: {
		".netrc", "_netrc", ".git-credentials", "git/credentials", ".git/credentials", ".pgpass", ".s3cfg", ".boto",
		".vault-token", ".dockercfg", ".aws/credentials", ".kube/config", ".gem/credentials",
		".cargo/credentials", ".cargo/credentials.toml", ".config/gh/hosts.yml",
		"credentials.tfrc.json", "application_default_credentials.json", ".credentials.json",
	},
}

var (
	keyExtensions = []string{".p12", ".pfx", ".ppk", ".jks", ".keystore"}
	sampleWords   = []string{"example", "sample", "template", "tmpl", "dist", "defaults", "schema"}
)

// ByName judges a file by its slash-separated path.
func ByName(file string) Kind {
	file = "/" + strings.ToLower(file)
	name, extension := path.Base(file), path.Ext(file)
	if extension == ".env" || strings.HasPrefix(name, ".env.") {
		if slices.ContainsFunc(strings.Split(name, "."), func(word string) bool { return slices.Contains(sampleWords, word) }) {
			return ""
		}
		return Environment
	}
	if slices.Contains(keyExtensions, extension) || strings.Contains(file, "/private-keys-v1.d/") {
		return PrivateKey
	}
	for kind, endings := range byEnding {
		for _, ending := range endings {
			if before, ok := strings.CutSuffix(file, ending); ok && strings.HasSuffix(before, "/") {
				return kind
			}
		}
	}
	return ""
}

var (
	armour  = lazy.Regexp(`(?m)^\s*-----BEGIN [A-Z0-9 ]*(PRIVATE KEY|NKEY SEED)|^AGE-SECRET-KEY-1`)
	jsonKey = lazy.Regexp(`"private_key"\s*:\s*"-----BEGIN `)
	// A value that starts with "$" names a variable, and is no secret itself.
	assignment = lazy.Regexp(`(?im)^[^#;\n]*(token|_auth|"auth|authident|password|secret|_key)"?[ \t]*[=:][ \t]*["']?[^\s"'$]|://[^/\s:@]+:[^/\s@$]+@`)

	keyStarts    = []string{"-----BEGIN ", "Bag Attributes", "# created: ", "AGE-SECRET-KEY-1"}
	keyFiles     = []string{".pem", ".key", ".asc", ".crt", ".creds"}
	settingFiles = []string{".npmrc", ".pypirc", ".yarnrc", ".yarnrc.yml", ".envrc", ".my.cnf", ".terraformrc", "pip.conf"}
)

// HeadSize is how much of the start of a file [ByContent] wants.
func HeadSize(file string) int64 {
	if file = strings.ToLower(file); isSettings(file) || slices.Contains(keyFiles, path.Ext(file)) {
		return 256 << 10
	}
	return 4 << 10
}

func isSettings(file string) bool {
	return slices.Contains(settingFiles, path.Base(file)) || strings.HasSuffix("/"+file, "/.docker/config.json")
}

func startsLikeKey(head []byte) bool {
	head = bytes.TrimLeft(head, "\t\n\f\r ")
	return slices.ContainsFunc(keyStarts, func(start string) bool { return bytes.HasPrefix(head, []byte(start)) })
}

// ByContent judges a file by its start. Source code that quotes a key is not
// taken for one, as leaving it out would break the build.
func ByContent(file string, head []byte) Kind {
	file = strings.ToLower(file)
	head = bytes.TrimPrefix(head, []byte("\xef\xbb\xbf"))
	extension := path.Ext(file)
	switch {
	case (slices.Contains(keyFiles, extension) || startsLikeKey(head)) && armour().Match(head),
		extension == ".json" && jsonKey().Match(head):
		return PrivateKey
	case isSettings(file) && assignment().Match(head):
		return Login
	}
	return ""
}
