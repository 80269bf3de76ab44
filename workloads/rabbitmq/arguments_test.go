package rabbitmq

import (
	"maps"
	"reflect"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
)

func TestQueueArguments(t *testing.T) {
	const dlx, kind, overflow = "x-dead-letter-exchange", "x-queue-type", "x-overflow"
	v313, v43 := server{product: "RabbitMQ", version: "3.13.7"}, server{product: "RabbitMQ", version: "4.3.5"}
	lavin := server{product: lavinMQ, version: "2.9.1"}
	for name, c := range map[string]struct {
		given   core.Table
		server  server
		want    amqp.Table // beyond those of every classic queue
		refusal string
	}{
		"limits stay": {
			given: core.Table{"x-message-ttl": 5, "x-max-length": int64(1) << 40, "x-max-priority": 3, "x-single-active-consumer": true},
			want: amqp.Table{"x-message-ttl": int64(5), "x-max-length": int64(1) << 40, "x-max-priority": int64(3),
				"x-single-active-consumer": true},
		},
		"expiry and unknown arguments go":     {given: core.Table{"x-expires": 1, "x-note": true}},
		"another type's storage arguments go": {given: core.Table{kind: quorum, "x-queue-mode": "lazy"}, want: amqp.Table{kind: quorum}},
		"another type's behaviour is refused": {given: core.Table{kind: quorum, "x-max-priority": 3}, refusal: "x-max-priority"},
		"another release's behaviour is refused": {given: core.Table{kind: quorum, "x-delayed-retry-min": 5},
			refusal: "x-delayed-retry-min"},
		"at least once": {
			given: core.Table{
				kind: quorum, dlx: "amq.direct", overflow: "reject-publish", "x-dead-letter-strategy": "at-least-once",
				"x-delivery-limit": 3,
			},
			want: amqp.Table{
				kind: quorum, dlx: testPrefix + ".amq.direct", overflow: "reject-publish",
				"x-dead-letter-strategy": "at-least-once", "x-delivery-limit": int64(3),
			},
		},
		"refusals reach the sink": {given: core.Table{overflow: "reject-publish"}, want: amqp.Table{overflow: "reject-publish-dlx"}},
		"refusals never reach a real dead-letter exchange": {
			given: core.Table{overflow: "reject-publish", dlx: "amq.direct"},
			want:  amqp.Table{overflow: "reject-publish", dlx: testPrefix + ".amq.direct"},
		},
		"quorum has no reject-publish-dlx": {given: core.Table{kind: quorum, overflow: "reject-publish-dlx"},
			want: amqp.Table{kind: quorum}},
		"4.3 lacks the old arguments": {
			given: core.Table{masterLocator: "min-masters", "x-queue-version": 1}, server: v43, want: amqp.Table{leaderLocator: "balanced"},
		},
		"3.13 lacks the new locator": {
			given: core.Table{leaderLocator: "balanced", "x-queue-version": 1}, server: v313,
			want: amqp.Table{masterLocator: "min-masters", "x-queue-version": int64(1)},
		},
		"3.13 has no negative limit": {given: core.Table{kind: quorum, "x-delivery-limit": -1}, server: v313,
			want: amqp.Table{kind: quorum}},
		"several nodes place the leader": {server: server{nodes: 3}, want: amqp.Table{leaderLocator: clientLocal}},
		"LavinMQ keeps reject-publish": {
			given: core.Table{overflow: "reject-publish"}, server: lavin, want: amqp.Table{overflow: "reject-publish"},
		},
		"LavinMQ has no quorum queues": {given: core.Table{kind: quorum}, server: lavin, refusal: "LavinMQ"},
	} {
		t.Run(name, func(t *testing.T) {
			l, err := newLayout(testPrefix, queues(c.given), c.server)
			if c.refusal != "" || err != nil {
				if err == nil || c.refusal == "" || !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("got %v, want a refusal with %q", err, c.refusal)
				}
				return
			}
			want := queueArguments(core.Classic, lease, l.sink())
			maps.Copy(want, c.want)
			if got := l.queues[0].arguments; !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}
