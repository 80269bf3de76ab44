package capture

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/mqbench/mqbench/topology/management"
	mock "github.com/mqbench/mqbench/topology/management/managementtest"
)

// BenchmarkCapture times capture's own work: one sample, and all that follows the last.
func BenchmarkCapture(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		api := remembered(steady(count, func(_ int, q mock.Object) {
			q["operator_policy"], q["effective_policy_definition"] = "op", mock.Object{"max-length": 1000}
		}))
		client, err := management.Connect(b.Context(), management.Options{URL: mock.Login("http://broker"), Transport: api})
		if err != nil {
			b.Fatal(err)
		}
		w, at := poller{client: client, queues: map[string]*queueTally{}, exchanges: map[string]*exchangeTally{}}, 0.0
		sample := func(b *testing.B) {
			if _, err := w.sample(b.Context(), at); err != nil {
				b.Fatal(err)
			}
			at += interval.Seconds()
		}
		sample(b)
		b.Run(fmt.Sprintf("sample/queues=%d", count), func(b *testing.B) {
			for b.Loop() {
				sample(b)
			}
		})
		b.Run(fmt.Sprintf("describe/queues=%d", count), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				sample(b)
				sample(b)
				for _, t := range w.queues {
					t.published, t.delivered, t.acked = 1000, 1000, 1000
				}
				w.exchanges["amq.topic"].in = float64(1000 * count)
				b.StartTimer()
				s, leftOut := &System{Watched: time.Minute}, w.quietest()
				if s.Topology, err = client.Export(b.Context(), leftOut); err != nil || s.describe(&w, leftOut) != nil || s.Flows == nil {
					b.Fatal(err, s.Notes)
				}
				s.Scenario("")
			}
		})
	}
}

// remembered repeats an API's first answers, so that making them is not timed.
func remembered(api *mock.API) *mock.API {
	answers := map[string][]byte{}
	return &mock.API{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		if answers[r.URL.String()] == nil {
			response, _ := api.RoundTrip(r)
			answers[r.URL.String()], _ = io.ReadAll(response.Body)
		}
		_, _ = w.Write(answers[r.URL.String()])
		return true
	}}
}
