package brokertest

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A Proxy stands on loopback between a test and a broker, and can break what passes through it.
type Proxy struct {
	// URL is the broker's, with the proxy's address.
	URL string

	listener net.Listener
	tasks    sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	pairs   []*pair // in the order of their arrival
	frozen  bool    // also for connections to come
	closed  bool
	prefix  string
	// deliveries counts those to consumers.
	deliveries int
}

type pair struct {
	client, broker net.Conn
	frozen         bool
	read           int
	name           string // the connection_name that the client gave
	// muted says that bytes to the broker, and from it, vanish.
	muted [2]bool
}

// NewProxy returns a proxy for an amqp:// URL, which ends with the test. With
// a config, it speaks TLS to its clients.
func NewProxy(t testing.TB, brokerURL string, config *tls.Config) *Proxy {
	t.Helper()
	u, err := url.Parse(brokerURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if config != nil {
		listener, u.Scheme = tls.NewListener(listener, config), "amqps"
	}
	upstream := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "5672"))
	u.Host = listener.Addr().String()
	p := &Proxy{URL: u.String(), listener: listener}
	p.changed.L = &p.mu
	p.tasks.Go(func() { p.serve(upstream) })
	t.Cleanup(p.Close)
	return p
}

func (p *Proxy) serve(upstream string) {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		broker, err := net.Dial("tcp", upstream)
		if err != nil {
			client.Close()
			continue
		}
		c := &pair{client: client, broker: broker}
		p.update(func() {
			c.frozen, p.pairs = p.frozen, append(p.pairs, c)
			if p.closed {
				c.close()
			}
		})
		p.tasks.Go(func() { p.carry(c, client, broker, toBroker) })
		p.tasks.Go(func() { p.carry(c, broker, client, toClient) })
	}
}

const toBroker, toClient = 0, 1

// connectionName finds the name that mqbench gives a connection, after the run's prefix.
var connectionName = regexp.MustCompile(`(mqbench-\w+) ((?:producer|consumer|control) \d+)`)

// basicDeliver is the class and method that begin a delivery.
var basicDeliver = []byte{0, 60, 0, 60}

func (p *Proxy) carry(c *pair, from, to net.Conn, direction int) {
	defer c.close()
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		p.mu.Lock()
		for c.frozen {
			p.changed.Wait()
		}
		if c.name == "" && c.read < 2 && direction == toBroker { // the protocol header, then the login
			if m := connectionName.FindSubmatch(buf[:n]); m != nil {
				p.prefix, c.name = string(m[1]), string(m[2])
			}
			c.read++
		}
		if c.muted[direction] {
			n = 0
		}
		if direction == toClient && strings.HasPrefix(c.name, "consumer") {
			p.deliveries += bytes.Count(buf[:n], basicDeliver)
		}
		p.mu.Unlock()
		if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (c *pair) close() {
	c.client.Close()
	c.broker.Close()
}

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

// Connections returns how many connections the proxy has taken.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.pairs)
}

// Deliveries returns about how many messages have passed to mqbench's consumers.
func (p *Proxy) Deliveries() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.deliveries
}

// Freeze holds up all bytes, on new connections too, until Thaw.
func (p *Proxy) Freeze() { p.setFrozen(true) }

// Thaw lets all bytes pass again.
func (p *Proxy) Thaw() { p.setFrozen(false) }

func (p *Proxy) setFrozen(frozen bool) {
	p.update(func() {
		p.frozen = frozen
		for _, c := range p.pairs {
			c.frozen = frozen
		}
	})
}

// FreezeNewest holds up the bytes of the latest connection alone, until Thaw.
func (p *Proxy) FreezeNewest() {
	p.update(func() { p.pairs[len(p.pairs)-1].frozen = true })
}

// Mute discards from now on what the connection of this name, such as "producer 0", sends,
// and with both what it is sent too. It reports whether there is such a connection.
func (p *Proxy) Mute(name string, both bool) (found bool) {
	p.update(func() {
		for _, c := range p.pairs {
			if c.name == name {
				c.muted, found = [2]bool{toBroker: true, toClient: both}, true
			}
		}
	})
	return found
}

// Drop cuts every connection. New ones are still accepted.
func (p *Proxy) Drop() {
	p.mu.Lock()
	pairs := slices.Clone(p.pairs)
	p.mu.Unlock()
	for _, c := range pairs {
		c.close()
	}
}

// Close cuts every connection and accepts no more.
func (p *Proxy) Close() {
	p.listener.Close()
	p.update(func() { p.closed = true })
	p.Drop()
	p.Thaw()
	p.tasks.Wait()
}

// Prefix returns that of the latest run to have named a connection, or "".
func (p *Proxy) Prefix() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.prefix
}

// Address returns the proxy's host and port.
func (p *Proxy) Address() string { return p.listener.Addr().String() }
