# Keys are hashed to two queues, of weights 1 and 2.
definitions: systems.json
rtt: 5ms
keys: 1000
flows:
  events: {exchange: hashed, rate-steps: ["40:8s", "150:8s", "40:24s"]}
services:
  light: {consumers: 1, prefetch: 2, work: "exp:30ms"}
  heavy: {consumers: 2, prefetch: 2, work: "exp:30ms"}
