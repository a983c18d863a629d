"""Runs workloads that time themselves."""

import json
import sys
import time

from harness import TESTS, WORKLOADS

CORE_METRICS = (TESTS / "bench/core.metrics").read_text().split()
BUSY_LAUNCHES = 20_000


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


def measure_warm(machine, *command):
    """Like measure, after a run that fills the file cache."""
    measure(machine, *command)
    return measure(machine, *command)


def best_seconds_on_busy_gpu(machine, prefixes):
    """Of two runs with each prefix. They alternate, as the machine drifts."""
    command = [WORKLOADS / "accumulate", BUSY_LAUNCHES, 0]
    rounds = [[measure(machine, *x, *command)["seconds"] for x in prefixes] for _ in range(2)]
    return [min(seconds) for seconds in zip(*rounds)]


def slowdowns_of_busy_gpu(machine, variants, bare):
    seconds = best_seconds_on_busy_gpu(machine, variants.values())
    slowdowns = {name: own / bare - 1 for name, own in zip(variants, seconds)}
    print(f"  launches of {bare * 1e6 / BUSY_LAUNCHES:.1f} microseconds (target: under 1% longer)")
    for name, slowdown in slowdowns.items():
        print(f"    {name}: {slowdown:+.2%}")
    return slowdowns


def read_report(machine):
    """The launches in r.acurep, and the device of the first."""
    (report,) = json.loads(succeed(machine.acu("-i", "r", "--json")).out)["reports"]
    kernels = report["kernels"]
    return kernels, next(x for x in report["devices"] if x["index"] == kernels[0]["device"])
