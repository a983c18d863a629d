"""The cost of the filters.

A launch's cost drifts by more than the targets allow, and differs between cores. So the variants
live side by side and take short turns on one core, and each is compared with bare in the same turn.
"""

import os
from statistics import median, quantiles

from harness import ACU, BUILD, cuda_script, finish

RUNS, TURNS, LAUNCHES = 3, 12, 2000
FLOOR = ["env", f"CUDA_INJECTION64_PATH={BUILD}/tests/bench/libcupti-floor.so"]
DURATION_ONLY = "--metrics=ppu__time_duration.sum"
VARIANTS = {
    "bare": [],
    "bare again": [],
    "CUPTI, callbacks": FLOOR,
    "CUPTI, profiler": [*FLOOR, "FLOOR_PROFILER=1"],
    "after the count": [ACU, "-f", "-o", "count", "-c", "1", "--kill", "no"],
    "rejected by range": [ACU, "-f", "-o", "range", "--hgtx-include", "none/"],
    "without counters": [ACU, "-f", "-o", "timed", "--hgtx-include", "none/", DURATION_ONLY],
    # Last, as it keeps the counters for a while.
    "rejected by name": [ACU, "-f", "-o", "name", "-k", "advance"],
}


class Contestant:
    def __init__(self, machine, prefix):
        turns = f" wait time:increment:a:{LAUNCHES}" * TURNS
        script = cuda_script(f"alloc:a launch:advance:a sync sleep:200{turns} wait")
        self.process = machine.start(*prefix, *script)
        self.pid = self.read_number()

    def read_number(self):
        return int(self.process.stdout.readline().split()[1])

    def take_turn(self, core):
        os.sched_setaffinity(self.pid, {core})
        print(file=self.process.stdin, flush=True)
        nanoseconds = self.read_number()
        self.read_number()
        return nanoseconds


def run_side_by_side(machine, variants):
    """The nanoseconds of a launch, by turn and variant."""
    cores = sorted(os.sched_getaffinity(0))
    contestants = {name: Contestant(machine, prefix) for name, prefix in variants.items()}
    turns = [
        {name: x.take_turn(cores[turn % len(cores)]) for name, x in contestants.items()}
        for turn in range(TURNS)
    ]
    for contestant in contestants.values():
        finish(contestant.process, "\n")
    return turns


def left_out_launches(machine):
    turns = [turn for _ in range(RUNS) for turn in run_side_by_side(machine, VARIANTS)]
    bare = median(turn["bare"] for turn in turns)
    print(f"  bare: {bare:.0f} ns a launch. Medians and quartiles of what the others add:")
    added = {}
    for name in list(VARIANTS)[1:]:
        low, added[name], high = quantiles(turn[name] - turn["bare"] for turn in turns)
        print(f"  {name:18}{added[name]:+6.0f} ({low:+.0f} to {high:+.0f})")
    print("  targets: at most +1000 when rejected, and 2% after the count")
    rejected = max(added["rejected by name"], added["rejected by range"])
    return rejected <= 1000 and added["after the count"] <= 0.02 * bare
