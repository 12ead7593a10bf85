// Package access holds what MySQL and Redis connections share: TLS settings and passwords.
// Files are read at each connect, so that rotated ones need no restart.
package access

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// Credentials are the settings beside a DSN or URL.
type Credentials struct {
	Password     string `yaml:"password"`
	PasswordFile string `yaml:"password_file"`
	TLS          *TLS   `yaml:"tls"`
}

// TLS turns on encryption with a verified server certificate.
type TLS struct {
	CAFile     string `yaml:"ca_file"` // default: the system's roots
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	ServerName string `yaml:"server_name"` // default: the host that is dialled
}

// Check reads every file once.
func (c Credentials) Check() error {
	if c.Password != "" && c.PasswordFile != "" {
		return errors.New("password and password_file are both set: keep one")
	}
	_, passwordErr := c.PasswordOr("")
	_, tlsErr := c.TLSOr(nil)
	return errors.Join(passwordErr, tlsErr)
}

// PasswordOr returns the configured password, or else the one from the DSN or URL.
func (c Credentials) PasswordOr(inAddress string) (string, error) {
	if c.PasswordFile != "" {
		text, err := os.ReadFile(c.PasswordFile)
		if err != nil {
			return "", fmt.Errorf("password_file: %w", err)
		}
		return strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n"), nil
	}
	if c.Password != "" {
		return c.Password, nil
	}
	return inAddress, nil
}

// TLSOr returns the configured TLS settings, or else those from the DSN or URL, which may be nil.
func (c Credentials) TLSOr(inAddress *tls.Config) (*tls.Config, error) {
	if c.TLS == nil {
		return inAddress, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: c.TLS.ServerName}
	if c.TLS.CAFile != "" {
		pem, err := os.ReadFile(c.TLS.CAFile)
		if err != nil {
			return nil, fmt.Errorf("tls.ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls.ca_file: %s holds no PEM certificate", c.TLS.CAFile)
		}
	}
	if c.TLS.CertFile != "" || c.TLS.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(c.TLS.CertFile, c.TLS.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("tls.cert_file and tls.key_file must name a PEM certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Explain adds the remedy to a certificate error from the server that section configures.
func Explain(section string, err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; set %[2]s.tls.ca_file to the server's CA, or %[2]s.tls.server_name to a name in its certificate", err, section)
	}
	return err
}
