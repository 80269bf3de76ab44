package rabbitmq

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/brokertest"
)

func TestSilentConnectionIsNamedAndLeavesTheAuditOpen(t *testing.T) {
	for _, name := range []string{"producer 0", "consumer 0"} {
		for _, both := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " both ways ", both), func(t *testing.T) {
				t.Parallel()
				r, proxy := proxied(t, Options{}, "", queues(nil))
				r.subscribe(1)
				p := r.publisher()
				proxy.Mute(name, both)
				r.publish(p, 0)
				r.waitFor("an overdue ping", func() bool {
					status, err := r.Status(r.ctx)
					if err != nil || !status.InTransit {
						t.Fatalf("got %+v, %v", status, err)
					}
					return slices.ContainsFunc(r.attached(), func(a *attachment) bool {
						return a.pinged.Load() > 0 && time.Since(time.Unix(0, a.pinged.Load())) > pingTimeout
					})
				})
				report := r.close()
				if !strings.HasPrefix(report.Unverified, name) || len(report.Outages) != 1 ||
					!strings.Contains(report.Outages[0].Cause, "silent") {
					t.Errorf("got %+v", report)
				}
			})
		}
	}
}

func TestProducerDroppedForSilenceLeavesTheAuditOpenWithoutConfirms(t *testing.T) {
	for _, confirm := range []int{0, 1} {
		t.Run(fmt.Sprint("confirm=", confirm), func(t *testing.T) {
			t.Parallel()
			r, proxy := proxied(t, Options{Confirm: confirm}, "?heartbeat=1", queues(nil))
			p := r.publisher()
			proxy.Mute("producer 0", true)
			r.publish(p, 0)
			r.settle()
			if report := r.close(); len(report.Outages) != 1 || (report.Unverified == "") != (confirm > 0) {
				t.Errorf("got %+v", report)
			}
		})
	}
}

func TestSilentControlConnectionIsReplaced(t *testing.T) {
	for _, both := range []bool{false, true} {
		t.Run(fmt.Sprint("both ways ", both), func(t *testing.T) {
			t.Parallel()
			// Heartbeats would take longer than the test may.
			r, proxy := proxied(t, Options{}, "?heartbeat=60", queues(nil))
			s, p := r.subscribe(1), r.publisher()
			proxy.Mute("control 0", both)
			r.publish(p, 0)
			r.receive(s, 1)
			r.settle()
			report := r.close()
			if o := report.Outages; len(o) != 1 || !strings.HasPrefix(o[0].Cause, "control") || o[0].End.IsZero() ||
				report.Unverified != "" {
				t.Errorf("got %+v", report)
			}
		})
	}
}

func TestNodesThatAreDownAtTheStartAreNamedAndLeftOut(t *testing.T) {
	t.Parallel()
	url := brokertest.URL(t)
	closed, frozen, first, second := brokertest.NewProxy(t, url, nil), brokertest.NewProxy(t, url, nil),
		brokertest.NewProxy(t, url, nil), brokertest.NewProxy(t, url, nil)
	closed.Close()
	frozen.Freeze()
	replicated := core.Table{"x-queue-type": "quorum"}
	r := open(t, Options{URLs: []string{closed.URL, first.URL, frozen.URL, second.URL}}, queues(replicated, replicated, replicated))
	r.publish(r.publisher(), 0, 0, 0)
	for range 3 {
		r.receive(r.subscribe(1), 1)
	}
	report := r.close()
	if w := report.Warnings; len(w) != 2 || !strings.Contains(w[0], closed.Address()) || !strings.Contains(w[1], frozen.Address()) {
		t.Errorf("warnings: %q", w)
	}
	leaders := fmt.Sprintf(`queue leaders started with "q0", "q2" on %s; "q1" on %s`, first.Address(), second.Address())
	if !slices.Contains(report.Notes, leaders) || report.Outages != nil || frozen.Connections() != 1 {
		t.Errorf("got %+v, and %d connections to the frozen node", report, frozen.Connections())
	}
}

func TestHeartbeatZeroTakesTheBrokers(t *testing.T) {
	t.Parallel()
	r, _ := proxied(t, Options{}, "?heartbeat=0", queues(nil))
	if s := r.control.live(); s.conn.Config.Heartbeat != time.Minute || time.Duration(s.socket.silence.Load()) != 150*time.Second {
		t.Errorf("got a heartbeat of %v", s.conn.Config.Heartbeat)
	}
}
