"""What has a copy during a replay, on a device of 100 MiB, and what a failed restore does."""

import pytest
from driver_programs import profile_source
from harness import cuda_script, needs_plain_build
from replay_checks import (
    INPUT,
    METRICS,
    THROUGHPUT,
    assert_built_from_repeats,
    assert_first_pass_only,
    assert_not_replayed,
    assert_replayed,
)

MIB = 1 << 20
REACHED = "--replay-memory=reached"
NO_HOST = "--replay-host-memory=0"
BLANK = f"alloc:z:device:{60 * MIB}"
# Arrays that differ, so that they cannot share a copy.
FULL = " ".join(f"alloc:{x}:device:{6 * MIB} fill:{x}:{i + 1}" for i, x in enumerate("qrstuvwxyz"))
STRAY = "alloc:a:device:1024 stray:a:z"


def crowded(double, script, *options, **environment):
    environment["DOUBLE_MEMORY_MIB"] = "100"
    return double.acu("--metrics", METRICS, *options, *cuda_script(script), env=environment)


def test_what_does_not_fit_the_device_is_saved_on_the_host(double):
    run = crowded(double, f"{FULL} launch:increment_hidden:z:2 sync launch:increment:y print:z")
    assert run.said == ["z = 12"]
    assert_replayed(run, 3)
    assert [kernel[INPUT] for kernel in run.kernels] == [10, 11, 9]


def test_blank_memory_takes_no_room(double):
    assert_replayed(
        crowded(double, f"alloc:z:device:{48 * MIB} alloc:a launch:increment:a", NO_HOST), 1
    )


@pytest.mark.parametrize("budget", [NO_HOST, "--replay-host-memory=20"])
def test_without_room_for_everything_the_passes_come_from_repeats(double, budget):
    run = crowded(double, f"{FULL} alloc:a" + " launch:increment:a sync" * 12 + " print:a", budget)
    assert (run.status, run.said) == (0, ["a = 12"])
    assert_built_from_repeats(run, "no room")


def test_the_host_budget_leaves_room_under_a_limit_on_the_address_space(double):
    arrays = " ".join(f"alloc:{x}:device:{8 * MIB} fill:{x}:{ord(x)}" for x in "bcdefghijkl")
    script = f"{arrays} alloc:a limit-memory:128 launch:increment:a print:a"
    # A thread's own arena would take 64 MiB of the room.
    run = crowded(double, script, MALLOC_ARENA_MAX="1")
    assert run.said == ["a = 1"]
    assert_first_pass_only(run.kernels[0], "no room")


@needs_plain_build
@pytest.mark.parametrize("room", [64, 128])
def test_a_launch_without_memory_for_the_agent_is_not_lost_in_silence(double, room):
    run = crowded(double, f"alloc:a limit-memory:{room} launch:increment:a sync", "-o", "r")
    report = double.acu("-i", "r")
    assert "terminated with status 0" in run.err
    assert report.kernels or "is partial" in report.err


@pytest.mark.parametrize("kind", ["device", "managed", "pinned"])
def test_a_write_that_only_the_replay_makes_is_undone(double, kind):
    run = crowded(double, f"{FULL} alloc:b:{kind}:1024 alloc:a:device:1024 stray:a:b print:b")
    assert (run.status, run.said) == (0, ["b = 0"])
    assert_replayed(run, 1)


def test_such_a_write_is_undone_from_the_host(double):
    run = crowded(double, f"{FULL} {STRAY} print:z")
    assert (run.status, run.said) == (0, ["z = 10"])


def assert_stopped(double, script, *options, **environment):
    run = crowded(double, f"{script} print:a say:after", "-o", "r", *options, **environment)
    assert (run.status, run.out) == (1, "")
    assert "could not be undone" in run.error
    assert "is partial" in double.acu("-i", "r").err


def test_the_program_is_stopped_if_it_strays_into_memory_with_no_copy(double):
    assert_stopped(double, f"{FULL} {STRAY}", REACHED)


