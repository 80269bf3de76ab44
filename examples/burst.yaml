# Traffic triples for a second. How many consumers does it take to ride that
# out, and how long do messages wait with fewer?
#
# Each consumer handles 500 messages a second.
workload: work-queue
work: 2ms
prefetch: 10
rate-steps: ["600:1s", "1800:1s", "600:3s"]
consumers: [2, 3, 4]
