package client

import (
	"bufio"
	"io"

	"github.com/bailey-runtime/bailey/internal/lexaudit"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// LexOSLog describes a log of lex-os's that is consistent with itself, which is all that one can be.
type LexOSLog struct {
	Entries uint64        `json:"audit_entries"`
	Head    digest.Digest `json:"audit_head"`
	// LastEvent is the kind of the last event. It is "session_ended" after a whole run.
	LastEvent string `json:"last_event"`
	// Unproven is what no such log can prove.
	Unproven []string `json:"unproven"`
}

// IsLexOSLog reports whether a log is for VerifyLexOSLog rather than VerifyLog. It consumes none of it.
func IsLexOSLog(log *bufio.Reader) bool { return lexaudit.Recognise(log) }

// VerifyLexOSLog checks the hashes and links of a log that lex-os wrote. Such a
// log has no signature, so it fails if options has a Key.
func VerifyLexOSLog(log io.Reader, options Options) (LexOSLog, error) {
	if options.Key != nil {
		return LexOSLog{}, problem.Refused("unsigned_log", "this is a log in lex-os's format, which has no signature, so it is not by the key %s", options.Key).
			Fix("if you expected an export of Bailey's, do not trust this file; otherwise leave out --key, to check its hashes alone")
	}
	summary, err := lexaudit.Verify(log)
	if err != nil {
		return LexOSLog{}, err
	}
	return LexOSLog{Entries: summary.Entries, Head: summary.Head, LastEvent: string(summary.Last), Unproven: []string{
		"who wrote it, or when: it is unsigned and undated",
		"that it is the original: anyone can rewrite it whole, with new hashes",
		"that it is complete: a cut tail cannot be seen",
	}}, nil
}
