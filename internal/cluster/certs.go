package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	authorityCert, authorityKey = "ca.pem", "ca-key.pem"
	// nodeFile holds a certificate and its key, so that renewing replaces both at once.
	nodeFile = "node.pem"
	// Every credential has a copy of the authority, so it is made to outlast them.
	authorityYears, nodeYears = 30, 2
	// skew allows for a machine whose clock is behind.
	skew = 24 * time.Hour
)

func newAuthority(dir string, now time.Time) error {
	cert, key, err := certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Bailey cluster authority"}, NotBefore: now.Add(-skew), NotAfter: now.AddDate(authorityYears, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return err
	}
	return errors.Join(home.WriteFile(filepath.Join(dir, authorityKey), key), home.WriteFile(filepath.Join(dir, authorityCert), cert))
}

// Renew gives each node's directory a new key and certificate. The old ones work until they expire.
func (c *Cluster) Renew(now time.Time) (files []string, err error) {
	authority, err := tls.LoadX509KeyPair(c.path("keys", authorityCert), c.path("keys", authorityKey))
	if err != nil {
		return nil, problem.Refused("bad_key", "the certificate authority in %s is unusable: %v", c.keys(), err).Fix("restore it from a backup")
	}
	for _, node := range c.state.Nodes {
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: "Bailey node " + node.Name}, NotBefore: now.Add(-skew), NotAfter: now.AddDate(nodeYears, 0, 0),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		}
		if ip := net.ParseIP(node.Host); ip != nil {
			template.IPAddresses = []net.IP{ip}
		} else {
			template.DNSNames = []string{node.Host}
		}
		cert, key, err := certify(template, &authority)
		if err != nil {
			return nil, err
		}
		dir := filepath.Dir(c.NodeConfig(node))
		// The operator may have moved the directory to its machine.
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		path := filepath.Join(dir, nodeFile)
		if err := home.WriteFile(path, append(cert, key...)); err != nil {
			return nil, err
		}
		files = append(files, path)
	}
	return files, nil
}

// certify makes a key, and its certificate, in PEM. With no authority that is signed by the key itself.
func certify(template *x509.Certificate, authority *tls.Certificate) (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	if cert, err = x509.CreateCertificate(rand.Reader, template, authority.Leaf, private.Public(), authority.PrivateKey); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}
