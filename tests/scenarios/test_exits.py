"""Launches during the exit, and processes that end without one: nothing is lost in silence."""

import json
import signal
import sys
from collections import Counter

import pytest
from harness import ACU, TESTS, WORKLOADS, cuda_script, finish, needs_plain_build, opencl_script
from monitored import LISTEN

DURATION = "ppu__time_duration.sum"
# It takes several passes.
L2 = "lts__throughput.avg.pct_of_peak_sustained_elapsed"
USER = 1001

# Each runs {0} during the exit, and launches once before it.
LATE = {
    "early handler": "later:handler {0} done {1}",
    "late handler": "{1} later:handler {0} done",
    "destructor": "{1} later:destructor {0} done",
    "after all destructors": "{1} later:last {0} done",
}
late_ways = pytest.mark.parametrize("way", LATE.values(), ids=LATE)


def late_opencl(way, late="launch:increment:::2 print"):
    return opencl_script(way.format(late, "launch:increment sync"))


class Trace:
    def __init__(self, machine, program):
        self.run = machine.acu("--trace", "-o", "r", *program)
        page = machine.acu("-i", "r", "--page=trace", "--json")
        self.is_partial = "is partial" in page.err
        content = json.loads(page.out)
        self.events, self.dropped = content["events"], content["reports"][0]["dropped_kernels"]

    def names(self, kind):
        return Counter(x["name"] for x in self.events if x["kind"] == kind)

    def assert_whole(self, launches):
        assert (self.run.status, self.is_partial, self.dropped) == (0, False, 0), self.run.err
        assert self.names("kernel") == {"increment": launches}


def counted(service):
    metrics = service.metrics()
    return (
        metrics.value("acu_kernel_dispatches_total", kernel="increment"),
        metrics.value("acu_kernel_dropped_dispatches_total"),
    )


def profile(machine, metric, program):
    run = machine.acu("-o", "r", "--metrics", metric, *program)
    assert run.status == 0, run.err
    return machine.acu("-i", "r", "--page=raw")


@late_ways
def test_late_opencl_launches_are_traced(pocl, way):
    trace = Trace(pocl, late_opencl(way, "launch:increment:::2 print free"))
    trace.assert_whole(3)
    assert trace.run.said == ["data = 3"] and trace.names("runtime")["clReleaseMemObject"] == 1


@late_ways
def test_late_opencl_launches_are_counted(pocl, serve, way):
    service = serve(pocl, LISTEN)
    run = service.user(USER).acu("--monitor", *late_opencl(way), env={"ACU_MONITOR_SUMMARY": "1"})
    assert (run.status, run.out) == (0, "data = 3\n") and run.err.count("\n") == 1
    assert f"counted {1 if 'last' in way else 3}, dropped 0," in run.err
    assert counted(service) == (3, 0)


@late_ways
@pytest.mark.parametrize("metric", [DURATION, "cpu__time.sum"])
def test_late_opencl_launches_are_profiled(pocl, way, metric):
    report = profile(pocl, metric, late_opencl(way))
    assert [metric in kernel.values for kernel in report.kernels] == [True] * 3
    assert "is partial" not in report.err


def test_a_range_in_a_handler_lasts_beyond_its_wait(pocl):
    # Of the shape that ran before, as PoCL cannot compile another during the exit.
    late = "push:a launch:increment sync sleep:50 pop push:b"
    trace = Trace(pocl, late_opencl(LATE["early handler"], late))
    assert trace.names("range") == {"a": 1, "b": 1}
    assert next(x["duration_ns"] for x in trace.events if x["name"] == "a") >= 50e6


def test_a_handler_may_wait_for_what_main_has_left_running(pocl):
    script = "later:handler release sync done launch:increment sync hold launch:increment"
    Trace(pocl, opencl_script(script)).assert_whole(2)


@late_ways
def test_a_late_launch_that_never_runs_is_not_lost_in_silence(pocl, way):
    program = late_opencl(way, "hold launch:increment")
    trace = Trace(pocl, program)
    assert (trace.dropped, trace.is_partial) == (0 if "last" in way else 1, True)
    (pocl.folder / "r.acurep").unlink()
    report = profile(pocl, DURATION, program)
    assert "is partial" in report.err if "last" in way else len(report.kernels) == 2


@pytest.mark.parametrize("wait", ["sync", "print", "await:map", "await:rectangle", "await:poll"])
def test_forked_opencl_workers_are_whole(pocl, wait):
    worker = (
        f"fork push:job launch:increment sync launch:increment:::2 {wait} free pop vanish join "
    )
    trace = Trace(pocl, opencl_script(worker * 2))
    trace.assert_whole(6)
    assert trace.names("range") == {"job": 2} and trace.names("runtime")["clReleaseMemObject"] == 2
    (pocl.folder / "r.acurep").unlink()
    report = profile(pocl, DURATION, opencl_script(worker * 2))
    assert len(report.kernels) == 6 and "is partial" not in report.err


