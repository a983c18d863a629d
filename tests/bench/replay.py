"""Window replay beside CUPTI's own kernel replay, on the same metrics."""

import sys
import tempfile
import time

from harness import ACU, BUILD, TESTS, WORKLOADS, Machine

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


BENCHMARKS = {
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
