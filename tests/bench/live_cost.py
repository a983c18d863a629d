"""--live beside a trace of kernels only."""

import sys

from harness import ACU, TESTS

from .measuring import measure

OPTIONS = ["-f", "-o", "r", "--profile-from-start=off"]
SLOWDOWN = 0.02
READY_SECONDS = 3


def live_cost(machine, workload, count):
    command = [sys.executable, TESTS / "workloads" / workload, count]
    modes = ["--trace-kinds=kernel", "--live"]
    rounds = [[measure(machine, ACU, x, *OPTIONS, *command) for x in modes] for _ in range(2)]
    traced, live = (min(runs, key=lambda run: run["seconds"]) for runs in zip(*rounds))
    slowdown = live["seconds"] / traced["seconds"] - 1
    # It includes the wait for the sampler at the first launch.
    later = (live["wall"] - live["seconds"]) - (traced["wall"] - traced["seconds"])
    print(f"  {live['seconds']:.3f} s, {slowdown:+.1%} over a trace (target: {SLOWDOWN:.0%})")
    print(f"  the rest of the command takes {later:.1f} s longer (target: {READY_SECONDS})")
    return slowdown <= SLOWDOWN and later <= READY_SECONDS
