package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/cachesync/cachesync/internal/access"
)

// Certificates names the PEM files of a private CA, a server on loopback and a client.
type Certificates struct {
	CA                    string
	ServerCert, ServerKey string
	ClientCert, ClientKey string
}

// ClientSettings is the config's tls setting for the client.
func (c *Certificates) ClientSettings() string {
	return fmt.Sprintf("{ca_file: %q, cert_file: %q, key_file: %q}", c.CA, c.ClientCert, c.ClientKey)
}

// clientConfig returns nil for nil.
func (c *Certificates) clientConfig() (*tls.Config, error) {
	if c == nil {
		return nil, nil
	}
	return access.Credentials{TLS: &access.TLS{CAFile: c.CA, CertFile: c.ClientCert, KeyFile: c.ClientKey}}.TLSOr(nil)
}

// WriteCertificates makes a new CA and what it signs, in dir.
func WriteCertificates(dir string) (Certificates, error) {
	file := func(name string) string { return filepath.Join(dir, name+".pem") }
	c := Certificates{file("ca"), file("server"), file("server-key"), file("client"), file("client-key")}
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	caKey, err := issue(ca, ca, nil, c.CA, file("ca-key"))
	if err != nil {
		return c, err
	}
	server := &x509.Certificate{Subject: pkix.Name{CommonName: "server"}, IPAddresses: []net.IP{net.ParseIP(loopback)}}
	_, serverErr := issue(server, ca, caKey, c.ServerCert, c.ServerKey)
	_, clientErr := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "client"}}, ca, caKey, c.ClientCert, c.ClientKey)
	return c, errors.Join(serverErr, clientErr)
}

// issue writes a certificate and its new key. Without issuerKey it signs itself.
func issue(template, issuer *x509.Certificate, issuerKey *ecdsa.PrivateKey, certFile, keyFile string) (*ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuerKey == nil {
		issuerKey = key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, issuer, &key.PublicKey, issuerKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return key, errors.Join(certErr, keyErr,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}
