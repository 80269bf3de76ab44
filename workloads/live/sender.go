package live

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/engine"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

// A sender is the publishing side.
type sender struct {
	target.Target
	target.Events // the engine's
	job           *job.Job
	wire          *wire.Wire
	clock         clock.Clock
	routes        []*core.Message // one for each that result.Sent numbers
	producers     []*producer

	mu                    sync.Mutex
	sent                  result.Sent
	handed, settled       int64 // messages given to the target, and those whose fate it has told
	returned              int64
	lastSend, lastSettled time.Duration
	watch
}

func newSender(j *job.Job, w *wire.Wire, c clock.Clock) (*sender, error) {
	s, p := &sender{job: j, wire: w, clock: c}, j.Plan
	w.Reply, s.sent.Ordered = j.Live.Reply, true
	numbers, routeOf := map[traffic.Identity]int{}, make([]int, len(p.Messages))
	for i := range j.Flows {
		f, content := &j.Flows[i], &j.Live.Contents[i]
		m := wire.Message{
			Content:       content,
			MessageID:     wire.NewTemplate([]byte(content.MessageID)),
			CorrelationID: wire.NewTemplate([]byte(content.CorrelationID)),
		}
		if max(m.MessageID.Longest(), m.CorrelationID.Longest()) > core.MaxNameBytes {
			return nil, fmt.Errorf("--message-id and --correlation-id must leave room for their placeholders in %d bytes",
				core.MaxNameBytes)
		}
		for n := int(f.First); n < int(f.First)+len(f.Shares); n++ {
			if body := p.Bodies[n]; n == int(f.First) || len(body) == 0 || len(p.Bodies[n-1]) == 0 || &body[0] != &p.Bodies[n-1][0] {
				m.Body = wire.NewTemplate(body) // once for a file that many keys share
			}
			w.Messages = append(w.Messages, m)
			message := &p.Messages[n]
			s.sent.Ordered = s.sent.Ordered && message.Priority == p.Messages[0].Priority && message.Delay() <= 0
			id := traffic.Identify(message)
			if _, known := numbers[id]; !known {
				numbers[id], s.routes = len(s.routes), append(s.routes, message)
				s.sent.Queues.Value = append(s.sent.Queues.Value, namedQueue(message))
				s.sent.Hashes.Value = append(s.sent.Hashes.Value, hashOf(id))
			}
			routeOf[n] = numbers[id]
		}
		flow := result.SentFlow{Producers: f.Producers}
		for _, message := range f.Stream {
			flow.Routes.Value = append(flow.Routes.Value, routeOf[message])
		}
		s.sent.Flows = append(s.sent.Flows, flow)
	}
	return s, nil
}

func hashOf(route traffic.Identity) uint64 {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%#v", route)
	return hash.Sum64()
}

// namedQueue returns the queue that a message goes to through the default exchange, if it does.
func namedQueue(m *core.Message) string {
	if m.Exchange != "" {
		return ""
	}
	return m.RoutingKey
}

func (s *sender) open(ctx context.Context, setup target.Setup, inner target.Opener) (_ target.Target, err error) {
	s.Events, setup.Events = setup.Events, s
	if s.Target, err = inner(ctx, setup); err != nil {
		return nil, err
	}
	if _, err = s.Status(ctx); err == nil {
		err = s.stopped()
	}
	if err != nil {
		_, _ = s.Close(ctx) // the first error is the one to tell
		return nil, err
	}
	return s, nil
}

// A producer is one Publisher. Its messages have the IDs from first up to next.
type producer struct {
	target.Publisher
	sender      *sender
	first, next uint64
}

func (s *sender) Publisher(ctx context.Context, index int) (target.Publisher, error) {
	inner, err := s.Target.Publisher(ctx, index)
	s.producers = append(s.producers, &producer{Publisher: inner, sender: s})
	return s.producers[len(s.producers)-1], err
}

