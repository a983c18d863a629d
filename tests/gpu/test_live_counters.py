"""--live against arithmetic and against replay."""

import json
import statistics
import sys
from collections import defaultdict

import pytest
from harness import TESTS, WORKLOADS, cuda_script
from profiles import profile

DURATION = "ppu__time_duration.sum"
INSTRUCTIONS = "cu__inst_executed.sum"
READ = "dram__bytes_read.sum"
BYTES = "dram__bytes.sum"
TENSOR = "sm__pipe_tensor_cycles_active.sum"
OCCUPANCY = "cu__warps_active.avg.pct_of_peak_sustained_active"
ESTIMATED_FROM = "live__estimated_from.sum"
ELEMENTS = 1 << 24
STEP = [sys.executable, TESTS / "workloads/torch_step.py"]
COMPARED = [BYTES, TENSOR, OCCUPANCY]


def test_alone_a_launch_s_series_adds_up_to_its_counters(cuda):
    options = "-k", "accumulate", "-c", 3, "--kill=no", "--cache-control=all", "-o", "r"
    metrics = f"--metrics=pmsampling:{READ},pmsampling:{INSTRUCTIONS}"
    assert cuda.acu(*options, metrics, WORKLOADS / "accumulate", 3, 0).status == 0
    kernels = json.loads(cuda.acu("-i", "r", "--json").out)["reports"][0]["kernels"]
    assert len(kernels) == 3
    for kernel in kernels:
        interval_ns, tracks = kernel["series"]["interval_ns"], kernel["series"]["metrics"]
        for name in READ, INSTRUCTIONS:
            whole = kernel["metrics"][f"pmsampling:{name}"]["value"]
            assert sum(tracks[name]["values"]) == pytest.approx(whole, rel=0.02)
        length_ns = interval_ns * len(tracks[READ]["values"])
        assert length_ns == pytest.approx(kernel["undisturbed_ns"], rel=0.15)


def test_alone_live_counts_follow_from_arithmetic(cuda):
    command = [WORKLOADS / "accumulate", 3000, 0]
    (replayed,) = profile(
        cuda, "-k", "accumulate", "-c", 1, "--kill=no", f"--metrics={INSTRUCTIONS}", *command
    ).records
    records = profile(cuda, "--live", *command, print_records=False).records
    launches = [record for record in records if record.name == "accumulate"]
    assert len(launches) == 3000 and {x[ESTIMATED_FROM] > 0 for x in launches} == {False, True}
    for name, expected in (READ, 8 * ELEMENTS), (INSTRUCTIONS, replayed[INSTRUCTIONS]):
        median = statistics.median(launch[name] for launch in launches)
        print(name, median / expected)
        assert median == pytest.approx(expected, rel=0.01)


def test_alone_live_counts_show_what_a_kernel_reads_over_pcie(cuda):
    name = "pcie__read_bytes.sum"
    command = cuda_script(f"alloc:p:pinned:{4 * ELEMENTS} launch:read_once:p:300 sync")
    records = profile(cuda, "--live", f"--metrics={name}", *command, print_records=False).records
    share = statistics.median(record[name] for record in records) / (4 * ELEMENTS)
    print(name, share)
    # The counter may include the packets' headers.
    assert len(records) == 300 and 0.97 < share < 1.5


def means_by_kernel(records, name):
    values = defaultdict(list)
    for record in records:
        if name in record.values:
            values[record.demangled].append(record[name])
    return {kernel: statistics.mean(own) for kernel, own in values.items()}


def main_kernels(records):
    """Those that make up 90% of the time."""
    times = defaultdict(float)
    for record in records:
        times[record.demangled] += record[DURATION]
    left = 0.9 * sum(times.values())
    for kernel in sorted(times, key=times.get, reverse=True):
        if left > 0:
            yield kernel
        left -= times[kernel]


def test_alone_live_counts_agree_with_replay(cuda):
    options = ["--profile-from-start=off", "--metrics=" + ",".join([DURATION, *COMPARED])]
    replayed = profile(cuda, *options, "--measure-each-launch", *STEP, 2, print_records=False)
    half = len(replayed.records) // 2
    control, step = replayed.records[:half], replayed.records[half:]
    live = profile(cuda, "--live", *options, *STEP, 100, print_records=False).records
    assert len(live) == 100 * len(step)
    for name in COMPARED:
        truth, found = means_by_kernel(step, name), means_by_kernel(live, name)
        by_kernel = sorted(abs(found[x] / truth[x] - 1) for x in main_kernels(live) if truth[x] > 1)
        singles = [
            abs(record[name] / twin[name] - 1)
            for record, twin in zip(live, step * 100)
            if record[DURATION] > 20_000 and name in record.values and twin[name] > 1
        ]
        print(name, *(f"{x:.1%}" for x in by_kernel), f"singles {statistics.median(singles):.1%}")
        again = means_by_kernel(control, name)
        errors = (abs(again[x] / truth[x] - 1) for x in main_kernels(live) if truth[x] > 1)
        print("  in another replayed step:", *(f"{x:.1%}" for x in sorted(errors)))
        for kernel in main_kernels(live):
            if truth[kernel] > 1 and abs(found[kernel] / truth[kernel] - 1) > 0.03:
                own = [x for x in step if x.demangled == kernel]
                print(f"  {found[kernel]:.4g} for {truth[kernel]:.4g} in {own[0][DURATION]} ns:")
                print("   ", kernel[:200], [f"{x[name]:.4g}" for x in own[:8]])
        assert statistics.median(by_kernel) < 0.03 and statistics.median(singles) < 0.02


BESIDE_A_LONG_KERNEL = """
import threading, time, torch
x, side = torch.ones(1 << 24, device="cuda"), torch.cuda.Stream()

def add_for(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        x.add_(1)
        torch.cuda.current_stream().synchronize()

def linger():
    with torch.cuda.stream(side):
        torch.cuda._sleep(14_000_000_000)

torch.cuda._sleep(1)
x.mul_(1)
add_for(0.1)
# CUPTI keeps one thread's records in order.
thread = threading.Thread(target=linger)
thread.start()
thread.join()
while not side.query():
    x.mul_(1)
    torch.cuda.current_stream().synchronize()
    time.sleep(0.0002)
add_for(2)
"""


def test_alone_no_launch_gets_the_counts_of_a_long_kernel_beside_it(cuda):
    """It lasts 7 s or more, and its record comes only then."""
    result = profile(
        cuda, "--live", sys.executable, "-c", BESIDE_A_LONG_KERNEL, print_records=False
    )
    beside = [x for x in result.records if "MulFunctor" in x.demangled][1:-1]
    alone = [x for x in result.records if "_add" in x.demangled]
    print(
        len(beside), "launches beside it;", sum(x.values.get(ESTIMATED_FROM) == 0 for x in beside)
    )
    assert "seconds late" not in result.run.err
    assert len(beside) > 1000 and not any(x.values.get(ESTIMATED_FROM) == 0 for x in beside)
    assert any(x.values.get(ESTIMATED_FROM) == 0 for x in alone)
