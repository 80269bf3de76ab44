package management

import (
	"context"
	"net/url"
)

// A Queue is a queue's statistics, which the broker renews every five seconds.
type Queue struct {
	Name string
	// Ready is nil while the queue has no statistics: it is new, or its node is down.
	Ready     *int64 `json:"messages_ready"`
	Unacked   int64  `json:"messages_unacknowledged"`
	Bytes     int64  `json:"message_bytes"` // of the ready and unacknowledged bodies
	Consumers int
	Counters  Counters `json:"message_stats"`
}

// Counters count messages since a queue was declared or its node started.
type Counters struct {
	Publish      int64 // without dead letters
	Deliver      int64 // to consumers that acknowledge, with redeliveries
	DeliverNoAck int64 `json:"deliver_no_ack"`
	Get          int64
	GetNoAck     int64 `json:"get_no_ack"`
	Ack          int64
	Redeliver    int64
}

// An Exchange is an exchange's statistics.
type Exchange struct {
	Name     string
	Counters struct {
		In  int64 `json:"publish_in"`  // messages published to it
		Out int64 `json:"publish_out"` // the copies that those left in queues
	} `json:"message_stats"`
}

// A Consumer is one subscription.
type Consumer struct {
	Queue       struct{ Name string }
	Channel     struct{ Name string } `json:"channel_details"`
	Prefetch    int                   `json:"prefetch_count"`
	AckRequired bool                  `json:"ack_required"`
	Status      string                `json:"activity_status"` // "waiting" while another is the single active consumer
}

// A Channel is a channel's statistics.
type Channel struct {
	Name           string
	Unacked        int64 `json:"messages_unacknowledged"`
	GlobalPrefetch int   `json:"global_prefetch_count"`
}

// Queues returns the statistics of the vhost's queues.
func (c *Client) Queues(ctx context.Context) ([]Queue, error) {
	return paged[Queue](ctx, c, c.inVhost("queues"), "name,messages_ready,messages_unacknowledged,message_bytes,consumers,"+
		"message_stats.publish,message_stats.deliver,message_stats.deliver_no_ack,message_stats.get,message_stats.get_no_ack,"+
		"message_stats.ack,message_stats.redeliver")
}

// Unacked returns how many messages are unacknowledged in each classic queue at this moment. The broker asks
// every queue, so this suits only a small vhost. Queues of other types have nothing newer than their statistics.
func (c *Client) Unacked(ctx context.Context) (map[string]int64, error) {
	var queues []struct {
		Queue
		Type string
	}
	query := url.Values{
		"disable_stats": {"true"}, "enable_queue_totals": {"true"}, "columns": {"name,type,messages_ready,messages_unacknowledged"},
	}
	err := c.get(ctx, c.inVhost("queues"), query, &queues)
	unacked := map[string]int64{}
	for _, q := range queues {
		if q.Type == "classic" && q.Ready != nil {
			unacked[q.Name] = q.Unacked
		}
	}
	return unacked, err
}

// Exchanges returns the statistics of the vhost's exchanges.
func (c *Client) Exchanges(ctx context.Context) ([]Exchange, error) {
	return paged[Exchange](ctx, c, c.inVhost("exchanges"), "name,message_stats.publish_in,message_stats.publish_out")
}

// Consumers returns the vhost's consumers. Without the monitoring tag, those of other users are silently left out.
func (c *Client) Consumers(ctx context.Context) ([]Consumer, error) {
	return list[Consumer](ctx, c, c.inVhost("consumers"), "queue.name,channel_details.name,prefetch_count,ack_required,activity_status")
}

// ConsumersOf returns one queue's consumers, of every user.
func (c *Client) ConsumersOf(ctx context.Context, queue string) ([]Consumer, error) {
	var details struct {
		Consumers []Consumer `json:"consumer_details"`
	}
	err := c.get(ctx, c.inVhost("queues")+"/"+url.PathEscape(queue), nil, &details)
	return details.Consumers, err
}

// Channels returns the vhost's channels. Without the monitoring tag, those of other users are silently left out.
func (c *Client) Channels(ctx context.Context) ([]Channel, error) {
	return list[Channel](ctx, c, c.inVhost("vhosts")+"/channels", "name,messages_unacknowledged,global_prefetch_count")
}
