package gateway

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// swap puts the bound secrets in place of their placeholders. It returns those
// that it used, and a mask for all of them: a server may echo an earlier request.
func swap(header http.Header, bound []secrets.Secret) (used []manifest.SecretName, m mask) {
	if len(bound) == 0 {
		return nil, nil
	}
	fill := func(text string) string {
		for _, secret := range bound {
			if placeholder := secret.Name.Placeholder(); strings.Contains(text, placeholder) {
				text = strings.ReplaceAll(text, placeholder, secret.Value.Reveal())
				used = append(used, secret.Name)
			}
		}
		return text
	}
	for _, values := range header {
		for i, value := range values {
			if login, basic := parseBasic(value); !basic {
				values[i] = fill(value)
			} else if filled := fill(login); filled != login {
				values[i] = "Basic " + base64.StdEncoding.EncodeToString([]byte(filled))
			}
		}
	}
	for _, secret := range bound {
		m = append(m, spellings(secret.Value.Reveal())...)
	}
	slices.Sort(used)
	return slices.Compact(used), m
}

func parseBasic(value string) (login string, ok bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(encoded), "="))
	return string(decoded), err == nil && strings.EqualFold(scheme, "Basic")
}
