# Which topic matcher is fastest on 10,000 bindings, and does that depend on
# whether a few keys dominate?
#
# "mqbench run" measures the whole broker, and "mqbench match" the matchers alone.
workload: topic
bindings: 10000
keys: 100000
key-dist: [zipf, uniform]
matcher: [trie, cached, regex]
duration: 300ms
warmup: 100ms
repeat: 6 # enough to tell a difference from noise
