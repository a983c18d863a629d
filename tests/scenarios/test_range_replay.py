"""Ranges, measured as one. Most run on the driver double and on a real GPU."""

import shlex

import pytest
from harness import cuda_script
from replay_checks import (
    DURATION,
    INPUT,
    METRICS,
    THREADS,
    assert_first_pass_only,
    assert_replayed,
    profile,
)

RANGE = "--replay-mode=range"


def between_marks(work):
    return f"profiler:start {work} profiler:stop"


def threads(run):
    return [kernel[THREADS] for kernel in run.kernels]


@pytest.mark.parametrize("mode", ["range", "app-range"])
def test_profiler_start_and_stop_define_ranges(cuda, mode):
    script = (
        f"alloc:a launch:increment:a {between_marks('launch:increment:a:3')} launch:increment:a"
        f" {between_marks('')} {between_marks('launch:advance:a')} print:a"
    )
    run = profile(cuda, script, f"--replay-mode={mode}")
    assert set(run.said) == {"a = 6"}
    assert_replayed(run, 2)
    assert ([kernel.name for kernel in run.kernels], threads(run)) == (["range"] * 2, [3072, 1024])


def test_a_range_after_an_unload_leaves_the_old_globals_alone(cuda):
    script = f"launch:increment_global:a print:counter reload {between_marks('launch:increment:a')}"
    run = profile(cuda, f"alloc:a {script} print:a", RANGE)
    assert run.said == ["counter = 1", "a = 1"]
    assert_replayed(run, 1)


@pytest.mark.parametrize(
    "include, begin, end", [("step/", "push:step", "pop"), ("step", "start:step", "end:{}")]
)
def test_an_include_defines_ranges_and_counts_count_them(cuda, include, begin, end):
    steps = [f"{begin} launch:increment:a:{i + 1} push:inner pop {end.format(i)}" for i in range(4)]
    script = f"alloc:a launch:increment:a {' '.join(steps)} print:a"
    run = profile(cuda, script, RANGE, f"--hgtx-include={include}", "-s1", "-c2", "--kill=no")
    assert run.said == ["a = 11"]
    assert_replayed(run, 2)
    assert threads(run) == [2048, 3072]


def test_what_needs_patched_code_is_absent_from_a_range_with_a_graph(cuda):
    patched = "smsp__sass_thread_inst_executed_op_integer_pred_on.sum"
    graph = "stream:1 graph:begin launch:increment:a graph:end"
    ranges = between_marks("launch:increment:a"), between_marks("launch:increment:a graph:launch")
    script = cuda_script(f"alloc:a {graph} {' '.join(ranges)}")
    plain, with_graph = cuda.acu(RANGE, f"--metrics={patched}", *script).kernels
    assert plain[patched] > 0 and "needs patched code" in with_graph.absences


def test_streams_events_copies_waits_and_graphs_replay(cuda):
    work = (
        "upload:a:5 launch:increment:a hand-over:2 launch:increment:a print:a alloc:b copy:b:a"
        " graph:launch hand-over:1 launch:increment:b sync"
    )
    graph = "stream:1 graph:begin launch:increment:a graph:end"
    run = profile(cuda, f"alloc:a {graph} {between_marks(work)} print:a print:b", RANGE)
    assert run.said == ["a = 7", "a = 8", "b = 8"]
    assert_replayed(run, 1)


def test_every_pass_sees_what_the_program_uploaded(double):
    work = "launch:increment:a upload:a:5 launch:increment:a print:a upload:a:70 launch:increment:a"
    run = profile(double, f"alloc:a {between_marks(work)}", RANGE)
    assert run.kernels[0][INPUT] == 0 + 5 + 70


def test_a_range_takes_in_every_thread(cuda):
    script = f"alloc:a alloc:b alloc:c {between_marks('threads:abc')} print:a print:b print:c"
    run = profile(cuda, script, RANGE)
    assert run.said == ["a = 10", "b = 10", "c = 10"]
    assert_replayed(run, 1)
    assert threads(run) == [30 * 1024]


@pytest.mark.parametrize(
    "work, reason",
    [
        ("free:b", "cuMemFree"),
        ("host-function", "cuLaunchHostFunc"),
        ("launch:increment:p", "pinned"),
        ("launch:ncclDevKernel_Sum:b", "collective"),
    ],
)
def test_what_a_range_must_not_do_is_named(cuda, work, reason):
    inside = between_marks(f"launch:increment:a {work} launch:increment:a")
    run = profile(cuda, f"alloc:a alloc:b alloc:p:pinned {inside} print:a", RANGE)
    assert run.said == ["a = 2"]
    (kernel,) = run.kernels
    assert_first_pass_only(kernel, reason)
    # The double has the first of them in its first pass, and a real plan the second.
    assert "app-range" in kernel.absences and {THREADS, INPUT} & set(kernel.values)
    assert THREADS not in kernel.values or kernel[THREADS] >= 2048


def test_a_capture_inside_a_range_is_not_disturbed(cuda):
    work = "launch:increment:a graph:begin launch:increment:a graph:end graph:launch"
    script = f"alloc:a stream:1 {between_marks(work)} {between_marks('graph:launch')} print:a"
    run = profile(cuda, script, RANGE)
    assert run.said == ["a = 3"]
    assert run.kernels[0].values == {} and "capture" in run.kernels[0].absences
    assert run.kernels[1].absences == ""