def test_forked_opencl_workers_are_counted(pocl, serve):
    service = serve(pocl, LISTEN)
    script = "fork launch:increment:::3 sync vanish join " * 2
    assert service.user(USER).acu("--monitor", *opencl_script(script)).err == ""
    assert counted(service) == (6, 0)


def test_a_main_process_may_vanish_after_its_wait(pocl):
    Trace(pocl, opencl_script("launch:increment:::3 print vanish")).assert_whole(3)


def test_an_opencl_worker_that_leaves_work_behind_makes_the_trace_partial(pocl):
    trace = Trace(pocl, opencl_script("fork task sync hold launch:increment vanish join"))
    assert trace.is_partial and trace.names("kernel") == {"increment": 1}


def test_a_stalled_acud_does_not_hold_up_every_wait_of_a_worker(pocl, serve):
    service = serve(pocl, LISTEN)
    script = opencl_script("fork task sync wait rounds:2000 say:through wait join")
    process = service.user(USER).start(ACU, "--monitor", *script)
    assert process.stdout.readline().startswith("waiting")
    service.process.send_signal(signal.SIGSTOP)
    try:
        process.stdin.write("\n")
        process.stdin.flush()
        assert [process.stdout.readline() for _ in range(2)][1] == "through\n"
    finally:
        service.process.send_signal(signal.SIGCONT)
    assert finish(process).status == 0 and counted(service) == (2001, 0)


def cuda_program(script):
    return [WORKLOADS / "exits", WORKLOADS / "kernels.cubin", *script.split()]


# A real driver refuses some of these launches, and the program tells which it took.
LATE_CUDA = [
    "later:handler launch:2 sync done open launch sync",
    "init later:handler launch:2 sync done open launch sync",
    "init later:handler launch done later:handler launch done open launch",
    "open launch sync later:handler launch:2 done",
    "open launch sync later:destructor launch:2 sync done",
]


@pytest.mark.parametrize("script", LATE_CUDA)
def test_late_cuda_launches_are_traced(cuda, script):
    launches = cuda.run(*cuda_program(script)).said.count("launched")
    trace = Trace(cuda, cuda_program(script))
    assert trace.run.said.count("launched") == launches
    trace.assert_whole(launches)


@pytest.mark.parametrize("script", LATE_CUDA)
def test_late_cuda_launches_are_counted(cuda, serve, script):
    service = serve(cuda, LISTEN)
    run = service.user(USER).acu("--monitor", *cuda_program(script))
    assert (run.status, run.err) == (0, "")
    assert counted(service) == (run.said.count("launched"), 0)


@pytest.mark.parametrize("wait", ["sync", "sync:copy", "sync:poll", "sync close"])
def test_forked_cuda_workers_are_whole(cuda, wait):
    worker = f"fork open push:job launch sync launch:2 {wait} pop vanish join "
    trace = Trace(cuda, cuda_program(worker * 2))
    trace.assert_whole(6)
    assert trace.names("range") == {"job": 2}


def test_forked_cuda_workers_are_counted(cuda, serve):
    service = serve(cuda, LISTEN)
    script = "fork open launch:3 sync vanish join " * 2
    assert service.user(USER).acu("--monitor", *cuda_program(script)).err == ""
    assert counted(service) == (6, 0)


def test_a_cuda_worker_that_leaves_work_behind_is_not_lost_in_silence(cuda):
    trace = Trace(cuda, cuda_program("fork open launch sync launch vanish join"))
    assert (trace.is_partial, trace.names("kernel")["increment"]) in [(True, 1), (False, 2)]


@needs_plain_build
def test_the_workers_of_multiprocessing_are_traced(cuda):
    program = [sys.executable, TESTS / "workloads/workers.py", WORKLOADS / "kernels.cubin"]
    Trace(cuda, program).assert_whole(5)


@pytest.mark.parametrize("options", [[], ["--counter-access=none"], ["-s1"]], ids=str)
@pytest.mark.parametrize("script", LATE_CUDA)
def test_late_cuda_launches_are_profiled(cuda, script, options):
    launches = cuda.run(*cuda_program(script)).said.count("launched")
    run = cuda.acu("-o", "r", *options, *cuda_program(script))
    assert run.said.count("launched") == launches
    report = cuda.acu("-i", "r", "--page=raw")
    assert "is partial" not in report.err
    assert [x[DURATION] > 0 for x in report.kernels] == [True] * (launches - ("-s1" in options))


def test_the_last_window_is_replayed_before_a_handler_that_a_module_s_load_has_added(cuda):
    script = "open launch sync launch later:handler vanish done load"
    assert cuda.acu("-o", "r", *cuda_program(script)).status == 0
    report = cuda.acu("-i", "r")
    assert [x.absences for x in report.kernels] == ["", ""] and "is partial" not in report.err


EXITS = {
    "first thread": "{}",
    "other thread": "repeat {} done sleep:60000",
    "forked process": "{} join",
}


