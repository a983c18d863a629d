"""Uses the Python package with PyTorch and Triton, and prints its figures as JSON:

    python_blocks.py early|late CASE

With `late`, acu is imported only after PyTorch, Triton and a CUDA graph have run.
"""

import functools
import importlib
import json
import os
import statistics
import sys
import time

import pynvml
import torch
import triton
import triton.language as tl

THREADS, INSTRUCTIONS = "sm__threads_launched.sum", "smsp__inst_executed.sum"
THROUGHPUT = "cu__throughput.avg.pct_of_peak_sustained_elapsed"
# It takes a second pass.
HIT_RATE = "lts__t_sector_hit_rate.pct"
SIZE = 1 << 24


@triton.jit
def add_one(data, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(data + places, tl.load(data + places) + 1)


def launch(block=1024, warps=4):
    add_one[(SIZE // block,)](counts, BLOCK=block, num_warps=warps)


def seconds_of(work):
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def speeds():
    """The best seconds for long launches, and for launches that wait for the host."""
    small = torch.zeros(1, device="cuda")
    loops = [
        lambda: [torch.mm(matrix, matrix, out=product) for _ in range(20)],
        lambda: [small.add_(1) for _ in range(20000)],
    ]
    return [min(seconds_of(loop) for _ in range(9)) for loop in loops]


def megabytes():
    pynvml.nvmlInit()
    processes = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
    (on_device,) = [x.usedGpuMemory for x in processes if x.pid == os.getpid()]
    with open("/proc/self/statm") as pages:
        resident = int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return resident / 1e6, on_device / 1e6


def blocks():
    """A hundred, each with enough launches for all passes even without replay."""
    seen, memory, start = [], [], int(counts[0])
    for _ in range(100):
        with acu.profile(metrics=[THREADS, INSTRUCTIONS, HIT_RATE]) as report:
            for _ in range(4):
                launch()
        graph.replay()
        last = report.kernels[-1]
        sources = last.json["source_launches"]
        seen.append({**last.metrics, "launches": len(report.kernels), "sources": sources})
        memory.append(megabytes())
    return {
        "seen": seen,
        "threads": SIZE // 1024 * 4 * 32,
        "added": (counts - start).unique().tolist(),
        "graph_is_right": bool(torch.equal(product, matrix @ matrix)),
        "growth_mb": [last - early for early, last in zip(memory[9], memory[-1])],
    }


def short_block():
    with acu.profile(set="quick") as report:
        for _ in range(10):
            launch()
    assert len(report.kernels) == 10


def latency():
    seconds = [seconds_of(short_block) for _ in range(11)]
    return {"first": seconds[0], "later": statistics.median(seconds[1:]), "speeds": speeds()}


def sweep(**options):
    configs = [{"block": 32 << i, "warps": w} for i in range(0, 10, 2) for w in (1, 2, 4, 8)]
    bench = functools.partial(triton.testing.do_bench, return_mode="median")
    theirs = [1e6 * bench(lambda: launch(**config)) for config in configs]
    start = time.perf_counter()
    rows = acu.sweep(launch, configs, **options)
    return {
        "seconds": time.perf_counter() - start,
        "do_bench_ns": theirs,
        "ns": [row.time_ns for row in rows],
        "threads": [row.metrics.get(THREADS) for row in rows],
        "expected_threads": [SIZE // x["block"] * x["warps"] * 32 for x in configs],
    }


CASES = {
    "blocks": blocks,
    "bare": lambda: {"speeds": speeds()},
    "latency": latency,
    "sweep": sweep,
    "counted-sweep": lambda: sweep(metrics=[THREADS, THROUGHPUT]),
}

start, case = sys.argv[1:]
acu = importlib.import_module("acu") if start == "early" else None
counts = torch.zeros(SIZE, dtype=torch.int32, device="cuda")
matrix = torch.randint(-2, 3, (4096, 4096), device="cuda").float()
product = matrix @ matrix
launch()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    torch.mm(matrix, matrix, out=product)
graph.replay()
torch.cuda.synchronize()
if case != "bare":
    acu = importlib.import_module("acu")
print(json.dumps(CASES[case]()))
