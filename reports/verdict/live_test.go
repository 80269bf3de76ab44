package verdict

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/workloads/result"
)

func TestManyWatchedQueuesNameTheWorst(t *testing.T) {
	var all []result.Watched
	for i := range 200 {
		all = append(all, result.Watched{Queue: fmt.Sprint("q", i), Consumers: 1, DrainRate: 50, EndDepth: i, KeptUp: i%100 != 70})
	}
	got := worstWatched(all)
	const want = " Queue q170 did not keep up: it went from 0 to 170 messages, and drains at 50.0 msg/s with 1 consumer. Queue q70 did not"
	if !strings.HasPrefix(got, want) || strings.Count(got, "Queue ") != mostNamed ||
		!strings.HasSuffix(got, "Of all 200 queues, 198 kept up.") {
		t.Error(got)
	}
}
