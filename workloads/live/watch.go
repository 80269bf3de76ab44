package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// tailLength is how long a backlog is watched after the last message, as it then shows its consumers' rate alone.
	tailLength = 3 * time.Second
	// retryPause is the wait for room that a poll did not find.
	retryPause = 10 * time.Millisecond
	// mostLooks bounds the polls that are kept.
	mostLooks = 4096
	// chanceDepth is the growth of a backlog that chance explains, as is chanceShare of what came in.
	chanceDepth = 16
	chanceShare = 0.01
)

// A watch follows the user's queues. The sender's lock guards it.
type watch struct {
	looks []look
	gap   time.Duration // between those that are kept
	// limit is how many messages may have been handed over, were they all to stay in the deepest queue.
	limit int64
	full  error // set once a queue has reached its limit
}

// A look is one poll.
type look struct {
	at               time.Duration
	routed           int64 // messages so far
	ready, consumers []int
}

func (s *sender) Status(ctx context.Context) (target.Status, error) {
	s.mu.Lock()
	began, settled, routed := s.clock.Now(), s.settled, s.settled-s.returned
	s.mu.Unlock()
	status, err := s.Target.Status(ctx)
	if err != nil || s.job.Live.Watch == nil {
		return status, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note(look{began, routed, status.Ready, status.Consumers})
	depth, most := slices.Max(status.Ready), s.job.Live.MaxDepth
	s.limit = settled + int64(most-depth)
	// Consumers that take a few between two polls would keep the depth just short of the limit for ever.
	if depth >= most-most/100 && s.full == nil && (s.job.Count == 0 || s.handed < s.job.Count) {
		s.full = fmt.Errorf("queue %q holds %s, and --max-depth is %s",
			s.job.Plan.Topology.Queues[slices.Index(status.Ready, depth)].Name,
			units.Plural(depth, "message", "messages"), units.Count(most))
	}
	status.InTransit = status.InTransit || depth > 0 && slices.Max(status.Consumers) > 0 && began < s.lastSend+tailLength
	return status, nil
}

// note keeps a look. A full list drops every other one, and keeps them further apart from then on.
func (w *watch) note(l look) {
	switch n := len(w.looks); {
	case n > 0 && l.at < w.looks[n-1].at:
		return
	case n > 1 && w.looks[n-1].at-w.looks[n-2].at < w.gap:
		w.looks = w.looks[:n-1]
	case n >= mostLooks:
		for i := range n / 2 {
			w.looks[i] = w.looks[2*i]
		}
		w.looks, w.gap = w.looks[:n/2], (l.at-w.looks[0].at)/mostLooks*2
	}
	w.looks = append(w.looks, l)
}

func (s *sender) stopped() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.full
}

// Ended implements engine.Ender.
func (s *sender) Ended(bool) bool { return s.stopped() != nil }

// reserve returns how many of the wanted messages can go without any chance of taking a watched queue past its limit.
func (s *sender) reserve(ctx context.Context, wanted int) (int, error) {
	for polled := false; ; polled = true {
		s.mu.Lock()
		room, full := int64(wanted), s.full != nil
		if s.job.Live.Watch != nil {
			room = min(room, s.limit-s.handed)
		}
		if room > 0 && !full {
			s.handed += room
			s.mu.Unlock()
			return int(room), nil
		}
		s.mu.Unlock()
		if polled {
			select {
			case <-ctx.Done():
				return 0, ctx.Err()
			case <-time.After(retryPause):
			}
		}
		if !full {
			_, _ = s.Status(ctx) // while the broker is away there is no room
		}
	}
}

