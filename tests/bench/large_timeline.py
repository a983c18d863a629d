"""The cost of --timeline."""

from harness import opencl_script

from .large_reports import printing_cost
from .measuring import succeed

TARGET_MEGABYTES = 100
BURST = 10_000


def large_timeline(machine):
    """2 million launches inside a range, each with its call and two arrows, beside a quarter."""
    costs = []
    for count in 500_000, 2_000_000:
        bursts = f"launch:increment:1:1:{BURST} sync " * (count // BURST)
        succeed(machine.acu("--trace", "-f", "-o", "r", *opencl_script(f"push:all {bursts} pop")))
        seconds, megabytes = printing_cost(machine, "-f", "--timeline=t.json")
        timeline = machine.folder / "t.json"
        with timeline.open("rb") as events:
            kernels = sum(b'"cat":"kernel"' in event for event in events)
        assert kernels == count, f"{kernels} of {count} kernels"
        size = timeline.stat().st_size / 1e6
        timeline.unlink()
        print(f"  {count:9,} launches: {size:5.0f} MB in {seconds:5.2f} s and {megabytes:.0f} MB")
        costs.append((seconds, megabytes))
    print(f"  targets: under {TARGET_MEGABYTES} MB of memory, and about four times as long")
    (short, _), (long, megabytes) = costs
    return long < 6 * short and megabytes < TARGET_MEGABYTES
