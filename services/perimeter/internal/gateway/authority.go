package gateway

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
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
)

const (
	// clockSkew allows for a guest whose clock is behind.
	clockSkew = 24 * time.Hour
	// certificateLife is under the longest that any client accepts.
	certificateLife = 365 * 24 * time.Hour
	maxLeaves       = 256
)

// authority is a certificate authority that only one box trusts. Its key is never stored.
type authority struct {
	cert         *x509.Certificate
	key, leafKey *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

func newAuthority(run event.Key, now time.Time) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	leafKey, leafErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err, leafErr); err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Bailey"}, CommonName: "Bailey gateway", OrganizationalUnit: []string{string(run.Run)}},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(certificateLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return &authority{cert: cert, key: key, leafKey: leafKey, leaves: map[string]*tls.Certificate{}}, err
}

func (a *authority) pem() []byte { return encodeCertificate(a.cert.Raw) }

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// leaf has all the extensions that strict X.509 checks ask for.
func (a *authority) leaf(to egress.Destination) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[to.Host()]; leaf != nil {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Bailey"}},
		NotBefore: a.cert.NotBefore, NotAfter: a.cert.NotAfter, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if to.Name != "" {
		template.DNSNames = []string{to.Name}
	} else {
		template.IPAddresses = []net.IP{to.Addr.AsSlice()}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	a.leaves[to.Host()] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	return a.leaves[to.Host()], nil
}
