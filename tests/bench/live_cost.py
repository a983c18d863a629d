"""--live beside a trace of kernels only."""

import sys

from harness import ACU, TESTS

from .ballast import run_sampled
from .measuring import measure, succeed

OPTIONS = ["-f", "-o", "r", "--profile-from-start=off"]
SLOWDOWN = 0.02
READY_SECONDS = 3
# Equal runs of a program that is bound by its launches differ by more than the target.
ROUNDS = 5


def live_cost(machine, workload, count):
    command = [sys.executable, TESTS / "workloads" / workload, count]
    # The second records what a live session does, and so tells that cost from the sampler's.
    modes = ["--trace-kinds=kernel", "--trace-kinds=kernel,copy,fill,context", "--live"]
    rounds = [[measure(machine, ACU, x, *OPTIONS, *command) for x in modes] for _ in range(ROUNDS)]
    for mode, runs in zip(modes, zip(*rounds)):
        print(f"  {mode}:", *(f"{run['seconds']:.3f}" for run in runs), "s")
    traced, _, live = (min(runs, key=lambda run: run["seconds"]) for runs in zip(*rounds))
    slowdown = live["seconds"] / traced["seconds"] - 1
    # It includes the wait for the sampler at the first launch.
    later = (live["wall"] - live["seconds"]) - (traced["wall"] - traced["seconds"])
    print(f"  {live['seconds']:.3f} s, {slowdown:+.1%} over a trace (target: {SLOWDOWN:.0%})")
    print(f"  the rest of the command takes {later:.1f} s longer (target: {READY_SECONDS})")
    return slowdown <= SLOWDOWN and later <= READY_SECONDS


def live_memory(machine):
    peaks = []
    for steps in 100, 1000:
        command = [sys.executable, TESTS / "workloads/torch_step.py", steps]
        run, peak = run_sampled(machine, ACU, "--live", *OPTIONS, *command)
        print(f"  {steps} steps: {peak >> 20} MiB in acu, acud and the program together")
        print("   ", *(x for x in succeed(run).err.splitlines() if "samples cover" in x))
        peaks.append(peak)
    return peaks[1] < 1.1 * peaks[0]
