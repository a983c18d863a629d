"""What repeats borrow, and their durations without counters, hold on real models."""

import json
import sys

import pytest
from harness import TESTS
from profiles import COUNTERS, profile

SLOW = [
    COUNTERS[-1],
    "cu__warps_active.avg.pct_of_peak_sustained_active",
    "kvd__transaction_hit_rate.pct",
]
WORKLOADS = {
    "training": ["--profile-from-start=off", sys.executable, TESTS / "workloads/torch_step.py", 3],
    "decoding": ["-s1900", "-c600", sys.executable, TESTS / "workloads/generate.py"],
}
LONG_NS = 10_000


def is_close(borrowed, own, names=SLOW):
    """Within 3% of it, or for a small percentage, within half a point."""
    return all(
        borrowed.values[name] == pytest.approx(own.values[name], rel=0.03, abs=0.5)
        for name in names
        if name in borrowed.values and name in own.values
    )


@pytest.mark.parametrize("workload", WORKLOADS)
def test_alone_borrowed_values_are_those_of_the_launch_itself(cuda, workload):
    """Two runs differ even if each launch is measured, so a second such run is the control."""
    shared, alone, control = (
        profile(cuda, "--set=quick", *options, *WORKLOADS[workload], print_records=False).records
        for options in ([], ["--measure-each-launch"], ["--measure-each-launch"])
    )
    assert [record.name for record in shared] == [record.name for record in alone]
    places = [i for i, x in enumerate(shared) if x.is_repeat and x.undisturbed_ns > LONG_NS]
    borrowed, measured = (
        sum(is_close(records[i], alone[i]) for i in places) for records in (shared, control)
    )
    print(f"of {len(places)} long repeats, {borrowed} are close, and {measured} in the control")
    print({name: sum(is_close(shared[i], alone[i], [name]) for i in places) for name in SLOW})
    # If the lender differs as much between the runs, borrowing is not the cause.
    far = {
        x
        for i in places
        if not is_close(shared[i], alone[i])
        for x in (i, shared[i].identical_launch)
    }
    for i in sorted(far):
        values = [[run[i].values.get(name) for run in (shared, alone, control)] for name in SLOW]
        print(i, "from", shared[i].identical_launch, shared[i].demangled[:60], values)
    assert borrowed >= 0.95 * measured > 0


def test_alone_undisturbed_durations_add_up_as_in_a_trace(cuda):
    records = profile(cuda, "--set=quick", *WORKLOADS["training"], print_records=False).records
    assert cuda.acu("--trace", "-o", "t", *WORKLOADS["training"]).status == 0
    events = json.loads(cuda.acu("-i", "t", "--page=trace", "--json").out)["events"]
    durations = [x["duration_ns"] for x in events if x["kind"] == "kernel"]
    assert len(durations) == len(records)
    assert sum(x.undisturbed_ns for x in records) == pytest.approx(sum(durations), rel=0.1)
