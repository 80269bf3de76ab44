# A burst of bulk messages that urgent ones overtake.
rtt: 5ms
flows:
  urgent: {routing-key: jobs, rate: 20, priority: 9}
  bulk: {routing-key: jobs, rate-steps: ["20:8s", "110:8s", "20:24s"]}
services:
  jobs: {consumers: 4, prefetch: 1, work: "exp:45ms"}