def test_the_program_is_stopped_if_it_strays_into_pinned_memory_while_a_thread_runs(double):
    assert_stopped(double, "alloc:p:pinned:1024 alloc:a:device:1024 busy-thread stray:a:p")


def test_the_program_is_stopped_if_the_gpu_fails_to_restore(double):
    assert_stopped(double, "alloc:a launch:increment:a", DOUBLE_FAILING="acu_hash:5+")


def test_a_context_that_fails_in_a_replay_is_named_as_the_cause(double):
    run = crowded(double, "alloc:a launch:fault_when_repeated:a print:a")
    assert (run.status, run.said) == (1, []) and "context failed during a replay" in run.error


@pytest.mark.parametrize("failing", ["acu_hash", "copy"])
def test_no_single_failure_leaves_a_wrong_result(double, failing):
    outcomes = set()
    for number in range(1, 16):
        script = "alloc:a launch:increment:a:2 sync print:a"
        run = crowded(double, script, "-f", "-o", "r", DOUBLE_FAILING=f"{failing}:{number}")
        outcomes.add((run.status, run.out))
    assert (0, "a = 2\n") in outcomes and outcomes <= {(0, "a = 2\n"), (1, "")}


def test_on_request_only_what_is_reached_is_saved(double):
    script = f"{FULL} alloc:a alloc:b launch:increment:a launch:increment:b print:a print:b"
    run = crowded(double, script, REACHED, NO_HOST)
    assert run.said == ["a = 1", "b = 1"]
    assert [kernel[INPUT] for kernel in run.kernels] == [0, 0]


def test_a_write_to_unsaved_memory_stops_the_replay_and_is_saved_next_time(double):
    twice = "launch:increment_hidden:a launch:increment:a sync " * 2
    run = crowded(double, f"{BLANK} alloc:a {twice} print:a", REACHED, DOUBLE_EAGER="1")
    assert run.said == ["a = 4"]
    assert "had not been saved" in run.kernels[0].absences
    assert [kernel[INPUT] for kernel in run.kernels[2:]] == [2, 3]


def test_a_kernel_that_keeps_failing_the_proof_gets_its_passes_from_later_launches(double):
    run = crowded(double, f"{BLANK} " + "launch:increment:z sync " * 12 + "print:z", REACHED)
    assert run.said == ["z = 12"]
    assert_not_replayed(run.kernels[0], "not replayed")
    assert THROUGHPUT in run.kernels[-1].values


@pytest.mark.parametrize("saved", ["all", "reached"])
def test_our_copies_never_make_an_allocation_fail(double, saved):
    script = f"{BLANK} alloc:a:device:{4 * MIB} launch:increment:a alloc:b:device:{35 * MIB}"
    run = crowded(double, f"{script} print:a", f"--replay-memory={saved}")
    assert (run.status, run.said) == (0, ["a = 1"])


@needs_plain_build
def test_nor_do_those_of_a_kernel_that_still_waits_for_the_host(double):
    source = f"""
        size, stream = c_size_t({40 * MIB}), new("cuStreamCreate", 1)
        call("cuMemcpyHtoD_v2", new("cuMemAlloc_v2", size), os.urandom(size.value), size)
        flag = new("cuMemHostAlloc", c_size_t(256), 2)
        launch("await_one", flag, stream, count=1)
        new("cuMemAlloc_v2", c_size_t({70 * MIB}))
        ctypes.c_uint.from_address(flag.value).value = 1
        call("cuCtxSynchronize")
    """
    profile_source(double, source, f"--metrics={METRICS}", DOUBLE_MEMORY_MIB="128")


@needs_plain_build
def test_copies_of_new_memory_leave_half_of_what_is_free_by_then(double):
    source = f"""
        free, total = c_size_t(), c_size_t()
        launch("increment", gpu.array)
        launch("increment", new("cuMemAlloc_v2", c_size_t({500 * MIB})))
        call("cuMemGetInfo_v2", byref(free), byref(total))
        assert free.value > (total.value - {500 * MIB}) // 2 - {MIB}, free
    """
    profile_source(double, source, f"--metrics={METRICS}", DOUBLE_MEMORY_MIB="1024")
