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
	"regexp"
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
		strings.Contains(raw, "@") && (parsed.User == nil || strings.ContainsAny(credentials(raw), "/?#")) {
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

var (
	schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	// What follows a colon and is no port can only be a password.
	hostlessPassword = regexp.MustCompile(`^([^:/\[]*):(?:[0-9]*[^0-9/?]|[0-9]{6})(?s:.*)`)
	passwordParam    = regexp.MustCompile(`(?i)([?&])[^=&?]*(?:pass|pwd|secret|token)[^=&]*=[^&]*`)
)

// credentials returns all that lies between the scheme and the last @.
func credentials(raw string) string {
	rest := raw[len(schemePattern.FindString(raw)):]
	return rest[:max(strings.LastIndexByte(rest, '@'), 0)]
}

// Redact returns a URL without its password. Of a malformed URL it removes
// everything that could be one.
func Redact(raw string) string {
	scheme, login := schemePattern.FindString(raw), credentials(raw)
	user, _, _ := strings.Cut(login, ":")
	rest := raw[len(scheme)+len(login):]
	if !strings.HasPrefix(rest, "@") {
		rest = hostlessPassword.ReplaceAllString(rest, "$1")
	}
	return scheme + passwordParam.ReplaceAllString(user+rest, "$1")
}
