# A scenario as the first release reads it. Do not edit: every later release must open it unchanged.
workload: topic
queues: 8
bindings: 500
keys: 2000
key-dist: uniform
size: 1KiB
seed: 7
matcher: [trie, cached]
shards: 16
producers: 2
arrival: poisson
rate-steps:
  - 1000:2s
  - 0:1s
batch: 32
in-flight: 5000
churn: 10
consumers: 3
prefetch: 10,100
ack-every: 5
auto-ack: false
work: 1ms/1ms/10ms
rtt: 2ms
backlog: 100
duration: 6s
warmup: 1s
repeat: 3
max-p99: 250ms
min-rate: 100
min-fairness: 0.5
instance: 1/2
