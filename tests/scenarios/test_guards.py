"""Where replay could not be undone, a launch runs once. Only the double can tell that it did."""

import pytest
from replay_checks import assert_first_pass_only, assert_not_replayed, assert_replayed, profile

# The kernel `stray` adds 1 to its first array, and to the second only when it is repeated. No call
# tells of ordinary host memory, so nothing would put the witness `w` back.
WITNESS = "alloc:w:pageable:1024"
LAUNCH = "stray:a:w print:a print:w"


def assert_runs_once(machine, preparation, reason):
    run = profile(machine, f"{WITNESS} {preparation} {LAUNCH}")
    assert run.said == ["a = 1", "w = 0"]
    assert run.passes[-1] == 1
    assert_first_pass_only(run.kernels[-1], reason)
    return run


def test_the_witness_shows_a_replay(double):
    run = profile(double, f"{WITNESS} alloc:a:device:1024 {LAUNCH}")
    assert run.said == ["a = 1", f"w = {run.passes[0] + 1}"]
    assert_replayed(run, 1)


@pytest.mark.parametrize(
    "call, reason",
    [
        ("CtxEnablePeerAccess", "each other"),
        ("MemPoolSetAccess", "each other"),
        ("MulticastAddDevice", "each other"),
        ("MulticastBindAddr", "each other"),
        ("MulticastBindMem", "each other"),
        ("MemSetAccess", "across"),
        ("SurfObjectCreate", "surfaces"),
        ("SurfRefSetArray", "surfaces"),
        ("GraphicsMapResources", "another API"),
        ("ImportExternalMemory", "another API"),
        ("MemHostRegister", "I/O"),
        ("GraphAddMemAllocNode", "graph"),
        ("GraphAddNode", "graph"),
        ("GreenCtxCreate", "green"),
    ],
)
def test_a_call_ends_replay_for_all_later_launches(double, call, reason):
    preparation = f"alloc:a:device:1024 alloc:b:mapped launch:increment:b call:{call}:b"
    assert assert_runs_once(double, preparation, reason).kernels[0].absences == ""


def test_an_allocation_in_a_capture_ends_replay(double):
    preparation = "alloc:a:device:1024 stream:1 graph:begin alloc:b:pool graph:end"
    assert_runs_once(double, preparation, "graph")


EXPORTS = [
    "IpcGetMemHandle",
    "MemPoolExportPointer",
    "MemGetHandleForAddressRange",
    "PointerSetAttribute",
]
SOURCES = [
    "IpcOpenMemHandle",
    "MemPoolImportPointer",
    "MemImportFromShareableHandle",
    "MemExportToShareableHandle",
    "MemExportToShareableHandle-first",
]
sharing = pytest.mark.parametrize(
    "preparation",
    [f"alloc:a:device:1024 call:{call}:a" for call in EXPORTS]
    + [f"alloc:a:{call}:1024" for call in SOURCES],
    ids=EXPORTS + SOURCES,
)


@sharing
def test_a_launch_on_shared_memory_runs_once(double, preparation):
    assert_runs_once(double, preparation, "shared")


@sharing
def test_no_launch_is_replayed_beside_shared_memory_unless_that_is_asked_for(double, preparation):
    script = f"{preparation} alloc:b launch:increment:b"
    assert_first_pass_only(profile(double, script).kernels[0], "shared")
    assert_replayed(profile(double, script, "--replay-memory=reached"), 1)


@sharing
@pytest.mark.parametrize("saved", ["all", "reached"])
def test_a_hidden_write_to_shared_memory_is_not_repeated(double, preparation, saved):
    script = f"{preparation} launch:increment_hidden:a print:a"
    run = profile(double, script, f"--replay-memory={saved}")
    assert run.said == ["a = 1"] and run.passes[0] <= 1
    assert_not_replayed(run.kernels[0], "shared")


def test_memory_of_unknown_origin(double):
    assert_runs_once(double, "alloc:a:MemAddressReserve:1024", "unknown")


def test_ordinary_host_memory_in_an_argument(double):
    double.environment["DOUBLE_PAGEABLE"] = "1"
    assert_runs_once(double, "alloc:a:heap:1024", "host memory")


@pytest.mark.parametrize("preparation", ["", "prefetch:a"])
@pytest.mark.parametrize("kernel", ["increment_in_struct", "increment_indirect"])
def test_ordinary_host_memory_in_a_struct_or_behind_a_pointer(double, kernel, preparation):
    double.environment["DOUBLE_PAGEABLE"] = "1"
    pointing = "point:a" * (kernel == "increment_indirect")
    run = profile(double, f"alloc:a:pageable {preparation} {pointing} launch:{kernel}:a print:a")
    assert run.said == ["a = 1"]
    assert_first_pass_only(run.kernels[0], "host memory")


def test_ordinary_host_memory_that_was_moved_to_the_gpu_however_it_is_reached(double):
    double.environment["DOUBLE_PAGEABLE"] = "1"
    run = profile(double, "alloc:a:pageable prefetch:a launch:increment_hidden:a print:a")
    assert run.said == ["a = 1"]


def test_a_gpu_that_reaches_host_memory_replays_programs_that_do_not_use_it(double):
    double.environment["DOUBLE_PAGEABLE"] = "1"
    script = "alloc:a alloc:p:pinned point:a point:p launch:increment_indirect:a print:a"
    run = profile(double, f"{script} launch:increment_in_struct:a print:a")
    assert run.said == ["a = 1", "a = 2"]
    assert_replayed(run, 2)