func (p *producer) Publish(ctx context.Context, batch []target.Send) (done int, err error) {
	s := p.sender
	if p.first == p.next {
		p.first, p.next = batch[0].Stamp.ID, batch[0].Stamp.ID
	}
	for done < len(batch) && err == nil {
		var room, n int
		if room, err = s.reserve(ctx, len(batch)-done); err != nil {
			break
		}
		n, err = p.Publisher.Publish(ctx, batch[done:done+room])
		done, p.next = done+n, p.next+uint64(n)
		s.mu.Lock()
		if s.handed -= int64(room - n); n > 0 {
			s.lastSend = s.clock.Now()
		}
		s.mu.Unlock()
	}
	return done, err
}

// settle counts messages whose fate is known, and adds a doubted one to its set.
func (s *sender) settle(count int, doubted ...uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settled, s.lastSettled = s.settled+int64(count), s.clock.Now()
	s.sent.Doubted.AddMany(doubted)
}

func (s *sender) Confirmed(stamps []target.Stamp) {
	s.settle(len(stamps))
	s.Events.Confirmed(stamps)
}

func (s *sender) Nacked(stamp target.Stamp) {
	s.settle(1, stamp.ID)
	s.Events.Nacked(stamp)
}

func (s *sender) Unconfirmed(stamp target.Stamp) {
	s.settle(1, stamp.ID)
	s.Events.Unconfirmed(stamp)
}

func (s *sender) Returned(stamp target.Stamp) {
	if stamp.ID == wire.Foreign {
		return
	}
	s.mu.Lock()
	s.returned++
	s.sent.Unroutable.Add(stamp.ID)
	s.mu.Unlock()
	if s.Events.Returned(stamp); s.wire.Reply {
		s.Refused(0, target.Direct, stamp) // no reply is due
	}
}

func (s *sender) correct(seen *engine.Observations) error {
	for _, p := range s.producers {
		s.sent.All.AddRange(p.first, p.next)
	}
	s.sent.Ended = s.wire.Epoch.Add(s.lastSend).UTC()
	s.sent.Unroutable.And(&s.sent.All.Bitmap)
	a, keys := &seen.Audit, map[result.KeyCount]int64{}
	for route, count := range s.sent.ByRoute(&s.sent.Unroutable.Bitmap) {
		if m := s.routes[route]; count > 0 {
			keys[result.KeyCount{Exchange: m.Exchange, RoutingKey: m.RoutingKey}] += count
		}
	}
	a.Unroutable, a.UnroutableKeys = s.returned, result.CommonestKeys(keys)
	a.Expected, a.Dropped, a.Foreign, a.Misrouted = a.Expected-a.Dropped, 0, a.Misrouted, 0
	if seen.Drained {
		a.Lost, a.Undrained = a.Undrained, 0 // replies
	}
	if s.job.Count > 0 && !s.job.OpenLoop && s.full == nil {
		// Flat out, the first messages only fill buffers.
		seen.Length = max(seen.Length, s.lastSettled-seen.Started.Sub(s.wire.Epoch))
	}
	// A slow reply is no stall.
	usual := seen.All.Wait.Quantile(0.5)
	seen.Stalls = slices.DeleteFunc(seen.Stalls, func(stall engine.Stall) bool {
		return stall.Queue != engine.NoQueue && stall.To-stall.From < 10*usual
	})
	return s.full
}

func (s *sender) describe(out *result.Run, seen *engine.Observations) {
	out.Live.Sent, out.Consumers, out.Fairness = &s.sent, []result.Consumer{}, result.NewFairness(nil)
	for i := range out.Flows {
		out.Flows[i].Queues = nil
	}
	if s.wire.Reply {
		out.Queues = out.Queues[1:]
	} else {
		out.RateDoubt, out.Throughput = "", result.Throughput{}
	}
	s.describeWatched(out, seen.Started.Sub(s.wire.Epoch), seen.Length)
	if slices.ContainsFunc(s.routes, func(m *core.Message) bool { return m.Delay() > 0 }) {
		out.Notes = append(out.Notes, "The broker cannot say whether a message with x-delay is unroutable.")
	}
}
