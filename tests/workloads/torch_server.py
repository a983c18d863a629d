"""Threads that run a model, eagerly and as new and old graphs, until the input ends.

It says "up", and answers each line with the seconds that a launch takes. A wrong result ends it.
"""

import collections
import os
import sys
import threading
import time

import torch
from torch import nn

WIDTH, REPLAYS, KEPT_GRAPHS, TIMED_LAUNCHES = 512, 200, 40, 20000

torch.manual_seed(0)
model = nn.Sequential(*[x for _ in range(4) for x in (nn.Linear(WIDTH, WIDTH), nn.GELU())]).cuda()
model.requires_grad_(False)
batch = torch.randn(64, WIDTH, device="cuda")
expected = model(batch)
torch.cuda.synchronize()
may_work, is_done = threading.Event(), threading.Event()
turns = [threading.Lock() for _ in range(3)]
graphs = collections.deque(maxlen=KEPT_GRAPHS)


def run_eagerly(stream):
    return model(batch)


def run_as_graph(stream):
    model(batch)
    graph = torch.cuda.CUDAGraph()
    # torch.cuda.graph() would wait for the whole device, which the other threads keep busy.
    graph.capture_begin(capture_error_mode="thread_local")
    result = model(batch)
    graph.capture_end()
    # A graph from during an attachment runs again after it.
    graphs.append(graph)
    graphs[0].replay()
    stream.synchronize()
    for _ in range(REPLAYS):
        graph.replay()
    stream.synchronize()
    return result.clone()


def work(place):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        while may_work.wait() and not is_done.is_set():
            with turns[place]:
                result = (run_eagerly if place else run_as_graph)(stream)
                assert torch.equal(result, expected)


def time_launches():
    counter = torch.zeros(1, device="cuda")
    start = time.perf_counter()
    for _ in range(TIMED_LAUNCHES):
        counter.add_(1)
    assert counter.item() == TIMED_LAUNCHES
    return (time.perf_counter() - start) / TIMED_LAUNCHES


def fail(failure):
    print(failure, file=sys.stderr)
    os._exit(9)


threading.excepthook = fail
threads = [threading.Thread(target=work, args=[place]) for place in range(len(turns))]
may_work.set()
for thread in threads:
    thread.start()
print("up", flush=True)
for _ in sys.stdin:
    may_work.clear()
    with turns[0], turns[1], turns[2]:
        print(min(time_launches() for _ in range(5)), flush=True)
    may_work.set()
is_done.set()
for thread in threads:
    thread.join()
