// Package core is an in-process message broker that routes, dispatches and
// refuses as RabbitMQ 4.2 does with classic queues, quorum queues and streams.
// It has no network and no disk.
//
// Make a [Broker] with [New], and give it exchanges, queues and bindings, one by
// one or as a whole [Topology]. Send with [Broker.Publish], or in batches with a
// [Publisher]. Receive and acknowledge through a [Consumer]. [Broker.Route] and
// [Broker.Trace] tell where a message would go without sending it. A refusal is
// an [*Error] with RabbitMQ's reply code.
//
// The broker keeps the messages and argument tables that it is given, and hands
// the same ones back. Neither side may change them afterwards.
//
// The broker starts no goroutine. With an [Options].Clock, and consumers that use
// [Consumer.Poll], one goroutine can drive it, and the same calls always give the
// same deliveries.
//
// # Locks
//
// A Broker is safe for concurrent use. Changes to the topology take turns under
// one mutex, which publishers and consumers do not take: routing reads lock-free
// tables. Queues are spread over [Options].Shards locks. A batch takes the lock of
// each shard that it reaches once, and nothing holds two of them, so dead letters
// move on only after the lock of the queue they leave is released.
package core
