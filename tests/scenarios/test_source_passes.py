"""The passes that sample warps and count instructions."""

import fcntl
import json

import pytest
from harness import cuda_script

ONE_PASS = "--section=LaunchStats"
THREADS = 1024
# The double's threads take 128 cycles each, and a sample takes 8 bytes of 16 MiB.
LONG = "alloc:l:device:33554432"


def profile(machine, script, *options, env=None):
    run = machine.acu("-f", "-o", "r", *(options or [ONE_PASS]), *cuda_script(script), env=env)
    assert run.status == 0, run.err
    (report,) = json.loads(machine.acu("-i", "r", "--json").out)["reports"]
    return run, [kernel.get("source_counters") for kernel in report["kernels"]]


def gaps_of(counters):
    return {x: why for x, why in counters["absent"].items() if x in ("counts", "samples")}


def inputs_of(all_counters):
    """The double's sectors are one more than the first number that a kernel read."""
    return [counters["global_sectors"] - 1 for counters in all_counters]


@pytest.mark.parametrize("choice", [ONE_PASS, "--set=default"])
def test_each_launch_gets_its_own_counts_and_samples(double, choice):
    script = (
        "alloc:a launch:increment:a:2 fill:a:9 launch:advance:a sync launch:increment:a print:a"
    )
    run, found = profile(double, script, choice, "--source-launches=0")
    assert run.said == ["a = 11"] and inputs_of(found) == [0, 1, 9, 10]
    for counters in found:
        assert (counters["executed"], counters["thread_executed"]) == (96, 3 * THREADS)
        assert (counters["interval_cycles"], counters["samples"]) == (128, THREADS)
        assert counters["stalls"] == {"long_scoreboard": [768, 512], "selected": [256, 0]}


@pytest.mark.parametrize("options, count", [([], 2), (["--source-launches=3"], 3)])
def test_only_the_first_launches_of_a_kernel_and_shape_get_them(cuda, options, count):
    script = "alloc:a alloc:b:device:8192 launch:increment:a sync launch:increment:a:4"
    run, found = profile(cuda, script + " launch:increment:b print:a", ONE_PASS, *options)
    assert run.said == ["a = 5"] and "lack some values" not in run.err
    assert [not gaps_of(x) for x in found] == [True] * count + [False] * (5 - count) + [True]
    assert "--source-launches" in gaps_of(found[4])["counts"]


def test_metrics_alone_collect_neither(double):
    _, found = profile(double, "alloc:a launch:increment:a", "--metrics=sm__threads_launched.sum")
    assert ["not asked for" in why for why in gaps_of(found[0]).values()] == [True, True]


@pytest.mark.parametrize(
    "variable, gap", [("INSTRUCTION_COUNT", "counts"), ("PC_SAMPLING", "samples")]
)
def test_a_variable_switches_each_off(cuda, variable, gap):
    script = "alloc:a launch:increment:a sync launch:increment:a print:a"
    run, found = profile(cuda, script, "--set=default", env={f"ASIGHT_FEATURE_{variable}": "0"})
    assert run.said == ["a = 2"]
    assert [gaps_of(counters) for counters in found] == [{gap: "it was switched off"}] * 2


def test_launches_can_be_timed_between_sampled_ones(cuda):
    script = "alloc:a launch:ncclDevKernel_Sum:a sync launch:increment:a launch:ncclDevKernel_Sum:a"
    run = cuda.acu("--page=raw", *cuda_script(script + " print:a"))
    assert run.said == ["a = 3"] and "cannot be timed" not in run.err
    assert [kernel["ppu__time_duration.sum"] > 0 for kernel in run.kernels] == [True] * 3


def test_a_first_launch_that_is_left_out_harms_nothing(cuda):
    script = "alloc:a launch:advance:a sync sleep:300 launch:increment:a print:a"
    run, (found,) = profile(cuda, script, ONE_PASS, "-k", "increment")
    assert run.said == ["a = 2"] and gaps_of(found) == {}