def test_a_range_ends_with_the_program(cuda):
    assert threads(profile(cuda, "alloc:a profiler:start launch:increment:a:2", RANGE)) == [2048]


def test_without_counters_a_range_is_timed(double):
    script = "alloc:a " + between_marks("launch:increment:a sleep:50 launch:increment:a")
    run = double.acu(
        f"--metrics={METRICS}", RANGE, *cuda_script(script), env={"DOUBLE_FAULT": "privilege"}
    )
    assert run.kernels[0][DURATION] >= 50e6


@pytest.mark.parametrize("rest, is_noted", [("alloc:a launch:increment:a:2", True), ("", False)])
def test_a_reset_ends_a_range_and_is_named_if_launches_follow(cuda, rest, is_noted):
    run = profile(cuda, "alloc:a " + between_marks(f"launch:increment:a reset {rest}"), RANGE)
    assert threads(run) == [1024]
    assert run.err.count("A range ended early, at cuDevicePrimaryCtx") == is_noted


@pytest.mark.parametrize("mode", ["range", "app-range"])
def test_the_watchdog_only_warns_of_the_programs_own_run_of_a_range(cuda, mode):
    script = cuda_script("alloc:a " + between_marks("launch:linger:a sync say:finished"))
    # Each pass lingers for seconds, so there are only two.
    metrics = "--metrics=lts__t_sector_hit_rate.pct"
    run = cuda.acu(metrics, f"--replay-mode={mode}", "--watchdog=1", *script)
    assert run.status == 0 and '==WARNING== Range "range"' in run.err and "finished" in run.out


def test_a_pause_within_a_range_is_no_stall(double):
    work = "launch:increment:a sync sleep:1500 launch:increment:a"
    run = profile(double, f"alloc:a {between_marks(work)}", RANGE, "--watchdog=1")
    assert threads(run) == [2048] and "==WARNING==" not in run.err


def test_a_range_that_waits_for_another_process_gives_up_its_lease(double):
    def command(script):
        return shlex.join(map(str, cuda_script(f"alloc:a {script}")))

    waiter = command(between_marks("launch:increment:a sync wait") + " print:a")
    sender = command(between_marks("launch:increment:a sync") + " say:go")
    pipeline = f"mkfifo back; (read -r _; {sender}; cat >&2) <back | {waiter} >back"
    run = double.acu("--metrics", METRICS, RANGE, "--watchdog=4", "sh", "-c", pipeline)
    assert run.status == 0 and "a = 1" in run.err and len(run.kernels) == 2
    assert "define ranges in only one of the two" in run.err


@pytest.mark.parametrize("chip", ["GA100", "GA102", "GH100", "GB100", "GB202"])
def test_an_all_reduce_gets_what_live_counters_would_give(double, chip):
    script = cuda_script("alloc:a " + between_marks("launch:ncclDevKernel_Sum:a"))
    real = {"DOUBLE_CHIP": chip, "DOUBLE_REAL_PASSES": "1"}
    run = double.acu(RANGE, "--set=full", "--page=raw", *script, env=real)
    assert run.passes == [1]
    assert set(run.kernels[0].values) >= {
        "dram__bytes_read.sum",
        "dram__bytes_write.sum",
        "ppu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
        "llc__lookup_sectors.sum",
        "cu__inst_executed.sum",
        "cu__cycles_active.avg",
        "cu__warps_active.avg.pct_of_peak_sustained_active",
        "cu__we_pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    }
    # Its parts are in other passes, and the largest of some of them would be a wrong value.
    assert "cu__throughput.avg.pct_of_peak_sustained_elapsed" not in run.kernels[0].values


def test_metrics_that_fit_one_pass_keep_to_it(double):
    metrics = "--metrics=dram__bytes_read.sum,l1tex__t_bytes.sum"
    script = cuda_script("alloc:a " + between_marks("launch:increment:a"))
    assert double.acu(RANGE, metrics, *script).passes == [1]


@pytest.mark.parametrize("metrics", [METRICS, "ppu__time_duration.sum"])
def test_a_range_behind_held_work_ends_without_waiting_for_it(double, metrics):
    script = "alloc:a sync hold stream:1 profiler:start launch:increment:a profiler:stop release"
    options = "--replay-mode=range", f"--metrics={metrics}"
    run = double.acu(*options, *cuda_script(f"{script} sync print:a"))
    assert run.said == ["a = 1"] and "earlier work was still running" in run.kernels[0].absences


@pytest.mark.parametrize(
    "script, cause",
    [
        (
            "context:1 alloc:b context:0 profiler:start launch:increment:a"
            " context:1 launch:increment:b context:0",
            "second context",
        ),
        (
            "stream:1 graph:begin profiler:start stream:2 launch:increment:a"
            " stream:1 launch:increment:a graph:end launch:increment:a",
            "during a stream capture",
        ),
    ],
)
@pytest.mark.parametrize("mode", ["range", "app-range"])
def test_a_range_that_leaves_out_launches_makes_the_report_partial(double, mode, script, cause):
    program = cuda_script(f"alloc:a sync {script} profiler:stop")
    double.acu("-o", "r", f"--replay-mode={mode}", f"--metrics={METRICS}", *program)
    assert cause in double.acu("-i", "r").err.partition("is partial")[2]