// describeWatched fills in the watched queues, which are all of the run's, for a window of the run's clock.
func (s *sender) describeWatched(out *result.Run, from, length time.Duration) {
	routed := s.sent.ByRoute(&s.sent.All.Bitmap)
	for route, returned := range s.sent.ByRoute(&s.sent.Unroutable.Bitmap) {
		routed[route] -= returned
	}
	for i := range out.Queues {
		q := &out.Queues[i]
		var all, named, unknown int64
		for route, count := range routed {
			switch all += count; s.sent.Queues.Value[route] {
			case q.Name:
				named += count
			case "":
				unknown += count
			}
		}
		share := float64(named+unknown) / float64(max(all, 1))
		w := follow(s.looks, s.job.Plan.QueueIndex(q.Name), share, unknown > 0, from, from+length, s.lastSend)
		w.Queue, w.KeptUp = q.Name, w.KeptUp && (s.full == nil || q.PeakDepth < s.job.Live.MaxDepth/2)
		if w.EndDepth > q.PeakDepth {
			q.PeakDepth, q.PeakAt, q.Recovery = w.EndDepth, length.Seconds(), nil
		}
		q.Holding, q.Overloaded, q.DeliverRate = false, !w.KeptUp, w.DrainRate
		if q.InRate = out.PublishRate * float64(named+unknown) / float64(max(out.Audit.Published, 1)); unknown > 0 && !w.Assumed {
			q.InRate = min(q.InRate, w.inRate)
		}
		if out.Live.Watched = append(out.Live.Watched, w.Watched); !s.wire.Reply {
			out.DeliverRate += w.DrainRate
		}
		if load := out.Load; load != nil && !w.KeptUp {
			load.Overloaded, load.Limit = true, cmp.Or(load.Limit, result.LimitConsumers)
			load.BacklogGrowth = max(load.BacklogGrowth, float64(w.EndDepth-w.StartDepth)/max(out.Measured, 1e-3))
		}
	}
}

// followed is what the polls tell of one queue.
type followed struct {
	result.Watched
	inRate float64 // the drain rate and the growth of its backlog
}

// follow works out what a queue's consumers did, given the share of the routed messages that reach it, or are assumed to.
func follow(looks []look, queue int, share float64, assumed bool, from, to, lastSend time.Duration) (f followed) {
	after := func(at time.Duration) int {
		return min(sort.Search(len(looks), func(i int) bool { return looks[i].at >= at }), len(looks)-1)
	}
	depth := func(i int) int { return looks[i].ready[queue] }
	// drained returns the rate at which messages left between two looks.
	drained := func(a, b int) float64 {
		if a >= b {
			return 0
		}
		return max(0, share*float64(looks[b].routed-looks[a].routed)-float64(depth(b)-depth(a))) / (looks[b].at - looks[a].at).Seconds()
	}
	first, last := max(after(from)-1, 0), after(to)
	f.StartDepth, f.EndDepth, f.Consumers = depth(first), depth(last), looks[last].consumers[queue]

	// The lowest depth of the last quarter tells growth from a passing burst.
	lowest := f.EndDepth
	for i := after(to - (to-from)/4); i < last && to-from >= time.Second; i++ {
		lowest = min(lowest, depth(i))
	}
	came := share * float64(looks[last].routed-looks[first].routed)
	f.KeptUp = float64(lowest-f.StartDepth) <= chanceDepth+chanceShare*came && (f.Consumers > 0 || f.EndDepth == 0)

	// While messages wait, the consumers go as fast as they can.
	begin, end := last, last
	for begin > first && depth(begin) > 0 && depth(begin-1) > 0 {
		begin--
	}
	for end+1 < len(looks) && depth(end) > 0 && depth(end+1) > 0 {
		end++
	}
	// Once nothing more comes in, the depth alone shows their rate.
	tail := max(after(lastSend), begin)
	for tail < end && looks[tail].routed < looks[end].routed {
		tail++
	}
	switch {
	case assumed && tail < end && (depth(tail)-depth(end) > chanceDepth || looks[end].at-looks[tail].at >= tailLength/2):
		f.DrainRate, f.Saturated = drained(tail, end), true
	case f.Consumers == 0 && f.EndDepth >= f.StartDepth && f.EndDepth > 0:
	case looks[end].at-looks[begin].at >= tailLength/10:
		f.DrainRate, f.Saturated, f.Assumed = drained(begin, end), true, assumed
	default:
		f.DrainRate, f.Assumed = drained(first, last)*(looks[last].at-looks[first].at).Seconds()/max(to-from, 1).Seconds(), assumed
	}
	if f.inRate = f.DrainRate; begin < tail {
		f.inRate += float64(depth(tail)-depth(begin)) / (looks[tail].at - looks[begin].at).Seconds()
	}
	f.inRate = max(f.inRate, 0)
	return f
}
