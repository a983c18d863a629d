"""acu against CUPTI's own kernel replay of the same counters, with every pass for each launch."""

import os

from harness import ACU, BUILD

from .measuring import CORE_METRICS, measure, read_report
from .native_counters import native_counters

INSTRUCTIONS = "smsp__inst_executed.sum"
PORTABLE_INSTRUCTIONS = "pu__inst_executed.sum"
COUNTERS_ONLY = {"ASIGHT_FEATURE_INSTRUCTION_COUNT": "0", "ASIGHT_FEATURE_PC_SAMPLING": "0"}
LAUNCH_LIMIT = int(os.environ.get("BENCH_LAUNCHES", 0)) or None


def measure_acu(machine, command, wait, set_name, env=COUNTERS_ONLY):
    options = ["-f", "-o", "r", f"--profile-from-start={not wait}", "--measure-each-launch"]
    if set_name:
        options += ["--set", set_name]
    else:
        options += ["--metrics", ",".join(CORE_METRICS)]
    return measure(machine, ACU, *options, *command, env=env)


def measure_stock(machine, command, wait, counters, launch_limit=LAUNCH_LIMIT):
    environment = {
        "CUDA_INJECTION64_PATH": str(BUILD / "tests/bench/libstock-replay.so"),
        "STOCK_METRICS": ",".join(counters),
        **({"STOCK_WAIT": "1"} if wait else {}),
        **({"STOCK_COUNT": str(launch_limit)} if launch_limit else {}),
    }
    return measure(machine, *command, env=environment)


def collected_metrics(kernels):
    """A set also names metrics that the device lacks, or cannot collect beside the others."""
    rows = (item for kernel in kernels for item in kernel["metrics"].items())
    return {n for n, row in rows if "value" in row or "divides by zero" in row["absent"]}


def show(name, run):
    print(f"  {name:6}{run['seconds']:9.3f} s timed{run['wall']:8.1f} s in all", end="")
    print(f"   result {run['result']}")
    return run


def instructions_agree(kernels, stock):
    name = INSTRUCTIONS if INSTRUCTIONS in kernels[0]["metrics"] else PORTABLE_INSTRUCTIONS
    total = sum(kernel["metrics"][name].get("value", 0) for kernel in kernels)
    difference = abs(total / stock[INSTRUCTIONS] - 1)
    print(f"  instruction counts differ by {difference:.4%} (target: at most 0.1%)")
    return difference <= 0.001


def against_stock(machine, command, target, wait, set_name=None):
    show("bare", measure(machine, *command))
    acu = show("acu", measure_acu(machine, command, wait, set_name))
    kernels, device = read_report(machine)
    counters = CORE_METRICS
    if set_name:
        counters = native_counters(machine, device["chip"], set_name, collected_metrics(kernels))
    stock = show("stock", measure_stock(machine, command, wait, counters))

    complete = sum(kernel["passes"] == device["passes"] for kernel in kernels)
    compared = kernels[:LAUNCH_LIMIT]
    each_ms, stock_ms = 1000 * acu["seconds"] / len(kernels), 1000 * stock["seconds"] / len(
        compared
    )
    speedup = stock_ms / each_ms
    print(
        f"  {len(counters)} counters in {device['passes']} passes; stock has {stock['passes']:.0f}"
    )
    print(f"  {complete} launches with every pass; stock has {stock['launches']:.0f}")
    # The default set does not count instructions.
    do_counts_agree = INSTRUCTIONS not in counters or instructions_agree(compared, stock)
    print(f"  {each_ms:.1f} ms a launch; stock takes {stock_ms:.0f}")
    print(f"  {speedup:.1f} times as fast as stock (target: {target})")
    is_same_work = (len(compared), device["passes"]) == (stock["launches"], stock["passes"])
    return is_same_work and complete == len(kernels) and do_counts_agree and speedup >= target