def test_the_interval_can_be_chosen(double):
    options = [ONE_PASS, "--warp-sampling-interval=3"]
    _, (counters,) = profile(double, "alloc:a launch:increment:a", *options)
    assert (counters["interval_cycles"], counters["samples"]) == (1024, THREADS // 8)
    assert "not '10'" in double.acu("--warp-sampling-interval=10", "true").error


def test_auto_gives_each_launch_its_own_interval(double):
    script = f"alloc:a {LONG} launch:increment:a launch:increment:l launch:increment:a print:l"
    run, (short, long, later) = profile(double, script)
    assert run.said == ["l = 1"] and "WARNING" not in run.err
    assert short["interval_cycles"] == later["interval_cycles"] == 128
    assert 512 <= long["interval_cycles"] <= 2048
    assert long["samples"] * long["interval_cycles"] == 8388608 * 128


def test_application_replay_takes_the_interval_from_its_earlier_runs(double):
    _, (long,) = profile(
        double, f"{LONG} launch:increment:l", ONE_PASS, "--replay-mode=application"
    )
    assert long["samples"] * long["interval_cycles"] == 8388608 * 128


def test_an_overflow_is_reported(double):
    run, (found,) = profile(double, "alloc:a launch:increment:a", env={"DOUBLE_FAULT": "overflow"})
    assert list(gaps_of(found)) == ["samples"] and "overflowed" in run.err


def test_a_chosen_interval_gets_a_larger_buffer(double):
    options = [ONE_PASS, "--warp-sampling-interval=0"]
    _, (long,) = profile(double, f"{LONG} launch:increment:l", *options)
    assert (long["interval_cycles"], long["samples"]) == (128, 8388608)


def test_a_kernel_whose_first_launch_was_left_out_says_why_it_has_no_samples(cuda):
    script = "alloc:a launch:advance:a profiler:stop launch:increment:a profiler:start"
    _, found = profile(cuda, script + " launch:increment:a")
    assert gaps_of(found[0]) == {} and list(gaps_of(found[1])) == ["samples"]
    assert "first ran unprofiled" in gaps_of(found[1])["samples"]


@pytest.mark.parametrize("choice", [["-s3"], ["--kernel-id=::regex:.*:2"], ["--top=2"]])
def test_a_kernel_that_first_ran_unprofiled_gets_samples(cuda, choice):
    script = "alloc:a launch:increment:a sync launch:increment:a sync sleep:100"
    _, found = profile(cuda, script + " launch:advance:a sync launch:advance:a", ONE_PASS, *choice)
    assert found and [gaps_of(counters) for counters in found] == [{}] * len(found)


@pytest.mark.parametrize("skip", ["-s0", "-s1"])
def test_no_launch_runs_under_the_sampler_while_another_process_has_the_counters(double, skip):
    with open(double.environment["DOUBLE_COUNTER_LOCK"], "a") as hardware:
        fcntl.flock(hardware, fcntl.LOCK_EX)
        run = double.acu(ONE_PASS, skip, *cuda_script("alloc:a launch:increment:a:2 print:a"))
    assert run.said == ["a = 2"] and run.status == 0


def test_work_that_is_still_held_at_exit_does_not_hold_the_program(cuda):
    run, found = profile(cuda, "alloc:a launch:increment:a sync hold say:done")
    assert run.said == ["done"] and gaps_of(found[0]) == {}


def test_launches_that_are_left_out_shift_no_readings(double):
    script = "alloc:a launch:increment:a mislaunch:increment:a launch:advance:a launch:increment:a"
    assert inputs_of(profile(double, script, ONE_PASS, "-k", "increment")[1]) == [0, 2]


def test_a_launch_that_is_not_replayed_says_why(cuda):
    run, (counters,) = profile(cuda, "alloc:a launch:shout:a print:a")
    assert run.said == ["shout", "a = 1"]
    assert ["printf" in why for why in gaps_of(counters).values()] == [True, True]


def test_a_failure_to_count_leaves_the_samples(double):
    run, (counters,) = profile(double, "alloc:a launch:increment:a", env={"DOUBLE_FAULT": "patch"})
    assert list(gaps_of(counters)) == ["counts"] and "counted none" in run.err


@pytest.mark.parametrize(
    "option, reason",
    [
        ("--replay-mode=rotate", "rotate"),
        ("--counter-access=device", "device route"),
        ("--counter-access=none", "--counter-access"),
    ],
)
def test_routes_and_modes_without_them_say_why(double, option, reason):
    _, (counters,) = profile(double, "alloc:a launch:increment:a", ONE_PASS, option)
    assert [reason in why for why in gaps_of(counters).values()] == [True, True]


def test_application_replay_takes_a_run_for_each(cuda):
    script = "alloc:a launch:increment:a:2 sync launch:advance:a print:a"
    run, found = profile(cuda, script, ONE_PASS, "--replay-mode=application")
    assert run.said == ["a = 3"] * 3
    assert [gaps_of(counters) for counters in found] == [{}] * 3
    assert found[0]["executed"] == found[1]["executed"] > 0


@pytest.mark.parametrize("mode", ["range", "app-range"])
def test_a_range_has_the_sum_of_its_launches(cuda, mode):
    script = "alloc:a profiler:start launch:increment:a profiler:stop"
    script += " profiler:start launch:increment:a:3 profiler:stop print:a"
    run, (one, three) = profile(cuda, script, ONE_PASS, f"--replay-mode={mode}")
    assert set(run.said) == {"a = 4"}
    assert three["executed"] == 3 * one["executed"] > 0 and three["samples"] > 0


@pytest.mark.parametrize("mode, runs", [("range", 1), ("app-range", 2)])
def test_a_range_of_several_streams_is_only_sampled(double, mode, runs):
    script = "alloc:a alloc:b profiler:start launch:increment:a stream:1 launch:increment:b"
    run, (found,) = profile(
        double, script + " profiler:stop say:x", ONE_PASS, "--replay-mode", mode
    )
    assert run.said == ["x"] * runs
    assert list(gaps_of(found)) == ["counts"] and "several streams" in gaps_of(found)["counts"]


GRAPH = "alloc:a stream:1 graph:begin launch:increment:a:3 graph:end graph:launch print:a"


def test_a_whole_graph_is_not_counted(cuda):
    run, (found,) = profile(cuda, GRAPH)
    assert run.said == ["a = 3"] and list(gaps_of(found)) == ["counts"]


def test_nodes_get_both_in_each_stretch(cuda):
    run, found = profile(
        cuda, GRAPH, ONE_PASS, "--graph-profiling=node", "--replay-window=2", "--source-launches=0"
    )
    assert run.said == ["a = 3"] and [gaps_of(counters) for counters in found] == [{}] * 3


def test_one_block_with_pinned_memory_in_long_arguments_gets_samples(cuda):
    script = "alloc:a launch:increment:a sync alloc:p:pinned:1024 launch:increment_in_long_struct:p"
    run, found = profile(cuda, script + " print:p")
    assert run.said == ["p = 1"] and gaps_of(found[1]) == {}
