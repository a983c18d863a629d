"""XLA's tuning is only timed, and the work after it is not. On the double and on a real GPU."""

import json

import pytest
from driver_programs import profile_source
from harness import cuda_script, needs_plain_build
from replay_checks import METRICS, assert_first_pass_only, profile

REASON = "part of XLA's tuning"
CHECK_NAME = "RedzoneAllocatorKernelImpl"
CHECK_SYMBOL = f"_ZN15stream_executor3gpu26{CHECK_NAME}EPjm"
# The first window ends at the first wait, whatever follows.
START = "alloc:a alloc:z launch:advance:z sync"
# These calls are in the order in which JAX 0.11 makes them.
CHECK = f"pin:q fill:q:0 launch:{CHECK_SYMBOL}:q sync unpin:q"
HOLD = "pin:p:4 launch:_ZN15stream_executor3gpu11DelayKernelEPVjm:p"
TIMED = f"{HOLD} record:start launch:increment:a record:end write:p:1 elapsed"
CANDIDATE = f"reload launch:increment:a sync {CHECK} {TIMED} unpin:p sync {CHECK}"
# Earlier releases do not check the first run.
UNCHECKED_CANDIDATE = f"reload launch:increment:a sync {TIMED} unpin:p sync {CHECK}"
WINNER = "reload launch:increment:a host-function print:a"


def named(run, name):
    return [kernel for kernel in run.kernels if name in kernel.name]


@pytest.mark.parametrize("options", [[], ["-k", "regex:incr|adv"], ["--launch-last", "9"]], ids=str)
@pytest.mark.parametrize("candidate", [CANDIDATE, UNCHECKED_CANDIDATE], ids=["checked", "not"])
def test_only_the_winner_gets_counters(cuda, candidate, options):
    run = profile(cuda, f"{START} {CHECK} {f'{candidate} ' * 3} {WINNER}", *options)
    assert run.said[-1] == "a = 7"
    *candidates, winner = named(run, "increment")
    assert len(candidates) == 6
    for kernel in candidates + named(run, "stream_executor"):
        assert_first_pass_only(kernel, REASON)
    assert winner.absences == "" and not winner.built_from


def test_the_overview_leaves_the_tuning_out_and_still_names_the_right_launch(double):
    script = cuda_script(f"alloc:a launch:increment:a sync {CHECK} {CANDIDATE} {CANDIDATE}")
    script += "alloc:b:device:1048576 launch:increment:b".split()
    assert "-k increment -s 5 -c 1" in double.acu("--page=overview", *script).out

    assert double.acu("-o", "r", *script).status == 0
    page = ["-i", "r", "--page=overview", "--json"]
    overview = json.loads(double.acu(*page).out)
    assert [overview["launches"], *(row["launches"] for row in overview["rows"])] == [2, 2]
    assert overview["verdict"]["evidence"][-1].endswith("which this overview leaves out: 11.")
    assert "-s 12 -c 1" in overview["next_steps"][0]["command"]
    assert overview["next_steps"][0]["launch"] == 12

    verdict = json.loads(double.acu(*page, "-k", "DelayKernel").out)["verdict"]
    assert verdict["evidence"][-1].endswith("leaves out: 2.")


def test_the_winner_has_warp_samples_although_it_first_ran_in_a_trial(cuda):
    script = f"{START} {CHECK} launch:work_by_first:a sync {CHECK}"
    run = profile(cuda, f"{script} fill:a:9999 launch:work_by_first:a sync", "--set=default")
    assert_first_pass_only(named(run, "work_by_first")[0], REASON)
    assert named(run, "work_by_first")[1].absences == ""
    assert "warp samples" not in run.err


@pytest.mark.parametrize(
    "options",
    [
        ["--measure-each-launch"],
        ["-c", "99"],
        ["--samples-per-kernel", "9"],
        ["--top", "9"],
        ["--kernel-id", ":::1"],
    ],
    ids=str,
)
def test_an_option_that_asks_for_certain_launches_gets_their_counters(cuda, options):
    run = profile(cuda, f"{START} {CHECK} launch:increment:a sync {CHECK}", *options)
    assert named(run, CHECK_NAME) and named(run, "increment")
    assert {kernel.absences for kernel in run.kernels} == {""}


@pytest.mark.parametrize(
    "before, after",
    [
        ("", CHECK),
        (CHECK, f"launch:{CHECK_SYMBOL}:z"),
        (CHECK, "fill:z:1"),
        (CHECK, "pin:p:4 launch:read_once:p"),
        (f"{CHECK} launch:advance:z:8", CHECK),
        (f"{CHECK} launch:advance:z host-function", CHECK),
    ],
    ids=["no check", "the next tuning", "a plain fill", "no wait", "too long", "a later window"],
)
def test_other_work_is_not_taken_for_a_trial(cuda, before, after):
    run = profile(cuda, f"{START} {before} launch:increment:a sync {after} print:a")
    assert run.said == ["a = 1"]
    assert [kernel.absences for kernel in named(run, "increment")] == [""]


@needs_plain_build
def test_another_thread_s_work_is_not_taken_for_a_trial(cuda):
    source = f"""
        pinned = new("cuMemHostAlloc", c_size_t(256), 2)
        launch("read_once", gpu.array)
        call("cuCtxSynchronize")
        launch("{CHECK_SYMBOL}", pinned)
        in_thread(lambda: launch("increment", gpu.array)).join()
        call("cuMemsetD32Async", pinned, 0, c_size_t(1), None)
        call("cuCtxSynchronize")
    """
    run = profile_source(cuda, source, f"--metrics={METRICS}")
    assert_first_pass_only(named(run, CHECK_NAME)[0], REASON)
    assert [kernel.absences for kernel in named(run, "increment")] == [""]


@pytest.mark.parametrize("options", [[], ["-k", "increment_global"]], ids=str)
def test_a_launch_after_the_tuning_still_waits_for_earlier_work_that_takes_a_while(cuda, options):
    """JAX queues a host function behind each upload, so the upload might be waiting for it."""
    tuning = f"load:increment stream:1 fill:z:0 stream:2 {TIMED}"
    script = f"{START} {tuning} hold release:30 launch:increment_global:a print:counter"
    run = profile(cuda, script, *options)
    assert run.kernels[-1].name == "increment_global"
    assert run.kernels[-1].absences == ""
