"""--cache-control, seen in hit rates and DRAM bytes. Other work on the GPU would evict the data."""

import pytest
from harness import cuda_script
from profiles import HARD_CASES, METRICS, profile, profile_case

HIT_RATE, READ, WRITTEN = (
    "llc__requests_hit_rate.pct",
    "dram__bytes_read.sum",
    "dram__bytes_write.sum",
)
# As in workloads/cases/rereading.h.
LAUNCHES, DATA_BYTES = 6, 8 << 20
NEXT_TO_NONE = DATA_BYTES / 20


def profile_rereading(machine, control):
    options = [f"{METRICS},{HIT_RATE},{READ},{WRITTEN}", f"--cache-control={control}"]
    records = profile_case(machine, options, HARD_CASES, "rereading").records
    for record in records:
        print(f"{control}: {record[HIT_RATE]:.1f}% hits,", end=" ")
        print(f"{record[READ]} bytes read, {record[WRITTEN]} written")
    assert len(records) == LAUNCHES
    return records


def test_alone_cache_control_gives_every_launch_cold_clean_caches(cuda):
    cold = profile_rereading(cuda, "all")
    warm = profile_rereading(cuda, "none")[1:]
    for record in cold:
        assert record[READ] == pytest.approx(DATA_BYTES, rel=0.1)
        assert record[WRITTEN] < NEXT_TO_NONE
    assert all(record[READ] < NEXT_TO_NONE for record in warm)
    assert max(record[HIT_RATE] for record in cold) < min(record[HIT_RATE] for record in warm)


def test_alone_cache_control_without_counters_slows_a_kernel_whose_data_fits_the_cache(cuda):
    def durations(control):
        options = ["--counter-access=none", f"--cache-control={control}"]
        records = profile_case(cuda, options, HARD_CASES, "rereading").records
        assert len(records) == LAUNCHES
        return sorted(record["ppu__time_duration.sum"] for record in records[1:])

    cold, warm = durations("all"), durations("none")
    print("cold", cold, "warm", warm)
    assert cold[LAUNCHES // 2] > warm[LAUNCHES // 2]


def test_alone_passes_that_leave_launches_out_charge_no_writes_to_the_others(cuda):
    """They start the counters through another interface, whose buffers could dirty the cache."""
    size = 256 << 20
    script = f"alloc:a:device:{size} alloc:b " + "launch:read_once:a launch:increment:b:3 " * 4
    options = f"{METRICS},{WRITTEN}", "--kernel-name=read_once"
    records = profile(cuda, *options, *cuda_script(script)).records
    assert [record[WRITTEN] < size / 100 for record in records] == [True] * 4
