"""XLA's tuning is not measured, and the work after it is. On the double and on a real GPU."""

import json

import pytest
from driver_programs import profile_source
from harness import cuda_script, needs_plain_build
from replay_checks import DURATION, METRICS, profile

REASON = "part of XLA's tuning"
CHECK_NAME = "RedzoneAllocatorKernelImpl"
CHECK_SYMBOL = f"_ZN15stream_executor3gpu26{CHECK_NAME}EPjm"
# The first window ends at the first wait, whatever follows.
START = "alloc:a alloc:z launch:advance:z sync"
# These calls are in the order in which JAX 0.11 makes them. The tuner is any depth from 2.
FILL_SYMBOL = "_ZN15stream_executor3gpu22RepeatBufferKernelImplEPjm"
FILL = f"depth:2 launch:{FILL_SYMBOL}:z depth:5"
CHECK = f"pin:q fill:q:0 depth:3 launch:{CHECK_SYMBOL}:q depth:5 sync unpin:q"
HOLD = "pin:p:4 depth:4 launch:_ZN15stream_executor3gpu11DelayKernelEPVjm:p depth:5"
TIMED = f"{HOLD} record:start launch:increment:a record:end write:p:1 elapsed"
CANDIDATE = f"reload launch:increment:a sync {CHECK} {TIMED} unpin:p sync {CHECK}"
# Earlier releases do not check the first run.
UNCHECKED_CANDIDATE = f"reload launch:increment:a sync {TIMED} unpin:p sync {CHECK}"
# With CUDA_LAUNCH_BLOCKING, the stream is not held.
UNHELD_CANDIDATE = f"reload launch:increment:a sync {CHECK} launch:increment:a sync {CHECK}"
WINNER = "depth:0 reload launch:increment:a host-function print:a"


def assert_left_alone(kernel):
    assert DURATION not in kernel.values
    assert REASON in kernel.absences


def named(run, name):
    return [kernel for kernel in run.kernels if name in kernel.name]


@pytest.mark.parametrize("options", [[], ["-k", "regex:incr|adv"], ["--launch-last", "9"]], ids=str)
@pytest.mark.parametrize(
    "candidate",
    [CANDIDATE, UNCHECKED_CANDIDATE, UNHELD_CANDIDATE],
    ids=["checked", "not", "unheld"],
)
def test_only_the_winner_gets_counters(cuda, candidate, options):
    run = profile(cuda, f"{START} {FILL} {f'{candidate} ' * 3} {WINNER}", *options)
    assert run.said[-1] == "a = 7"
    *candidates, winner = named(run, "increment")
    assert len(candidates) == 6
    for kernel in candidates + named(run, "stream_executor"):
        assert_left_alone(kernel)
    assert winner.absences == "" and not winner.built_from


def test_the_overview_leaves_the_tuning_out_and_still_names_the_right_launch(double):
    script = cuda_script(f"alloc:a alloc:z launch:increment:a sync {FILL} {CANDIDATE} {CANDIDATE}")
    script += "depth:0 alloc:b:device:1048576 launch:increment:b".split()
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


def test_the_winner_has_warp_samples_although_it_first_ran_as_a_candidate(cuda):
    script = f"{START} {FILL} {CANDIDATE} launch:work_by_first:a sync {CHECK} depth:0"
    run = profile(cuda, f"{script} fill:a:9999 launch:work_by_first:a sync", "--set=default")
    assert_left_alone(named(run, "work_by_first")[0])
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
    run = profile(cuda, f"{START} {FILL} launch:increment:a sync {CHECK}", *options)
    assert named(run, CHECK_NAME) and named(run, "increment")
    assert {kernel.absences for kernel in run.kernels} == {""}


def test_a_tuning_without_a_fill_is_known_from_its_first_check(cuda):
    """XLA copies small inputs in. The check after the timed run is further out than the others."""
    first = f"{CHECK} {TIMED} unpin:p sync depth:2 launch:{CHECK_SYMBOL}:z"
    run = profile(cuda, f"{START} {first} {CANDIDATE} {WINNER}")
    *candidates, winner = named(run, "increment")
    assert [REASON in kernel.absences for kernel in candidates] == [True] * 3
    assert winner.absences == ""


def test_the_counters_start_once_for_all_candidates(double):
    """A start between a candidate's two runs would take long, and leave its caches cold."""
    script = cuda_script(f"alloc:a alloc:z {FILL} {f'{CANDIDATE} ' * 5}")
    assert double.acu(*script, env={"DOUBLE_START_LOG": "starts"}).status == 0
    assert len((double.folder / "starts").read_text().split()) == 1


@pytest.mark.parametrize(
    "before",
    [
        "depth:5",
        CHECK,
        f"{FILL} {CHECK} depth:0",
        f"{FILL} {CHECK} depth:0 launch:advance:z depth:5",
        f"{FILL} launch:advance:z:256",
        f"{FILL} {CHECK} launch:advance:z:256",
        f"launch:{FILL_SYMBOL}:z launch:{CHECK_SYMBOL}:z",
    ],
    ids=[
        "no tuning",
        "a lone check",
        "outside",
        "after the end",
        "no check",
        "too long",
        "equal stacks",
    ],
)
def test_other_work_is_not_taken_for_a_candidate(cuda, before):
    run = profile(cuda, f"{START} {before} launch:increment:a sync {CHECK} print:a")
    assert run.said == ["a = 1"]
    assert [kernel.absences for kernel in named(run, "increment")] == [""]


@needs_plain_build
def test_another_thread_s_work_is_not_taken_for_a_candidate(cuda):
    source = f"""
        launch("read_once", gpu.array)
        call("cuCtxSynchronize")
        launch("{FILL_SYMBOL}", gpu.array)
        in_thread(lambda: launch("increment", gpu.array)).join()
        call("cuCtxSynchronize")
    """
    run = profile_source(cuda, source, f"--metrics={METRICS}")
    assert_left_alone(named(run, "RepeatBuffer")[0])
    assert [kernel.absences for kernel in named(run, "increment")] == [""]


@pytest.mark.parametrize("options", [[], ["-k", "increment_global"]], ids=str)
def test_a_launch_after_the_tuning_still_waits_for_earlier_work_that_takes_a_while(cuda, options):
    """JAX queues a host function behind each upload, so the upload might be waiting for it."""
    tuning = f"load:increment stream:1 fill:z:0 stream:2 {FILL} {TIMED} depth:0"
    script = f"{START} {tuning} hold release:30 launch:increment_global:a print:counter"
    run = profile(cuda, script, *options)
    assert run.kernels[-1].name == "increment_global"
    assert run.kernels[-1].absences == ""
