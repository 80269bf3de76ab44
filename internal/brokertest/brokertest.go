// Package brokertest gives tests a real RabbitMQ.
//
// [URL] names the broker that all packages' tests share. Run them with
//
//	MQBENCH_TEST_URL=$(scripts/rabbitmq.sh start) go test ./...
//
// A test that breaks connections puts a [Proxy] before that broker. One that
// touches a whole broker, with an alarm or a restart, starts a [Node] of its own.
package brokertest

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// URL returns MQBENCH_TEST_URL. Without it the test is skipped, or fails if
// MQBENCH_REQUIRE_BROKER is 1.
func URL(t testing.TB) string {
	t.Helper()
	url := os.Getenv("MQBENCH_TEST_URL")
	if url == "" {
		unavailable(t, "needs RabbitMQ: set MQBENCH_TEST_URL=$(scripts/rabbitmq.sh start)")
	}
	return url
}

func unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("MQBENCH_REQUIRE_BROKER") == "1" {
		t.Fatal(reason)
	}
	announce.Do(func() {
		// Without -v, go test hides all that a passing package prints, so tell the terminal itself.
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			defer terminal.Close()
			fmt.Fprintf(terminal, "skip\t%s: its broker tests (-v names them); each %s\n", filepath.Base(os.Args[0]), reason)
		}
	})
	t.Skip(reason)
}

var announce sync.Once

// Channel returns a channel on a connection of its own, which ends with the test.
func Channel(t testing.TB, url string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	return ch
}

// Queue declares a durable queue with a name of its own, and deletes it when the test ends.
func Queue(t testing.TB, url string, arguments amqp.Table) string {
	t.Helper()
	name := "test-" + rand.Text()[:10]
	if _, err := Channel(t, url).QueueDeclare(name, true, false, false, false, arguments); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// The broker may have been restarted since.
		if conn, err := amqp.Dial(url); err == nil {
			defer conn.Close()
			if ch, err := conn.Channel(); err == nil {
				_, _ = ch.QueueDelete(name, false, false, false)
			}
		}
	})
	return name
}
