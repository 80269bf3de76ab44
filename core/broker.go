package core

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/matchers"
)

// The default and the greatest number of queue locks.
const (
	DefaultShards = 64
	MaxShards     = 4096
)

// Options configure a Broker. The zero value is ready to use.
type Options struct {
	// NewMatcher makes the matcher of each topic exchange. Nil means the trie.
	NewMatcher func() matchers.Matcher
	// Shards is the number of locks that the queues are spread over, at most
	// MaxShards. Zero means DefaultShards.
	Shards int
	// Clock times TTLs and delays. Nil means the wall clock.
	Clock Clock
	// TrimStreams makes a stream forget each message once all its consumers have been sent
	// it, so that its memory follows the slowest one's lag. Otherwise it keeps all for good.
	TrimStreams bool
	// OnDrop is called for each copy that leaves a queue by expiry, overflow, the delivery limit or
	// rejection, before it is dead-lettered, if it is. p holds the message as it was
	// in that queue. The calls for one queue come one at a time and in order, with no
	// shard locked. OnDrop may query the broker, but must not publish, consume,
	// settle, set a policy or close.
	OnDrop func(queue string, reason Reason, p Publishing)
}

// A Broker is one virtual host.
type Broker struct {
	options Options
	shards  []shard
	closed  atomic.Bool

	// Read without a lock, and written under mu.
	exchanges nameTable[node]
	queues    nameTable[node]
	nodes     nodeTable

	publishers sync.Pool // of *Publisher, for the calls that bring none

	_         [cacheLine]byte // keeps what follows off the lines that routing reads
	inTransit atomic.Int64    // see Delayed

	mu           sync.Mutex // guards the topology; taken before a shard's lock
	policies     policySet
	bindingsMade uint64
}

// New returns a broker that has only the built-in exchanges.
func New(options Options) *Broker {
	if options.NewMatcher == nil {
		options.NewMatcher = newTrie
	}
	if options.Clock == nil {
		options.Clock = wallClock{time.Now()}
	}
	if options.Shards <= 0 {
		options.Shards = DefaultShards
	}
	b := &Broker{options: options, shards: make([]shard, min(options.Shards, MaxShards))}
	for i := range b.shards {
		b.shards[i].inTransit = &b.inTransit
	}
	b.publishers.New = func() any { return b.NewPublisher() }
	for _, x := range BuiltinExchanges() {
		b.addExchange(x)
	}
	return b
}

func newTrie() matchers.Matcher {
	trie, _ := matchers.New("trie") // the name is always known
	return trie
}

// Close discards all messages, stops the timers and ends every consumer. OnDrop
// is not called after it returns.
func (b *Broker) Close() {
	b.mu.Lock()
	b.closed.Store(true)
	for _, n := range b.exchanges.all {
		n.exchange.delays.stop()
	}
	for _, n := range b.queues.all {
		q := n.queue
		q.Lock()
		q.stop(ErrClosed)
		q.Unlock()
	}
	b.mu.Unlock()
	for i := range b.shards {
		b.forward([]*shard{&b.shards[i]}) // so that no other goroutine has anything left to report
	}
}

// Delayed returns the number of messages that are in no queue for now: those that
// delayed exchanges hold, and dropped copies on their way to the next queue.
func (b *Broker) Delayed() int { return int(b.inTransit.Load()) }

// now reads the broker's clock.
func (b *Broker) now() time.Duration { return b.options.Clock.Now() }

// change runs a change to the topology of an open broker.
func (b *Broker) change(apply func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed.Load() {
		return ErrClosed
	}
	return apply()
}

// exchange returns the named exchange, or nil.
func (b *Broker) exchange(name string) *exchange {
	if n := b.exchanges.get(name); n != nil {
		return n.exchange
	}
	return nil
}

// queue returns the named queue, or nil.
func (b *Broker) queue(name string) *queue {
	if n := b.queues.get(name); n != nil {
		return n.queue
	}
	return nil
}
