package capture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/topology/management"
)

const (
	// DefaultDuration gives most estimates of work within 15%.
	DefaultDuration = 5 * time.Minute
	// MinDuration gives the statistics time to change.
	MinDuration = 2 * interval

	// interval is how often RabbitMQ renews its statistics.
	interval = 5 * time.Second
	// liveInterval is the mean time between live readings, in a vhost of up to maxLiveQueues.
	liveInterval  = 400 * time.Millisecond
	maxLiveQueues = 200
	// maxLookups bounds the queues that are asked for their consumers one by one.
	maxLookups = 500
)

// Progress is how far a watch has come.
type Progress struct {
	Elapsed           time.Duration
	Queues, Consumers int
	Rate              float64 // copies a second into the queues, since the last sample
	Err               error   // why this sample was missed
}

// Watch samples the client's vhost for a duration, or until ctx ends, and describes what it saw.
// It returns at once if the broker keeps no statistics.
func Watch(ctx context.Context, client *management.Client, duration time.Duration, progress func(Progress)) (*System, error) {
	s := &System{Address: client.Address, Vhost: client.Vhost, Version: client.Version, Start: time.Now()}
	var err error
	if s.Topology, err = client.Export(ctx, nil); err != nil {
		return nil, err
	} else if len(s.Topology.Topology.Queues) == 0 {
		empty := fmt.Sprintf("%s: vhost %q has no queues", s.Address, s.Vhost)
		return nil, errors.New(strings.Join(append([]string{empty}, s.Topology.Notes...), "; "))
	}
	w := poller{client: client, queues: map[string]*queueTally{}, exchanges: map[string]*exchangeTally{}}
	switch {
	case client.DisableStats:
		s.note("The broker's statistics are off, so this is only its topology. For more, set " +
			"management_agent.disable_metrics_collector and management.disable_stats to false.")
	case client.RatesMode == "none":
		s.note("The broker counts no messages, so rates and work are unknown. For those, set management.rates_mode to basic.")
		_, err = w.sample(ctx, 0)
	default:
		err = w.watch(ctx, s, duration, progress)
	}
	if err != nil {
		return nil, err
	}
	// The topology is read again for the queues that were declared meanwhile, also after an interrupt.
	leftOut := w.quietest()
	if !client.DisableStats {
		if latest, err := client.Export(context.WithoutCancel(ctx), leftOut); err != nil {
			s.note("The topology is that of the start, as it could not be read again: %v.", err)
		} else if len(latest.Topology.Queues) > 0 {
			s.Topology = latest
		}
	}
	return s, s.describe(&w, leftOut)
}

// A poller adds up samples.
type poller struct {
	client    *management.Client
	queues    map[string]*queueTally
	exchanges map[string]*exchangeTally
	lookups   int
	random    *rand.Rand
}

func (w *poller) watch(ctx context.Context, s *System, duration time.Duration, progress func(Progress)) error {
	start, missed := time.Now(), 0
	w.random = rand.New(rand.NewPCG(uint64(start.UnixNano()), 0))
	var lastErr error
	for due := time.Duration(0); ctx.Err() == nil; {
		at := time.Since(start)
		p, err := w.sample(ctx, at.Seconds())
		switch {
		case err == nil:
			s.Watched = at
		case due == 0:
			return err
		case ctx.Err() != nil:
			continue
		default:
			missed, lastErr = missed+1, err
		}
		p.Elapsed, p.Err = min(due, duration), err
		if progress(p); due >= duration {
			break
		}
		// A slow broker gets as long a rest as its answers took.
		due = (2*time.Since(start) - at).Truncate(interval) + interval
		if err == nil && p.Queues <= maxLiveQueues {
			w.readLive(ctx, start.Add(due))
		}
		sleep(ctx, time.Until(start.Add(due)))
	}
	if missed > 0 && s.Watched < interval {
		return lastErr
	} else if missed > 0 {
		s.note("%s failed, the last with: %v.", units.Plural(missed, "sample", "samples"), lastErr)
	}
	return nil
}

// readLive counts unacknowledged messages at random moments until a time. That gives more samples than the statistics do,
// and fairer ones: the broker renews those a fixed time after a message, so they keep in step with a paced publisher.
func (w *poller) readLive(ctx context.Context, until time.Time) {
	for rest := time.Duration(0); ; {
		pause := rest + time.Duration((0.5+w.random.Float64())*float64(liveInterval))
		if time.Until(until) < pause+liveInterval/2 || !sleep(ctx, pause) {
			return
		}
		asked := time.Now()
		limited, cancel := context.WithDeadline(ctx, until)
		unacked, err := w.client.Unacked(limited)
		if cancel(); err != nil {
			return // the statistics will do
		}
		rest = 10 * time.Since(asked)
		for name, count := range unacked {
			if t := w.queues[management.ExportedName(name)]; t != nil {
				t.addUnacked(count)
			}
		}
	}
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// sample reads the statistics, and adds them if all could be read. at is in seconds.
func (w *poller) sample(ctx context.Context, at float64) (p Progress, err error) {
	queues, err := w.client.Queues(ctx)
	if err != nil {
		return p, err
	}
	exchanges, err := w.client.Exchanges(ctx)
	if err != nil {
		return p, err
	}
	consumers, err := w.client.Consumers(ctx)
	if err != nil {
		return p, err
	}
	channels, err := w.client.Channels(ctx)
	if err != nil {
		return p, err
	}
	for _, x := range exchanges {
		tallyOf(w.exchanges, x.Name).add(x, at)
	}
	byQueue, byName := map[string][]management.Consumer{}, make(map[string]*channel, len(channels))
	for _, c := range channels {
		byName[c.Name] = &channel{Channel: c}
	}
	for _, c := range consumers {
		byQueue[c.Queue.Name] = append(byQueue[c.Queue.Name], c)
		if ch := byName[c.Channel.Name]; ch != nil && holds(c) {
			ch.holders++
		}
	}
	for _, q := range queues {
		if q.Ready == nil || management.IsPrivateCopy(q.Name) {
			continue
		}
		t, listed := tallyOf(w.queues, management.ExportedName(q.Name)), byQueue[q.Name]
		if len(listed) < q.Consumers {
			listed = w.lookUp(ctx, q, t)
		}
		p.Rate += t.add(q, at)
		t.addConsumers(q.Consumers, listed, byName)
		p.Queues, p.Consumers = p.Queues+1, p.Consumers+max(q.Consumers, len(listed))
	}
	return p, nil
}

// lookUp returns the consumers of a queue that has more than the list shows, as it does to a user without the monitoring tag.
func (w *poller) lookUp(ctx context.Context, q management.Queue, t *queueTally) []management.Consumer {
	if len(t.lookedUp) != q.Consumers && w.lookups < maxLookups {
		w.lookups++
		t.lookedUp, _ = w.client.ConsumersOf(ctx, q.Name) // without them, the prefetch is marked as unknown
	}
	return t.lookedUp
}

func tallyOf[T any](tallies map[string]*T, name string) *T {
	if tallies[name] == nil {
		tallies[name] = new(T)
	}
	return tallies[name]
}
