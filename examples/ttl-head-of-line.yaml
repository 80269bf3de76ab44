# Can one queue with per-message TTLs and a dead-letter exchange stand in for a
# delayed-message exchange?
#
# Delays run from 10 to 500 ms. Only a queue's head can expire, so a short delay
# waits behind a long one. The latency shown is lateness past the delay.
workload: [delay-ttl, delay-exchange]
rate: 1000
