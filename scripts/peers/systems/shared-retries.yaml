# Retries come back through the exchange that both services are bound to, so each gets the other's too.
definitions: systems.json
rtt: 5ms
flows:
  orders: {exchange: orders, routing-key: created, rate-steps: ["30:8s", "100:8s", "30:24s"]}
services:
  billing: {consumers: 4, prefetch: 2, work: "exp:50ms", reject: 10%}
  shipping: {consumers: 3, prefetch: 2, work: "exp:35ms", reject: 10%}
