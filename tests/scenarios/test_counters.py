"""What only the doubles can show: refusals, faults, and what each pass was given."""

import fcntl

import pytest
from harness import DOUBLES, cuda_script

DURATION = "ppu__time_duration.sum"
THROUGHPUT = "cu__throughput.avg.pct_of_peak_sustained_elapsed"
# The double counts the first number that a kernel read, or -1 if the passes disagree.
INPUT = "smsp__inst_executed.sum"
METRICS = f"--metrics={DURATION},{INPUT},{THROUGHPUT}"


def test_every_pass_sees_what_the_application_saw(double):
    script = "alloc:a launch:increment:a:2 fill:a:10 alloc:b copy:b:a launch:increment:b:2"
    run = double.acu(METRICS, *cuda_script(script))
    assert [kernel[INPUT] for kernel in run.kernels] == [0, 1, 10, 11]


def test_the_default_set(double):
    run = double.acu(*cuda_script("alloc:a:device:8192 launch:increment:a"))
    (kernel,) = run.kernels
    assert (kernel.grid, kernel.block, kernel.device) == ((8, 1, 1), (256, 1, 1), 1)
    assert len(kernel.sections) == 7 and kernel.absences == ""
    assert (kernel["Duration"], kernel.units["Duration"]) == (1000 + 2048, "nsecond")
    assert kernel["Theoretical Occupancy"] == 75


@pytest.mark.parametrize(
    "environment, reason",
    [
        ({"DOUBLE_FAULT": "privilege"}, "NVreg_RestrictProfilingToAdminUsers"),
        ({"ACU_CUPTI_LIBRARY": str(DOUBLES / "libcupti-without-counters.so")}, "no counters"),
    ],
)
def test_without_counters_launches_are_timed_and_described(double, environment, reason):
    script = "alloc:a mislaunch:a launch:increment:a:3000 print:a"
    run = double.acu(*cuda_script(script), env=environment)
    assert run.said == ["refused 1", "a = 3000"]
    assert run.passes == [1] * 3000
    kernel = run.kernels[-1]
    assert (kernel["Duration"], kernel["Theoretical Occupancy"]) == (2024, 75)
    assert "Achieved Occupancy" not in kernel.values
    assert reason in kernel.absences and run.err.count(reason) == 1


def test_timed_launches_survive_a_crash_after_a_sync(double):
    script = "alloc:a launch:increment:a:5 sync raise:9"
    run = double.acu(*cuda_script(script), env={"DOUBLE_FAULT": "privilege"})
    assert len(run.kernels) == 5


def test_counters_that_a_monitor_holds(double):
    with open(double.folder / "counters", "w") as hardware:
        fcntl.flock(hardware, fcntl.LOCK_EX)
        run = double.acu(METRICS, *cuda_script("alloc:a launch:increment:a:2 print:a"))
    assert run.said == ["a = 2"]
    assert [kernel[DURATION] for kernel in run.kernels] == [2024, 2024]
    assert "holds the counters" in run.kernels[0].absences


def test_a_wrong_range_count_voids_the_window(double):
    script = "alloc:a launch:increment:a:2 print:a"
    run = double.acu(METRICS, *cuda_script(script), env={"DOUBLE_FAULT": "extra_range"})
    assert run.said == ["a = 2"]
    assert [list(kernel.values) for kernel in run.kernels] == [["ppu__time_duration.sum"]] * 2
    assert "another number of launches" in run.kernels[0].absences


def test_another_subscriber_is_named(double):
    script = "alloc:a launch:increment:a print:a"
    run = double.acu(*cuda_script(script), env={"DOUBLE_HAS_SUBSCRIBER": "1"})
    assert (run.status, run.said) == (3, ["a = 1"])
    assert "Another profiler may be loaded" in run.err


def test_cache_control_replays_launch_by_launch(double):
    run = double.acu(METRICS, "--cache-control=all", *cuda_script("alloc:a launch:increment:a:3"))
    assert [kernel[INPUT] for kernel in run.kernels] == [0, 1, 2]


def test_an_unknown_metric_costs_only_itself(double):
    run = double.acu(
        f"--metrics=dram__byte.sum,{INPUT}", *cuda_script("alloc:a launch:increment:a")
    )
    assert run.kernels[0].values == {INPUT: 0}
    assert "the nearest is DRAM__BYTES.SUM" in run.err


def test_a_profiler_that_comes_second_is_named(double):
    second = f"second-profiler:{DOUBLES / 'libsecond-profiler.so'}"
    run = double.acu(METRICS, *cuda_script(f"alloc:a {second} launch:increment:a print:a"))
    assert run.said == ["subscribed 39", "a = 1"]
    assert "Another profiler in the program" in run.err
    assert run.kernels[0][INPUT] == 0


def test_a_profiler_that_comes_after_the_count_is_welcome(double):
    second = f"second-profiler:{DOUBLES / 'libsecond-profiler.so'}"
    script = f"{second} alloc:a launch:increment:a sleep:300 sync sleep:300 {second}"
    run = double.acu(METRICS, "-c1", "--kill=no", *cuda_script(script))
    assert run.said == ["subscribed 39", "subscribed 0"]


@pytest.mark.parametrize(
    "rest, leaves",
    [
        ("sleep:300 launch:increment:a", True),
        ("stream:1 graph:begin sleep:300 launch:increment:a", False),
        ("hold sleep:300 launch:increment:a", False),
        ("stream:1 graph:begin launch:increment:a graph:end graph:launch sleep:300 sync", False),
        ("alloc:b alloc:c threads:bc sleep:300 launch:increment:a", False),
    ],
)
def test_cupti_leaves_after_the_count_unless_that_could_disturb(double, rest, leaves):
    script = f"alloc:a launch:increment:a {rest}"
    assert double.acu(METRICS, "-c1", "--kill=no", *cuda_script(script)).status == 0
    assert (double.folder / "finalized").exists() == leaves
