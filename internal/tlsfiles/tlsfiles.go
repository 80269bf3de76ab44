// Package tlsfiles turns the TLS flags into a client's configuration.
package tlsfiles

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Options are the flags of the same names.
type Options struct {
	// CAFile replaces the system's trusted certificates. CertFile and KeyFile
	// are the client's certificate. All are PEM files.
	CAFile, CertFile, KeyFile string
	// Insecure accepts any server certificate.
	Insecure bool
}

// Config reads the files. Its errors name the flag.
func (o Options) Config(serverName string) (*tls.Config, error) {
	config := &tls.Config{ServerName: serverName, InsecureSkipVerify: o.Insecure}
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca-file: %q holds no PEM certificate", o.CAFile)
		}
	}
	switch {
	case o.CertFile != "":
		certificate, err := tls.LoadX509KeyPair(o.CertFile, cmp.Or(o.KeyFile, o.CertFile))
		if err != nil {
			return nil, fmt.Errorf("--cert-file and --key-file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	case o.KeyFile != "":
		return nil, errors.New("--key-file needs --cert-file")
	}
	return config, nil
}
