# Traffic triples for ten minutes. Which queue breaks first, and how long until it recovers?
#
#   mqbench simulate examples/black-friday.yaml
#   mqbench scale examples/black-friday.yaml
definitions: black-friday.json
rtt: 2ms
flows:
  checkout:
    exchange: orders
    routing-key: order.created
    rate-steps: ["40:10m", "120:10m", "40:20m"]
    size: p50=1KB:p99=20KB
services:
  # A long tail of work. A failed payment waits 5 s in payments.retry, and comes back.
  payments: {consumers: 12, prefetch: 5, work: "p50=80ms:p99=900ms", reject: 2%, max-attempts: 5, max-p99: 2s}
  mailer: {queue: emails, consumers: 2, concurrency: 8, prefetch: 8, work: "exp:100ms", max-p99: 10s}
