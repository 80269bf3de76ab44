# Three consumers share a queue, and one is ten times slower. Which prefetch
# keeps messages from waiting behind it?
#
# Round robin offers the slow one 500 of these messages a second, and it can
# handle 100. Only a full prefetch buffer makes the broker pass it over.
workload: work-queue
work: 1ms/1ms/10ms
rate: 1500
prefetch: [1, 10, 100]
