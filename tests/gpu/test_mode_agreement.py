"""Every way of collecting the passes gives the same numbers."""

from statistics import median

import pytest
from harness import WORKLOADS, cuda_script
from profiles import INSTRUCTIONS, METRICS, profile

DRAM_READ = "dram__bytes_read.sum"
# Enough for several launches to have all passes under rotation.
LAUNCHES = 16


def profile_accumulate(machine, mode):
    options = [f"{METRICS},{DRAM_READ}", f"--replay-mode={mode}"]
    result = profile(machine, *options, WORKLOADS / "accumulate", LAUNCHES, 0)
    assert result.names == ["fill"] + ["accumulate"] * LAUNCHES
    records = result.records[1:]
    if mode == "rotate":
        assert all(record.is_complete_or_explained for record in records)
        records = records[records[0].planned_passes - 1 :]
    assert records and all(record.has_all_values for record in records)
    # The median, because DRAM also serves other processes.
    read = median(record[DRAM_READ] for record in records)
    instructions = {record[INSTRUCTIONS] for record in records}
    print(f"{mode}: {instructions} instructions, {read} bytes read")
    return instructions, read


@pytest.mark.parametrize("mode", ["application", "rotate"])
def test_a_mode_agrees_with_kernel_replay(cuda, mode):
    expected_instructions, expected_read = profile_accumulate(cuda, "kernel")
    instructions, read = profile_accumulate(cuda, mode)
    assert instructions == expected_instructions and len(instructions) == 1
    assert read == pytest.approx(expected_read, rel=0.02)


def test_a_range_that_cannot_be_replayed_counts_what_a_replayed_one_does(cuda):
    names = [INSTRUCTIONS, DRAM_READ, "cu__throughput.avg.pct_of_peak_sustained_elapsed"]
    options = "--replay-mode=range", "--metrics", ",".join(names)
    # The two kernels have the same code, and the array is larger than any cache.
    ranges = [
        f"profiler:start launch:{x}:a profiler:stop" for x in ("increment", "ncclDevKernel_Sum")
    ]
    run = cuda.acu(*options, *cuda_script(f"alloc:a:device:{512 << 20} {' '.join(ranges)}"))
    replayed, collective = run.kernels
    assert run.passes[0] > run.passes[1] == 1
    assert collective[INSTRUCTIONS] == replayed[INSTRUCTIONS]
    assert collective[DRAM_READ] == pytest.approx(512 << 20, rel=0.1)