@pytest.mark.parametrize("way", EXITS)
@pytest.mark.parametrize("options, delay_ms", [([], 700), ([f"--metrics={L2}"], 650)], ids=str)
def test_an_exit_may_begin_during_the_replay_of_an_idle_window(cuda, way, options, delay_ms):
    start = "fork open launch " if "fork" in way else "open launch "
    program = cuda_program(start + EXITS[way].format(f"sleep:{delay_ms} say:bye exit"))
    run = cuda.acu("--page=raw", *options, *program, env={"DOUBLE_FAULT": "slow_start"})
    assert (run.status, run.said) == (0, ["launched", "bye"]), run.err
    assert [x.absences for x in run.kernels] == [""]


def test_a_handler_that_comes_before_acu_s_still_gets_counters(cuda):
    run = cuda.acu(*cuda_program("open launch sync later:handler launch:2 sync done"))
    assert [x.absences for x in run.kernels] == [""] * 3


def test_a_handler_may_release_and_end_a_range(double):
    work = "launch:increment:a hold later:handler release launch:increment:a sync profiler:stop"
    options = "--replay-mode=app-range", "--metrics=sm__threads_launched.sum"
    run = double.acu(*options, *cuda_script(f"alloc:a profiler:start {work} done"))
    assert [x["sm__threads_launched.sum"] for x in run.kernels] == [2048]


# The module puts acu's handler before the program's.
HELD_RANGE = "release", "reload profiler:start launch:increment:a hold"
WAITING_AT_EXIT = {
    "": ("fill:f:1", "alloc:f:device:1024 stream:1 launch:await_one:f stream:2"),
    "--replay-mode=range": HELD_RANGE,
    "--replay-mode=range --counter-access=none": HELD_RANGE,
}


@pytest.mark.parametrize("options", WAITING_AT_EXIT)
def test_slow_work_that_only_a_later_handler_releases_is_left_to_it(cuda, options):
    release, work = WAITING_AT_EXIT[options]
    script = f"later:handler {release} sync free:a say:bye done alloc:a {work}"
    run = cuda.acu(*options.split(), *cuda_script(script))
    assert (run.status, run.said) == (0, ["bye"]), run.err
    assert "may have been waiting for the program" in run.kernels[0].absences


def test_the_last_window_is_replayed_though_the_driver_has_had_to_compile(cuda):
    run = cuda.acu(*cuda_program("open launch"), env={"CUDA_CACHE_DISABLE": "1"})
    assert (run.status, [x.absences for x in run.kernels]) == (0, [""])


def test_a_handler_may_end_the_context_that_was_measured(cuda):
    run = cuda.acu(*cuda_program("open launch sync later:handler close done launch sync"))
    assert (run.status, [x.absences for x in run.kernels]) == (0, ["", ""])


@pytest.mark.parametrize("mode", ["kernel", "application"])
def test_forked_cuda_workers_are_profiled_whole(cuda, mode):
    script = "fork open launch sync launch sync:copy vanish join " * 2
    metrics = f"--metrics={DURATION},sm__threads_launched.sum,{L2}"
    cuda.acu("-o", "r", f"--replay-mode={mode}", metrics, *cuda_program(script))
    report = cuda.acu("-i", "r", "--page=raw")
    assert [x["sm__threads_launched.sum"] for x in report.kernels] == [32] * 4
    assert "is partial" not in report.err and min(x[L2] for x in report.kernels) >= 0


def test_a_cuda_process_that_vanishes_before_its_wait_makes_the_profile_partial(cuda):
    cuda.acu("-o", "r", *cuda_program("open launch sync launch vanish"))
    report = cuda.acu("-i", "r")
    assert "is partial" in report.err and report.kernels[0].absences == ""


@pytest.mark.parametrize("options", [[], ["--counter-access=none"]], ids=str)
def test_a_thread_that_never_stops_launching_does_not_keep_the_process_alive(cuda, options):
    script = "alloc:a repeat context:0 launch:increment:a done lap:3 say:bye exit"
    run = cuda.acu("-o", "r", *options, *cuda_script(script))
    assert (run.status, run.said) == (0, ["bye"]), run.err
    report = cuda.acu("-i", "r", "--page=raw")
    assert len(report.kernels) >= 3


@pytest.mark.parametrize(
    "script",
    [
        # The window closes at the first wait that has the program to itself.
        "repeat context:0 sync done lap launch:increment:a sync lap:3",
        "launch:increment:a launch:increment_global:a:257",
    ],
    ids=["a thread that waits", "launches that are left out"],
)
def test_calls_that_are_not_profiled_do_not_make_a_vanished_process_partial(cuda, script):
    cuda.acu("-o", "r", "-k", "increment", *cuda_script(f"alloc:a {script} vanish"))
    report = cuda.acu("-i", "r", "--page=raw")
    assert "is partial" not in report.err and len(report.kernels) == 1
