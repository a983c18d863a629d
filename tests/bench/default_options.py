"""Whole programs under the options that users type."""

import re
import sys
from collections import Counter

from harness import ACU, TESTS, WORKLOADS

from .against_stock import collected_metrics, measure_stock, show
from .measuring import measure, measure_warm, read_report
from .native_counters import native_counters

PROFILE = [ACU, "-f", "-o", "r"]
LAUNCH_MS = 5
# Stock replay takes a third of a second for each.
STOCK_LAUNCHES = 64
TUNING_RUNS = 5
JAX_SECONDS = 60
GATHERING_STEPS, ROTATED_STEPS = 20, 60


def show_launches(machine, run):
    """Returns the milliseconds for each launch, or infinity unless all have their counters."""
    kernels, device = read_report(machine)
    own = sum(kernel["passes"] == device["passes"] for kernel in kernels)
    repeats = sum("identical_launch" in kernel for kernel in kernels)
    each_ms = 1000 * run["seconds"] / len(kernels)
    print(f"  of {len(kernels)} launches, {own} have every pass and {repeats} repeat one that has")
    if own + repeats == len(kernels):
        return each_ms
    reasons = Counter(
        why for x in kernels for why in {row.get("absent") for row in x["metrics"].values()} if why
    )
    print(f"  that takes {each_ms:.2f} ms a launch, and values are absent from")
    for why, count in reasons.most_common():
        print(f"    {count}: {why}")
    return float("inf")


def training(machine, set_name, speedup):
    command = [sys.executable, TESTS / "workloads/torch_step.py", 10]
    bare = show("bare", measure(machine, *command))
    options = ["--profile-from-start=off", f"--set={set_name}"]
    acu = show("acu", measure(machine, *PROFILE, *options, *command))
    each_ms = show_launches(machine, acu)
    kernels, device = read_report(machine)
    counters = native_counters(machine, device["chip"], set_name, collected_metrics(kernels))
    stock = show("stock", measure_stock(machine, command, True, counters, STOCK_LAUNCHES))
    stock_ms = 1000 * (stock["seconds"] - bare["seconds"]) / stock["launches"]
    print(f"  {each_ms:.2f} ms a launch (target: {LAUNCH_MS}); stock takes {stock_ms:.0f}")
    print(f"  {stock_ms / each_ms:.0f} times as fast as stock (target: {speedup})")
    # The backward pass adds in no fixed order.
    is_same = abs(acu["result"] - bare["result"]) < 0.001
    return is_same and each_ms <= min(LAUNCH_MS, stock_ms / speedup)


def synced(machine, *form):
    command = [WORKLOADS / "synced", 1000, *form]
    bare = show("bare", measure(machine, *command))
    acu = show("acu", measure(machine, *PROFILE, *command))
    each_ms = show_launches(machine, acu)
    print(f"  {each_ms:.2f} ms a launch (target: {LAUNCH_MS})")
    print(f"  events read {acu['event_us']} us, and {bare['event_us']} bare (target: 10% or 5 us)")
    is_timed_alike = abs(acu["event_us"] - bare["event_us"]) <= max(5, 0.1 * bare["event_us"])
    return each_ms <= LAUNCH_MS and is_timed_alike


def generating(machine):
    command = [sys.executable, TESTS / "workloads/generate.py"]
    bare = show("bare", measure_warm(machine, *command))
    acu = show("acu", measure(machine, *PROFILE, *command))
    is_whole = show_launches(machine, acu) < float("inf")
    print(f"  the whole command takes {acu['wall'] / bare['wall']:.1f} times as long (target: 3)")
    return is_whole and acu["result"] == bare["result"] and acu["wall"] <= 3 * bare["wall"]


def convolutions(machine):
    command = [sys.executable, TESTS / "workloads/resnet.py"]
    bare = show("bare", measure(machine, *command))
    acu = show("acu", measure(machine, *PROFILE, *command))
    each_ms = show_launches(machine, acu)
    print(f"  {each_ms:.2f} ms a launch (target: {LAUNCH_MS})")
    return acu["result"] == bare["result"] and each_ms <= LAUNCH_MS


