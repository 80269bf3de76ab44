package core_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mqbench/mqbench/core"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	broker := core.New(core.Options{})
	defer broker.Close()
	check(broker.Declare(core.Topology{
		Exchanges: []core.Exchange{{Name: "shop", Type: core.Topic}},
		Queues:    []core.Queue{{Name: "billing"}},
		Bindings:  []core.Binding{{Source: "shop", Destination: "billing", RoutingKey: "order.*"}},
	}))
	consumer, err := broker.Consume("billing", core.ConsumeOptions{Prefetch: 10})
	check(err)

	check(broker.Publish(&core.Message{Exchange: "shop", RoutingKey: "order.paid", Body: []byte("42 EUR")}, true))
	fmt.Println(broker.Publish(&core.Message{Exchange: "shop", RoutingKey: "orders.paid"}, true))

	deliveries := make([]core.Delivery, 10)
	n, err := consumer.Receive(context.Background(), deliveries)
	check(err)
	for _, d := range deliveries[:n] {
		fmt.Printf("%s: %s\n", d.Message.RoutingKey, d.Message.Body)
		check(consumer.Ack(d.Tag, false))
	}
	// Output:
	// no route from exchange "shop" for key "orders.paid" (reply code 312)
	// order.paid: 42 EUR
}

func ExamplePublisher() {
	broker := core.New(core.Options{})
	defer broker.Close()
	_, err := broker.DeclareQueue(core.Queue{Name: "jobs", Arguments: core.Table{"x-max-length": 2, "x-overflow": "reject-publish"}})
	check(err)

	job := &core.Message{RoutingKey: "jobs"}
	publisher := broker.NewPublisher()
	_, err = publisher.PublishBatch([]core.Publishing{
		{Message: job, ID: core.ID{Lo: 1}},
		{Message: job, ID: core.ID{Lo: 2}},
		{Message: job, ID: core.ID{Lo: 3}},
	})
	check(err)
	for _, outcome := range publisher.Outcomes() {
		fmt.Println(outcome == core.Nacked)
	}
	// Output:
	// false
	// false
	// true
}

func ExampleBroker_Trace() {
	broker := core.New(core.Options{})
	defer broker.Close()
	check(broker.Declare(core.Topology{
		Exchanges: []core.Exchange{
			{Name: "shop", Type: core.Direct, Arguments: core.Table{"alternate-exchange": "strays"}},
			{Name: "strays", Type: core.Fanout},
		},
		Queues: []core.Queue{{Name: "billing"}, {Name: "lost-and-found"}},
		Bindings: []core.Binding{
			{Source: "shop", Destination: "billing", RoutingKey: "order.create"},
			{Source: "strays", Destination: "lost-and-found"},
		},
	}))

	trace, err := broker.Trace(&core.Message{Exchange: "shop", RoutingKey: "order.created"})
	check(err)
	for _, hop := range trace.Hops {
		fmt.Printf("%s: %d matched\n", hop.Exchange.Name, len(hop.Matched))
	}
	fmt.Println(trace.Queues)
	// Output:
	// shop: 0 matched
	// strays: 1 matched
	// [lost-and-found]
}

// A rejected message waits in a second queue, and then comes back.
func ExampleConsumer_Nack() {
	broker := core.New(core.Options{})
	defer broker.Close()
	check(broker.Declare(core.Topology{Queues: []core.Queue{
		{Name: "work", Arguments: core.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "wait"}},
		{Name: "wait", Arguments: core.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work", "x-message-ttl": 10}},
	}}))
	consumer, err := broker.Consume("work", core.ConsumeOptions{Prefetch: 1})
	check(err)
	check(broker.Publish(&core.Message{RoutingKey: "work"}, true))

	var delivery [1]core.Delivery
	for range 2 {
		_, err := consumer.Receive(context.Background(), delivery[:])
		check(err)
		fmt.Println("died in", core.DeathPath(delivery[0].Message.Headers))
		check(consumer.Nack(delivery[0].Tag, false, false))
	}
	// Output:
	// died in []
	// died in [work wait]
}
