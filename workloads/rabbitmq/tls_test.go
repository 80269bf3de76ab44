package rabbitmq

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/internal/brokertest"
)

// selfSigned writes a certificate for 127.0.0.1 that serves as CA, server and client.
func selfSigned(t *testing.T) (certFile, keyFile string, server *tls.Config) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	if err := errors.Join(certErr, keyErr, os.WriteFile(certFile, certPEM, 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600)); err != nil {
		t.Fatal(err)
	}
	server = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    x509.NewCertPool(),
	}
	server.ClientCAs.AppendCertsFromPEM(certPEM)
	return certFile, keyFile, server
}

func TestTLS(t *testing.T) {
	cert, key, server := selfSigned(t)
	for name, c := range map[string]struct {
		options Options
		query   string
		failure string
	}{
		"verified":       {options: Options{CAFile: cert, CertFile: cert, KeyFile: key}},
		"insecure":       {options: Options{Insecure: true, CertFile: cert, KeyFile: key}},
		"unknown issuer": {options: Options{CertFile: cert, KeyFile: key}, failure: "--ca-file"},
		"wrong name": {
			options: Options{CAFile: cert, CertFile: cert, KeyFile: key}, query: "?server_name_indication=other", failure: "other",
		},
		"no client certificate": {options: Options{CAFile: cert}, failure: "--cert-file"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.options.URLs = []string{brokertest.NewProxy(t, brokertest.URL(t), server).URL + c.query}
			if c.failure != "" {
				if _, err := c.options.Open(t.Context(), queues(nil)); err == nil || !strings.Contains(err.Error(), c.failure) {
					t.Errorf("got %v, want an error with %q", err, c.failure)
				}
				return
			}
			r := open(t, c.options, queues(nil))
			r.publish(r.publisher(), 0)
			r.receive(r.subscribe(1), 1)
		})
	}
}
