package hostbox

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

const (
	// ownBundle is the copy that the variables name. No package manager rewrites it.
	ownBundle = "/etc/bailey-ca-bundle.pem"
	// localAnchor keeps the certificates in the system's bundle when update-ca-certificates makes that again.
	localAnchor = "/usr/local/share/ca-certificates/bailey.crt"
	maxBundle   = 4 << 20
)

// systemBundles are where distributions keep their certificates. Most programs know the first.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/certs/ca-bundle.crt",
	"/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
}

// trustVariables name a bundle to programs that would otherwise use one of their own.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO",
	"AWS_CA_BUNDLE", "DENO_CERT", "NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS", "CONDA_SSL_VERIFY",
}

// Bundle is certificates, and the files that are to hold them.
type Bundle struct {
	Paths []string
	Text  []byte
}

// Bundles plans the files that make a box trust spec.Trust beside what its
// root trusts. That root is the directory dir on the host. If dir is empty it
// has no files, and takes the host's certificates.
func Bundles(spec box.Spec, dir string) ([]Bundle, error) {
	if len(spec.Trust) == 0 {
		return nil, nil
	}
	sources, paths := slices.Clone(systemBundles), []string{ownBundle}
	if spec.Root != nil {
		// An image's variables are about to be replaced, and may name certificates that it needs.
		for _, setting := range spec.Env {
			if name, path, _ := strings.Cut(setting, "="); slices.Contains(trustVariables, name) {
				sources = append(sources, path)
			}
		}
	}
	var text []byte
	for i, path := range sources {
		own, err := readInside(cmp.Or(dir, "/"), path, maxBundle)
		if err == nil && !bytes.Contains(text, own) {
			text = append(append(text, own...), '\n')
		}
		if errors.Is(err, errTooLarge) || len(text) > maxBundle {
			return nil, problem.Refused(box.ReasonSetupFailed, "with %.200q, the root's certificates are over %d bytes", path, maxBundle).
				Fix("Use an image with a smaller bundle.")
		}
		if i < len(systemBundles) && (err == nil && dir != "" || i == 0 && dir != "/") {
			paths = append(paths, path)
		}
	}
	bundles := []Bundle{{Paths: paths, Text: append(text, spec.Trust...)}}
	if spec.Root != nil && spec.Grant.Filesystem == grant.FilesystemFull {
		bundles = append(bundles, Bundle{Paths: []string{localAnchor}, Text: spec.Trust})
	}
	return bundles, nil
}

// trusting lays the variables over any that spec has.
func trusting(spec box.Spec) box.Spec {
	if len(spec.Trust) > 0 {
		spec.Env = slices.Clone(spec.Env)
		for _, name := range trustVariables {
			spec.Env = append(spec.Env, name+"="+ownBundle)
		}
	}
	return spec
}
