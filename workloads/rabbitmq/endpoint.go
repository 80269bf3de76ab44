package rabbitmq

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/internal/secret"
	"github.com/mqbench/mqbench/internal/tlsfiles"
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
	heartbeat   time.Duration // 0 takes the broker's
	dialTimeout time.Duration
}

// endpoint parses raw. Its errors never quote raw, as the library's would.
func (o Options) endpoint(raw string) (endpoint, error) {
	parsed, urlErr := url.Parse(raw)
	uri, uriErr := amqp.ParseURI(raw)
	if urlErr != nil || uriErr != nil || parsed.Opaque != "" || parsed.Hostname() == "" || uri.Port < 1 || uri.Port > 65535 ||
		secret.Misparsed(parsed) {
		return endpoint{}, errors.New("expected amqp[s]://[USER[:PASSWORD]@]HOST[:PORT][/VHOST], " +
			"with characters such as / ? # @ % in a part percent-encoded")
	}
	if _, given := parsed.User.Password(); !given && o.Password != "" {
		uri.Password = o.Password
	}
	e := endpoint{
		address:     net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)),
		uri:         uri,
		heartbeat:   defaultHeartbeat,
		dialTimeout: cmp.Or(time.Duration(max(uri.ConnectionTimeout, 0))*time.Millisecond, defaultDialTimeout),
	}
	if parsed.Query().Has("heartbeat") {
		seconds, err := strconv.ParseUint(parsed.Query().Get("heartbeat"), 10, 16)
		if err != nil {
			return endpoint{}, errors.New("heartbeat must be from 1 to 65535 seconds, or 0 for the broker's own setting")
		}
		e.heartbeat = time.Duration(seconds) * time.Second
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
	return tlsfiles.Options{
		CAFile: cmp.Or(o.CAFile, uri.CACertFile), CertFile: cmp.Or(o.CertFile, uri.CertFile), KeyFile: cmp.Or(o.KeyFile, uri.KeyFile),
		Insecure: o.Insecure,
	}.Config(cmp.Or(uri.ServerName, uri.Host))
}