def one_launch(machine):
    command = [WORKLOADS / "accumulate", 0, 0]
    rounds = [[measure(machine, *x, *command)["wall"] for x in ([], PROFILE)] for _ in range(3)]
    bare, acu = (min(seconds) for seconds in zip(*rounds))
    print(f"  bare {bare:.2f} s; acu adds {acu - bare:.2f} s (target: 1.2)")
    return acu - bare <= 1.2


def tuning(machine):
    command = [sys.executable, TESTS / "workloads/autotune.py"]
    bare = measure(machine, *command)
    choices = [measure(machine, *PROFILE, *command)["warps"] for _ in range(TUNING_RUNS)]
    losses = [bare[f"us_{warps:.0f}"] / bare[f"us_{bare['warps']:.0f}"] - 1 for warps in choices]
    print(
        "  the choices are slower than the best by", *(f"{x:.0%}" for x in losses), "(target: 10%)"
    )
    return max(losses) <= 0.1


def measure_tuner(machine, *command):
    """Also returns the microseconds that XLA finds for each candidate."""
    log = machine.folder / "tuning.txt"
    log.unlink(missing_ok=True)
    run = measure(machine, *command, env={"XLA_FLAGS": f"--xla_gpu_dump_autotune_logs_to={log}"})
    return run, [int(ns) / 1000 for ns in re.findall(r"nanos: (\d+)", log.read_text())]


def tuner_agrees(bare, profiled):
    pairs = list(zip(bare, profiled, strict=True))
    close = sum(abs(own - plain) <= max(0.1 * plain, 5) for plain, own in pairs)
    plain, own = max(pairs, key=lambda pair: abs(pair[1] / pair[0] - 1))
    print(f"  {close} of XLA's {len(pairs)} times are within 10% or 5 microseconds of bare;")
    print(f"  the furthest is {own:.1f} microseconds, against {plain:.1f}")
    return close == len(pairs)


def jax_product(machine):
    """The tuning is not measured, so the product is the one launch that must have counters."""
    command = [sys.executable, TESTS / "workloads/jax_product.py"]
    measure(machine, *command)
    bare, bare_times = measure_tuner(machine, *command)
    acu, times = measure_tuner(machine, *PROFILE, *command)
    kernels, device = read_report(machine)
    print(f"  bare {bare['wall']:.1f} s; with acu {acu['wall']:.1f} s (target: {JAX_SECONDS})")
    print("  launches by passes:", dict(Counter(kernel["passes"] for kernel in kernels)))
    is_counted = kernels[-1]["passes"] == device["passes"] or "identical_launch" in kernels[-1]
    is_unnoticed = tuner_agrees(bare_times, times) and acu["result"] == bare["result"]
    return is_counted and is_unnoticed and acu["wall"] <= JAX_SECONDS


def rotation(machine):
    """The first steps gather the passes, and later ones mostly take the fast counters."""
    command = [sys.executable, TESTS / "workloads/torch_step.py", ROTATED_STEPS, GATHERING_STEPS]
    run = measure(machine, *PROFILE, "--profile-from-start=off", "--replay-mode=rotate", *command)
    kernels, device = read_report(machine)
    is_whole = all(kernel["passes"] == device["passes"] for kernel in kernels)
    first_count = len(kernels) * GATHERING_STEPS / ROTATED_STEPS
    later_ms = 1000 * (run["seconds"] - run["first_seconds"]) / (len(kernels) - first_count)
    print(f"  {1000 * run['first_seconds'] / first_count:.1f} ms a launch in the first steps,")
    print(f"  and {later_ms:.2f} ms later (target: {LAUNCH_MS}); all are complete: {is_whole}")
    return is_whole and later_ms <= LAUNCH_MS
