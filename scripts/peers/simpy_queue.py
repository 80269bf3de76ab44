"""A bare SimPy queue: Poisson arrivals, 100 servers and exponential work.

It has no routing, prefetch, round trip, audit or histogram. It prints how many
messages were served in each second of real time.
"""
import random
import sys
import time

import simpy

RATE, SERVERS, WORK = 1100, 100, 0.08
served = 0


def produce(env, queue):
    while True:
        yield env.timeout(random.expovariate(RATE))
        queue.put(env.now)


def serve(env, queue):
    global served
    while True:
        yield queue.get()
        yield env.timeout(random.expovariate(1 / WORK))
        served += 1


environment = simpy.Environment()
store = simpy.Store(environment)
environment.process(produce(environment, store))
for _ in range(SERVERS):
    environment.process(serve(environment, store))
began = time.perf_counter()
environment.run(until=float(sys.argv[1]))
print(served / (time.perf_counter() - began))
