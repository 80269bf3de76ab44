package rabbitmq

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
)

func TestValidateNamesTheCauseAndNoPassword(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "notes.txt")
	if err := os.WriteFile(notPEM, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	urls := func(urls ...string) Options { return Options{URLs: urls} }
	secure := []string{"amqps://ann:s3cret@host"}
	for _, c := range []struct {
		options Options
		want    string
	}{
		{urls(), "give --url"},
		{urls("http://ann:s3cret@host"), "expected amqp"},
		{urls("ann:s3cret@host"), "expected amqp"},
		{urls("amqp://"), "expected amqp"},
		{urls("amqp://ann:s3cret@host:70000"), "expected amqp"},
		{urls("amqp://ann:s3cret%zz@host"), "percent-encoded"},
		{urls("amqp://ann:12/s3cret@host"), "percent-encoded"},
		{urls("amqp://ann:x@y#s3cret@host"), "percent-encoded"},
		{urls("amqp://ann:s3cret@host?auth_mechanism=magic"), "auth_mechanism"},
		{urls("amqp://ann:s3cret@a/one", "amqp://ann:s3cret@b/two"), "same virtual host"},
		{Options{URLs: []string{"amqp://ann:s3cret@host"}, Insecure: true}, "amqps://"},
		{Options{URLs: secure, CAFile: notPEM + ".missing"}, "--ca-file"},
		{Options{URLs: secure, CAFile: notPEM}, "no PEM certificate"},
		{Options{URLs: secure, CertFile: notPEM}, "--cert-file"},
		{Options{URLs: secure, KeyFile: notPEM}, "needs --cert-file"},
	} {
		err := c.options.Validate()
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v: got %v, want an error with %q and no password", c.options, err, c.want)
		}
	}
}

func TestPasswordServesOnlyURLsWithoutOne(t *testing.T) {
	for raw, want := range map[string]amqp.PlainAuth{
		"amqp://host":            {Username: "guest", Password: "given"},
		"amqp://ann@host":        {Username: "ann", Password: "given"},
		"amqp://ann:a%2Fb@host":  {Username: "ann", Password: "a/b"},
		"amqp://ann:a@b@host/vh": {Username: "ann", Password: "a@b"},
	} {
		e, err := Options{Password: "given"}.endpoint(raw)
		if err != nil || *e.logins[0].(*amqp.PlainAuth) != want {
			t.Errorf("%s: got %v, %v; want %v", raw, e.logins, err, want)
		}
	}
}

func TestAdmit(t *testing.T) {
	atLimit := core.Topology{Queues: make([]core.Queue, MaxQueues), Bindings: make([]core.Binding, MaxBindings)}
	if err := (Options{}).Admit(atLimit); err != nil {
		t.Errorf("at the limits: %v", err)
	}
	for _, large := range []core.Topology{{Queues: make([]core.Queue, MaxQueues+1)}, {Bindings: make([]core.Binding, MaxBindings+1)}} {
		if err := (Options{}).Admit(large); err == nil || !strings.Contains(err.Error(), "--force") {
			t.Errorf("past a limit: got %v, want an error that names --force", err)
		}
		if err := (Options{Force: true}).Admit(large); err != nil {
			t.Errorf("with Force: %v", err)
		}
	}
	if (Options{Force: true}).Admit(core.Topology{Exchanges: []core.Exchange{{Name: "x", Type: "x-random"}}}) == nil {
		t.Error("admitted an exchange whose routing is unknown")
	}
}
