package live

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

// TestFollow polls a queue that gets a share of 100 msg/s for 10 s, and 3 s beyond.
func TestFollow(t *testing.T) {
	const length = 10 * time.Second
	for name, c := range map[string]struct {
		share, capacity, backlog float64
		named                    bool // the messages name the queue, so that its share is known
		rate                     float64
		keptUp, saturated        bool
	}{
		"too slow":                   {share: 1, capacity: 50, named: true, rate: 50, saturated: true},
		"too slow, unknown share":    {share: 0.6, capacity: 20, rate: 20, saturated: true},
		"quick":                      {share: 0.5, capacity: 500, named: true, rate: 50, keptUp: true},
		"catching up with a backlog": {share: 1, capacity: 120, backlog: 1000, named: true, rate: 120, keptUp: true, saturated: true},
		"stuck":                      {share: 0.3, rate: 0, saturated: true},
	} {
		var looks []look
		for at := time.Duration(0); at <= length+tailLength; at += 100 * time.Millisecond {
			routed := 100 * min(at, length).Seconds()
			depth := max(0, c.backlog+c.share*routed-c.capacity*at.Seconds())
			looks = append(looks, look{at, int64(math.Round(routed)), []int{int(math.Round(depth))}, []int{1}})
		}
		share := 1.0
		if c.named {
			share = c.share
		}
		got := follow(looks, 0, share, !c.named, 0, length, length)
		if math.Abs(got.DrainRate-c.rate) > c.rate/50 || got.KeptUp != c.keptUp || got.Saturated != c.saturated || got.Assumed {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestALongWatchKeepsItsEnds(t *testing.T) {
	var w watch
	const polls = 10 * mostLooks
	for i := range time.Duration(polls) {
		w.note(look{at: i * time.Second})
	}
	if n := len(w.looks); n > mostLooks || n < mostLooks/4 || w.looks[0].at != 0 || w.looks[n-1].at != (polls-1)*time.Second {
		t.Errorf("%d looks, from %v to %v", n, w.looks[0].at, w.looks[n-1].at)
	}
}

// TestBooksCountEveryCopy deals lost, doubled and redelivered messages to some processes, in any order.
func TestBooksCountEveryCopy(t *testing.T) {
	const count = 300
	for seed := range uint64(50) {
		random, sender := rand.New(rand.NewPCG(seed, 0)), wire.New(result.Instance{})
		sender.Epoch = time.Unix(1, 0)
		sent := &result.Sent{Flows: []result.SentFlow{{Producers: 1, Routes: result.Packed[[]int]{Value: []int{0}}}}}
		sent.Queues.Value, sent.Hashes.Value = []string{"q"}, []uint64{1}
		sent.All.AddRange(0, count)
		books := make([]book, 1+seed%3)
		for i := range books {
			books[i].init(wire.New(result.Instance{}), "q")
			books[i].wire.Epoch = sender.Epoch
		}
		var want result.Audit
		for sequence := range uint64(count) {
			copies, fresh, doubted := []int64{0, 1, 1, 1, 2, 3}[random.IntN(6)], int64(0), random.IntN(10) == 0
			for range copies {
				b := &books[random.IntN(len(books))]
				stamp := b.wire.Reader().Stamp(sender.Mark(target.NewStamp(0, sequence, 0)))
				d := target.Delivery{Stamp: stamp, Redelivered: random.IntN(3) == 0}
				if (&reader{book: b}).Record([]target.Delivery{d}); !d.Redelivered {
					fresh++
				}
			}
			if doubted {
				sent.Doubted.Add(sequence)
			}
			switch {
			case copies > 0:
				want.Delivered, want.Duplicated = want.Delivered+1, want.Duplicated+max(fresh-1, 0)
				want.Repeated += copies - max(fresh, 1)
			case doubted:
				want.Unaccepted++
			default:
				want.Lost++
			}
		}
		files := []*result.File{{Runs: []result.Run{{Live: &result.Live{Side: result.Publishing, ID: idOf(sender.Run), Sent: sent}}}}}
		for i := range books {
			b := &books[i]
			b.close()
			live := &result.Live{Side: result.Consuming, ID: idOf(b.wire.Run), Taken: []result.Taken{b.Taken}}
			files = append(files, &result.File{Runs: []result.Run{{Live: live, Audit: b.counts}}})
		}
		merged, err := result.Merge(files)
		if err != nil {
			t.Fatal(err)
		}
		counts := func(a result.Audit) [5]int64 {
			return [5]int64{a.Delivered, a.Lost, a.Unaccepted, a.Duplicated, a.Repeated}
		}
		if got := merged.Runs[0].Audit; counts(got) != counts(want) || got.Expected != count {
			t.Fatalf("seed %d: got %+v, want %+v", seed, got, want)
		}
	}
}
