package brokertest

import (
	"os"
	"testing"
)

// APIURL returns MQBENCH_TEST_API_URL: the management API of the broker that [URL]
// names. Without it the test is skipped, or fails if MQBENCH_REQUIRE_BROKER is 1.
func APIURL(t testing.TB) string {
	t.Helper()
	url := os.Getenv("MQBENCH_TEST_API_URL")
	if url == "" {
		unavailable(t, "needs RabbitMQ started with MQBENCH_RABBITMQ_PLUGINS=rabbitmq_management: "+
			"set MQBENCH_TEST_API_URL=$(scripts/rabbitmq.sh api)")
	}
	return url
}
