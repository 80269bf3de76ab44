# Do four workers still carry 2,000 messages a second within a p99 of 50 ms?
#
# The exit status is 1 if the median run misses a threshold or any message is
# lost. Add --url to ask the same of a RabbitMQ.
workload: work-queue
consumers: 4
work: 1ms
prefetch: 10
rate: 2000
arrival: poisson
repeat: 3

max-p99: 50ms
min-rate: 1900
min-fairness: 0.9
