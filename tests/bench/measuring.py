"""Runs workloads that time themselves."""

import json
import sys
import time

from harness import TESTS, WORKLOADS

CORE_METRICS = (TESTS / "bench/core.metrics").read_text().split()


def succeed(run):
    if run.status:
        sys.exit(f"a command failed with {run.status}:\n{run.out}{run.err}")
    return run


def figures_of(run):
    return {name: float(value) for name, value in map(str.split, succeed(run).said)}


def measure(machine, *command, env=None):
    """The figures that the program printed, and the wall time of the whole command."""
    start = time.perf_counter()
    run = machine.run(*command, env=env)
    return {**figures_of(run), "wall": time.perf_counter() - start}


def slowdowns_of_busy_gpu(machine, prefixes):
    """How much longer than bare each prefix makes GPU-bound work. Runs alternate."""
    command = [WORKLOADS / "accumulate", 20_000, 0]
    variants = {"bare": [], **prefixes}
    rounds = [[measure(machine, *x, *command)["seconds"] for x in variants.values()] for _ in "ab"]
    bare, *others = (min(seconds) for seconds in zip(*rounds))
    slowdowns = {name: seconds / bare - 1 for name, seconds in zip(prefixes, others)}
    print(f"  launches of {bare * 1e6 / 20_000:.1f} microseconds (target: under 1% longer)")
    for name, slowdown in slowdowns.items():
        print(f"    {name}: {slowdown:+.2%}")
    return slowdowns


def read_report(machine):
    """The launches in r.acurep, and the device of the first."""
    (report,) = json.loads(succeed(machine.acu("-i", "r", "--json")).out)["reports"]
    kernels = report["kernels"]
    return kernels, next(x for x in report["devices"] if x["index"] == kernels[0]["device"])
