package core_test

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
)

// rabbit drives a real RabbitMQ. It gives every name and routing key a prefix of its
// own on the way in, and takes it off on the way out.
type rabbit struct {
	t          *testing.T
	prefix     string
	connection *amqp.Connection
	channel    *amqp.Channel
}

func newRabbit(t *testing.T, url string) *rabbit {
	r := &rabbit{t: t, prefix: "mqbench-test." + rand.Text() + "."}
	var err error
	r.connection, err = amqp.Dial(url)
	r.ok(err)
	t.Cleanup(func() { r.connection.Close() })
	r.channel, err = r.connection.Channel()
	r.ok(err)
	r.ok(r.channel.Confirm(false))
	return r
}

func (r *rabbit) ok(err error) {
	r.t.Helper()
	fixture{t: r.t}.ok(err)
}

func (r *rabbit) private(name string) string {
	if name == "" {
		return ""
	}
	return r.prefix + name
}

func (r *rabbit) public(name string) string { return strings.TrimPrefix(name, r.prefix) }

// translate copies a table value, renaming its strings and making its tables Ts.
func translate[T ~map[string]any](value any, rename func(string) string) any {
	switch value := value.(type) {
	case string:
		return rename(value)
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = translate[T](element, rename)
		}
		return list
	case amqp.Table:
		return translate[T](core.Table(value), rename)
	case core.Table:
		table := T{}
		for name, element := range value {
			if table[name] = element; name != "x-overflow" && name != "x-queue-type" {
				table[name] = translate[T](element, rename)
			}
		}
		return table
	}
	return value
}

func (r *rabbit) table(t core.Table) amqp.Table {
	return translate[amqp.Table](t, r.private).(amqp.Table)
}

// queue declares an exclusive queue, which goes with the connection, unless its type must be durable.
func (r *rabbit) queue(name string, arguments core.Table) {
	classic := core.Queue{Arguments: arguments}.Type() == core.Classic
	r.ok(second(r.channel.QueueDeclare(r.private(name), !classic, false, classic, false, r.table(arguments))))
	if !classic {
		r.t.Cleanup(func() { r.ok(second(r.channel.QueueDelete(r.private(name), false, false, false))) })
	}
}

func (r *rabbit) exchange(name string, kind core.ExchangeType, arguments core.Table) {
	r.ok(r.channel.ExchangeDeclare(r.private(name), string(kind), false, false, false, false, r.table(arguments)))
	r.t.Cleanup(func() { r.ok(r.channel.ExchangeDelete(r.private(name), false, false)) })
}

func (r *rabbit) bind(source, queue, key string) {
	r.ok(r.channel.QueueBind(r.private(queue), r.private(key), r.private(source), false, nil))
}

func (r *rabbit) purge(queue string) { r.ok(second(r.channel.QueuePurge(r.private(queue), false))) }

func (r *rabbit) depth(queue string) int { return r.depthOn(r.channel, queue) }

func (r *rabbit) depthOn(channel *amqp.Channel, queue string) int {
	q, err := channel.QueueDeclarePassive(r.private(queue), false, false, true, false, nil)
	r.ok(err)
	return q.Messages
}

func (r *rabbit) confirmed(m *core.Message) bool {
	confirmation, err := r.channel.PublishWithDeferredConfirm(r.private(m.Exchange), r.private(m.RoutingKey), false, false,
		amqp.Publishing{Headers: r.table(m.Headers), Expiration: m.Expiration, Priority: m.Priority, Body: m.Body})
	r.ok(err)
	return confirmation.Wait()
}

func (r *rabbit) flood(queue string, n int) {
	for range n {
		r.ok(r.channel.Publish("", r.private(queue), false, false, amqp.Publishing{Body: []byte("x")}))
	}
}

func (r *rabbit) subscribe(queue string, options core.ConsumeOptions) subscription {
	channel, err := r.connection.Channel()
	r.ok(err)
	r.ok(channel.Qos(options.Prefetch, 0, false))
	arguments := amqp.Table{}
	if options.FromFirst {
		arguments["x-stream-offset"] = "first"
	}
	deliveries, err := channel.Consume(r.private(queue), "consumer", false, false, false, false, arguments)
	r.ok(err)
	return rabbitSubscription{r, queue, channel, deliveries}
}

type rabbitSubscription struct {
	r          *rabbit
	queue      string
	channel    *amqp.Channel
	deliveries <-chan amqp.Delivery
}

func (s rabbitSubscription) next(wait time.Duration) (delivery, bool) {
	select {
	case d, open := <-s.deliveries:
		m := &core.Message{
			Exchange:   s.r.public(d.Exchange),
			RoutingKey: s.r.public(d.RoutingKey),
			Headers:    translate[core.Table](d.Headers, s.r.public).(core.Table),
			Expiration: d.Expiration,
			Priority:   d.Priority,
			Body:       d.Body,
		}
		requeues, _ := d.Headers["x-delivery-count"].(int64)
		return delivery{core.Delivery{Message: m, Tag: d.DeliveryTag, Redelivered: d.Redelivered}, requeues}, open
	case <-time.After(wait):
		return delivery{}, false
	}
}

// settled waits out an ack or nack, which has no reply. The queue answers questions
// ahead of other work, so asking it is not enough.
func (s rabbitSubscription) settled(err error) {
	s.r.ok(err)
	s.r.depthOn(s.channel, s.queue)
	time.Sleep(quiet)
}

func (s rabbitSubscription) ack(tag uint64) { s.settled(s.channel.Ack(tag, false)) }
func (s rabbitSubscription) cancel()        { s.r.ok(s.channel.Cancel("consumer", false)) }
func (s rabbitSubscription) close() {
	s.r.ok(s.channel.Close())
	time.Sleep(quiet) // a quorum queue learns of it afterwards
}

func (s rabbitSubscription) nack(tag uint64, requeue bool) {
	s.settled(s.channel.Nack(tag, false, requeue))
}
