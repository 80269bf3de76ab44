// Package brokertest gives tests a real RabbitMQ.
//
// [URL] names the broker that all packages' tests share. Run them with
//
//	MQBENCH_TEST_URL=$(scripts/rabbitmq.sh start) go test ./...
package brokertest

import (
	"os"
	"testing"
)

// URL returns MQBENCH_TEST_URL. Without it the test is skipped, or fails if
// MQBENCH_REQUIRE_BROKER is 1.
func URL(t testing.TB) string {
	t.Helper()
	url := os.Getenv("MQBENCH_TEST_URL")
	if url == "" {
		const reason = "needs RabbitMQ: set MQBENCH_TEST_URL=$(scripts/rabbitmq.sh start)"
		if os.Getenv("MQBENCH_REQUIRE_BROKER") == "1" {
			t.Fatal(reason)
		}
		t.Skip(reason)
	}
	return url
}
