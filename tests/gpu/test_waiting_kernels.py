"""Kernels that wait for another kernel, the host or another process never hang acu."""

import pytest
from harness import cuda_script
from profiles import COUNTERS, HARD_CASES, INSTRUCTIONS, METRICS, THREADS, profile, profile_case

LAUNCH_THREADS = 128


@pytest.mark.parametrize(
    "case, mode, launches",
    [("two-streams", "range", 2), ("two-streams", "app-range", 2), ("host-flag", "app-range", 1)],
)
def test_alone_waiting_kernels_finish_in_a_range(cuda, case, mode, launches):
    """Beside other processes, a kernel that waits long has been counted with more threads."""
    result = profile_case(cuda, [METRICS, f"--replay-mode={mode}"], HARD_CASES, case)
    assert result.names == ["range"]
    assert result.records[0].is_complete
    assert result.records[0][THREADS] == launches * LAUNCH_THREADS


def test_a_kernel_listed_as_a_collective_is_only_timed(cuda):
    options = [f"{METRICS},ppu__time_duration.sum", "--collectives=wait_for_host"]
    (record,) = profile_case(cuda, options, HARD_CASES, "host-flag").records
    assert record.name == "wait_for_host"
    assert record["ppu__time_duration.sum"] > 0
    assert record.absences[INSTRUCTIONS]


@pytest.mark.parametrize(
    "case, kernel", [("two-streams", "wait_for_kernel"), ("host-flag", "wait_for_host")]
)
def test_waiting_kernels_finish_with_default_options(cuda, case, kernel):
    records = profile_case(cuda, [], HARD_CASES, case).records
    assert {record.name for record in records} == {kernel}
    assert all("wait" in record.absences[COUNTERS[-1]] for record in records)


@pytest.mark.parametrize("form", ["events", "host", "kernel", "value", "callback"])
def test_alone_a_program_does_not_notice_its_profile(cuda, form):
    records = profile_case(cuda, [], HARD_CASES, "own-run", form).records
    assert len(records) == {"events": 20, "callback": 1}.get(form, 2)
    assert all(record.has_all_passes == (form == "events") for record in records)


def test_a_waiting_kernel_that_cannot_be_replayed_finishes_with_default_options(cuda):
    start = "load:await_one load:increment alloc:f:device:1024 launch:use_heap:f sync"
    turn = "fill:f:0 sync stream:1 launch:await_one:f stream:2 launch:increment:f sync "
    result = profile(cuda, *cuda_script(f"{start} {turn * 3} print:f"))
    waiters = [record for record in result.records if record.name == "await_one"]
    assert result.run.said == ["f = 1"] and len(waiters) == 3
    assert all("seems to wait" in record.absences[COUNTERS[-1]] for record in waiters)


def test_slow_processes_that_wait_for_each_other_finish(cuda):
    result = profile_case(cuda, [METRICS, "--watchdog=16"], HARD_CASES, "two-processes")
    assert result.names == ["wait_for_kernel"] * 2
    assert all(record.is_complete_or_explained for record in result.records)
