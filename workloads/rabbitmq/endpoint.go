package rabbitmq

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// defaultHeartbeat lets a run notice a dead broker after 15 s.
	defaultHeartbeat = 6 * time.Second
	// defaultDialTimeout outlasts the 3 s for which RabbitMQ sits on a wrong password.
	defaultDialTimeout = 8 * time.Second
)

// An endpoint is one URL, ready to dial.
type endpoint struct {
	address     string
	uri         amqp.URI
	tls         *tls.Config // nil for amqp://
	logins      []amqp.Authentication
	heartbeat   time.Duration
	dialTimeout time.Duration
}

// endpoint parses raw. Its errors never quote raw, as the library's would.
func (o Options) endpoint(raw string) (endpoint, error) {
	parsed, urlErr := url.Parse(raw)
	uri, uriErr := amqp.ParseURI(raw)
	if urlErr != nil || uriErr != nil || parsed.Opaque != "" || parsed.Hostname() == "" || uri.Port < 1 || uri.Port > 65535 ||
		// A bare / ? or # in a password would make a host of the user's name.
		strings.Contains(parsed.EscapedPath()+parsed.RawQuery+parsed.EscapedFragment(), "@") {
		return endpoint{}, errors.New("expected amqp[s]://[USER[:PASSWORD]@]HOST[:PORT][/VHOST], with characters such as / ? # @ % in a part percent-encoded")
	}
	if _, given := parsed.User.Password(); !given && o.Password != "" {
		uri.Password = o.Password
	}
	seconds, _ := strconv.Atoi(parsed.Query().Get("heartbeat")) // checked by ParseURI
	e := endpoint{
		address:     net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)),
		uri:         uri,
		heartbeat:   cmp.Or(time.Duration(seconds)*time.Second, defaultHeartbeat),
		dialTimeout: cmp.Or(time.Duration(max(uri.ConnectionTimeout, 0))*time.Millisecond, defaultDialTimeout),
	}

	var err error
	if uri.Scheme == "amqps" {
		if e.tls, err = o.tlsConfig(uri); err != nil {
			return endpoint{}, err
		}
	} else if o.CAFile != "" || o.CertFile != "" || o.KeyFile != "" || o.Insecure {
		return endpoint{}, errors.New("the TLS flags need an amqps:// URL")
	}

	mechanisms := uri.AuthMechanism
	if mechanisms == nil {
		mechanisms = []string{"plain"}
		if parsed.User == nil && e.tls != nil && e.tls.Certificates != nil {
			mechanisms = []string{"external", "plain"}
		}
	}
	for _, mechanism := range mechanisms {
		switch strings.ToLower(mechanism) {
		case "plain":
			e.logins = append(e.logins, uri.PlainAuth())
		case "amqplain":
			e.logins = append(e.logins, uri.AMQPlainAuth())
		case "external":
			e.logins = append(e.logins, &amqp.ExternalAuth{})
		default:
			return endpoint{}, errors.New("auth_mechanism must be plain, amqplain or external")
		}
	}
	return e, nil
}

func (o Options) tlsConfig(uri amqp.URI) (*tls.Config, error) {
	config := &tls.Config{ServerName: cmp.Or(uri.ServerName, uri.Host), InsecureSkipVerify: o.Insecure}
	if path := cmp.Or(o.CAFile, uri.CACertFile); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca-file: %q holds no PEM certificate", path)
		}
	}
	certFile, keyFile := cmp.Or(o.CertFile, uri.CertFile), cmp.Or(o.KeyFile, uri.KeyFile)
	switch {
	case certFile != "":
		certificate, err := tls.LoadX509KeyPair(certFile, cmp.Or(keyFile, certFile))
		if err != nil {
			return nil, fmt.Errorf("--cert-file and --key-file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	case keyFile != "":
		return nil, errors.New("--key-file needs --cert-file")
	}
	return config, nil
}
