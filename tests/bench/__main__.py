"""Each benchmark runs beside its baseline, and says whether it met its target."""

import subprocess
import sys
import tempfile
import time

from harness import ACU, BUILD, TESTS, WORKLOADS, Machine, cuda_script, opencl_script

METRICS = ",".join((TESTS / "bench/core.metrics").read_text().split())
INSTRUCTIONS = "smsp__inst_executed.sum"


def measure(machine, *command, env=None):
    """The figures that the program printed, and the wall time of the whole command."""
    start = time.perf_counter()
    run = machine.run(*command, env=env)
    if run.status:
        sys.exit(f"{command[0]} failed:\n{run.out}{run.err}")
    figures = {name: float(value) for name, value in map(str.split, run.said)}
    return {**figures, "wall": time.perf_counter() - start}


def compare(machine, command, target, wait):
    stock_environment = {
        "CUDA_INJECTION64_PATH": str(BUILD / "tests/bench/libstock-replay.so"),
        "STOCK_METRICS": METRICS,
        **({"STOCK_WAIT": "1"} if wait else {}),
    }
    options = ["-f", "-o", "r", "--metrics", METRICS, f"--profile-from-start={not wait}"]
    runs = {
        "bare": measure(machine, *command),
        "acu": measure(machine, ACU, *options, *command),
        "stock": measure(machine, *command, env=stock_environment),
    }
    for name, run in runs.items():
        print(f"  {name:6}{run['seconds']:9.3f} s timed{run['wall']:8.1f} s in all", end="")
        print(f"   result {run['result']}")

    kernels = machine.acu("--import", "r.acurep").kernels
    complete = sum(not kernel.absences for kernel in kernels)
    instructions = sum(kernel.values.get(INSTRUCTIONS, 0) for kernel in kernels)
    difference = abs(instructions / runs["stock"][INSTRUCTIONS] - 1)
    speedup = runs["stock"]["seconds"] / runs["acu"]["seconds"]
    print(f"  {complete} launches with every metric; stock has {runs['stock']['launches']:.0f}")
    print(f"  instruction counts differ by {difference:.4%} (target: at most 0.1%)")
    print(f"  {speedup:.1f} times as fast as stock (target: {target})")
    return complete == runs["stock"]["launches"] and difference <= 0.001 and speedup >= target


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
        "after the count": [*acu, "-c", "1", "--kill", "no"],
    }
    costs = {name: [] for name in variants}
    for _ in range(3):
        for name, prefix in variants.items():
            costs[name].append(float(machine.run(*prefix, *command).said[0].split()[1]))
    bare, _, _, by_name, by_range, after = (min(values) for values in costs.values())
    for name, values in costs.items():
        print(f"  {name:18}{min(values):6.0f} ns a launch ({min(values) - bare:+.0f}) of {values}")
    print("  targets: at most +1000 when rejected, and 2% after the count")
    return max(by_name, by_range) - bare <= 1000 and after <= 1.02 * bare


def printing_cost(machine, *options):
    """CPU seconds and peak megabytes. GNU time forks acu, so Python's memory is not counted."""
    run = machine.run(
        "time", "-f", "%U %S %M", ACU, "-i", "r.acurep", *options, stdout=subprocess.DEVNULL
    )
    user, system, kilobytes = map(float, run.err.split()[-3:])
    assert run.status == 0, run.err
    return user + system, kilobytes / 1000


def large_reports(machine):
    """Printing 100,000 kernels, beside a quarter as many."""
    formats = [
        "--page=details",
        "--page=raw --csv",
        "--csv",
        "--json",
        "--print-summary=per-kernel",
    ]
    costs = []
    for count in 25000, 100000:
        script = opencl_script(f"launch:increment:64:64:{count} sync")
        machine.acu("-f", "-o", "r", "--section=LaunchStats,Occupancy", *script)
        costs.append([printing_cost(machine, *options.split()) for options in formats])
    for options, (short, _), (long, megabytes) in zip(formats, *costs):
        print(f"  {options:28}{short:6.2f} s, then {long:6.2f} s in {megabytes:.0f} MB")
    print("  targets: under 100 MB, and about four times as long")
    return all(long < 6 * short and size < 100 for (short, _), (long, size) in zip(*costs))


BENCHMARKS = {
    "import": large_reports,
    "filters": left_out_launches,
    "accumulate": lambda m: compare(m, [WORKLOADS / "accumulate", 256, 0], 12, wait=False),
    "torch": lambda m: compare(
        m, [sys.executable, TESTS / "workloads/torch_step.py"], 10, wait=True
    ),
}


def main():
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or BENCHMARKS:
            print(name)
            if not BENCHMARKS[name](Machine(folder)):
                missed.append(name)
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


main()
