package secret

import (
	"bytes"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

var (
	// Over HTTP the user's name alone is often a token. Over SSH it is needed.
	webUser  = lazy.Regexp(`(?i)\b((?:https?|ftps?)://)[^/\s"]*@`)
	password = lazy.Regexp(`(://[^/\s":@]*):[^/\s"]*@`)
	// A setting may follow its section's header on one line, and a backslash
	// carries it on to the next.
	secretSetting = lazy.Regexp(`(?im)^([ \t]*\[[^\n]*?\])?[ \t]*` +
		`(?:(?:extraheader|[a-z0-9-]*(?:token|password|pass|secret|apikey|api-key))[ \t]*=|helper[ \t]*=[ \t]*"?!)` +
		`(?:\\\r?\n|[^\n])*`)
)

// ScrubURLs returns text without the credentials in its URLs.
func ScrubURLs(text []byte) []byte {
	if !bytes.Contains(text, []byte("://")) {
		return text
	}
	return password().ReplaceAll(webUser().ReplaceAll(text, []byte("$1")), []byte("$1@"))
}

// ScrubGitConfig returns a Git configuration without credentials in URLs,
// extra HTTP headers, passwords, tokens and inline credential helpers.
func ScrubGitConfig(config []byte) []byte {
	return ScrubURLs(secretSetting().ReplaceAll(config, []byte("$1")))
}
