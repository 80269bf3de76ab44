# A consumer needs 4 ms for a message and is a 100 ms round trip from the broker.
# How much prefetch keeps it busy?
#
# Theory says (100 + 4) / 4 = 26. More adds latency and no throughput.
# "mqbench tune" searches for the value in place of this list.
workload: simple
rtt: 100ms
work: 4ms
prefetch: [1, 13, 26, 100]
