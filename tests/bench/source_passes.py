"""What warp sampling and instruction statistics add to the default set."""

from .against_stock import measure_acu, show
from .measuring import read_report

TARGET = 0.3


def source_passes(machine, command):
    without = show("off", measure_acu(machine, command, True, "default"))
    both = show("on", measure_acu(machine, command, True, "default", env={}))
    kernels, _ = read_report(machine)
    found = [kernel["source_counters"] for kernel in kernels]
    counted, sampled = (sum(name in x for x in found) for name in ("executed", "samples"))
    added = both["seconds"] / without["seconds"] - 1
    print(f"  of {len(kernels)} launches, {counted} are counted and {sampled} sampled")
    print(f"  they add {added:.0%} (target: at most {TARGET:.0%})")
    return counted == sampled == len(kernels) and added <= TARGET
