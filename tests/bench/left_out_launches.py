"""The cost of the filters."""

from harness import ACU, BUILD, cuda_script

RUNS = 7
DURATION = "ppu__time_duration.sum"


def left_out_launches(machine):
    """What a launch costs that is not profiled. Runs alternate, as the machine drifts."""
    command = cuda_script("alloc:a launch:advance:a sync sleep:1000 time:increment:a:20000")
    acu = [ACU, "-f", "-o", "r"]
    floor = f"CUDA_INJECTION64_PATH={BUILD}/tests/bench/libcupti-floor.so"
    variants = {
        "bare": [],
        "CUPTI, idle": ["env", floor],
        "CUPTI, callbacks": ["env", floor, "FLOOR_CALLBACKS=1"],
        "rejected by name": [*acu, "-k", "advance"],
        "rejected by range": [*acu, "--hgtx-include", "none/"],
        # The agent never tries the counters here, which shows what CUPTI's profiler adds.
        "by range, no probe": [*acu, "--hgtx-include", "none/", "--metrics", DURATION],
        "after the count": [*acu, "-c", "1", "--kill", "no"],
    }
    costs = {name: [] for name in variants}
    for _ in range(RUNS):
        for name, prefix in variants.items():
            costs[name].append(float(machine.run(*prefix, *command).said[0].split()[1]))
    best = {name: min(values) for name, values in costs.items()}
    bare = best["bare"]
    for name, values in costs.items():
        print(f"  {name:18}{best[name]:6.0f} ns a launch ({best[name] - bare:+.0f}) of {values}")
    print("  targets: at most +1000 when rejected, and 2% after the count")
    rejected = max(best["rejected by name"], best["rejected by range"])
    return rejected - bare <= 1000 and best["after the count"] <= 1.02 * bare
