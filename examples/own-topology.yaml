# What latency does our own topology give under our own mix of messages, at
# today's rate and at ten times that?
#
# Both paths are relative to this file.
definitions: shop.json
traffic: shop-traffic.jsonl
size: 1KiB
rate: [2000, 20000]
