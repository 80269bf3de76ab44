// Package rabbitmq runs a scenario on a real RabbitMQ, over AMQP 0-9-1.
//
// [Options.Open] declares a private copy of a topology and returns it as a
// [target.Target]. Every name in the copy has a prefix unique to the run, and
// no message can leave the copy, whatever policies the broker has. Close
// removes it; after a crash its queues expire and take the exchanges with them.
//
// A lost connection is a result, not an error: the target reconnects, declares
// what is missing, and reports the outage.
package rabbitmq

import (
	"errors"
	"fmt"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/secret"
	"github.com/mqbench/mqbench/workloads/target"
)

// The largest topology that is declared without Options.Force.
const (
	MaxQueues   = 1_000
	MaxBindings = 10_000
)

// Traits are those of a real broker.
var Traits = target.Traits{
	Remote: true, PeakInFlight: 2000, SpreadInFlight: 10_000, MostInFlight: 100_000, Refill: 256,
	DrainPoll: 25 * time.Millisecond, Settle: time.Second,
}

// Options say where the broker is and how to use it.
type Options struct {
	// URLs are nodes of one cluster. Connections take them in turn.
	URLs []string
	// Password is used where a URL has none.
	Password string
	// CAFile replaces the system's trusted certificates. CertFile and KeyFile
	// are the client's certificate. All are PEM files, for amqps URLs.
	CAFile, CertFile, KeyFile string
	// Insecure accepts any server certificate.
	Insecure bool

	// Confirm is how many unconfirmed messages a producer may have; 0 turns confirms off.
	Confirm    int
	Persistent bool
	// Connections is how many the producers share, and how many the consumers
	// share. With 0, each has its own.
	Connections int
	// Force lifts MaxQueues and MaxBindings.
	Force bool
}

// Validate checks the options and reads their files, without connecting.
func (o Options) Validate() error {
	_, err := o.endpoints()
	return err
}

func (o Options) endpoints() ([]endpoint, error) {
	switch {
	case len(o.URLs) == 0:
		return nil, errors.New("no broker: give --url")
	case o.Confirm < 0 || o.Connections < 0:
		return nil, errors.New("--confirm and --connections cannot be negative")
	}
	endpoints := make([]endpoint, len(o.URLs))
	for i, url := range o.URLs {
		var err error
		if endpoints[i], err = o.endpoint(url); err != nil {
			return nil, fmt.Errorf("--url %q: %w", secret.HideAll(url, []string{url}, ""), err)
		}
		if first, this := endpoints[0].uri.Vhost, endpoints[i].uri.Vhost; this != first {
			return nil, fmt.Errorf("every --url must name the same virtual host, but they name %q and %q", first, this)
		}
	}
	return endpoints, nil
}

// Admit says why a topology should not be copied to a broker, if there is a reason.
func (o Options) Admit(t core.Topology) error {
	const burden = "%d %s could overload a shared broker (the limit is %d); add --force to declare them anyway"
	switch {
	case o.Force:
	case len(t.Queues) > MaxQueues:
		return fmt.Errorf(burden, len(t.Queues), "queues", MaxQueues)
	case len(t.Bindings) > MaxBindings:
		return fmt.Errorf(burden, len(t.Bindings), "bindings", MaxBindings)
	}
	for _, x := range t.Exchanges {
		switch x.Routing() {
		case core.Direct, core.Fanout, core.Topic, core.Headers, core.ConsistentHash:
		default:
			return fmt.Errorf("exchange %q routes as %q, so a copy of it could send messages anywhere", x.Name, x.Routing())
		}
	}
	return nil
}
