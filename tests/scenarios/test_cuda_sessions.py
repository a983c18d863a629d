"""Sessions that end and begin in a live CUDA process."""

import pytest
from harness import cuda_script
from replay_checks import METRICS, assert_first_pass_only
from sessions import LaterSession, traced, whole_report


def run_first(machine, script, *options):
    run = machine.acu("-o", "r1", *options, *cuda_script(script))
    assert run.status == 0, run.err
    whole_report(machine, "r1")
    return [line for line in run.said if not line.endswith(": done")]


def kernels_of(machine, name):
    return machine.acu("-i", name, "--page=raw").kernels


def test_a_later_session_replays_with_what_was_allocated_in_between(cuda):
    r2, r3 = LaterSession(cuda, "r2"), LaterSession(cuda, "r3", "--trace")
    script = (
        "alloc:a launch:increment:a:2 session:end alloc:b launch:increment_global:a "
        f"{r2.begin} launch:increment_hidden:b launch:increment_global:a session:end "
        f"{r3.begin} launch:increment:a:3 session:end launch:increment:a "
        "print:a print:b print:counter destroy:0"
    )
    assert run_first(cuda, script) == ["a = 6", "b = 1", "counter = 2"]
    for report, count in (whole_report(cuda, "r1"), 2), (r2.finish(), 2):
        (device,) = report["devices"]
        assert [kernel["passes"] for kernel in report["kernels"]] == [device["passes"]] * count
    assert "increment_hidden" in cuda.acu("-i", "r2", "--page=source").out
    r3.finish()
    assert len(traced(cuda, "r3", "kernel")) == 3


@pytest.mark.parametrize("ending", ["session:end record:end", "sync record:end session:end"])
def test_events_that_are_read_after_the_session_leave_out_its_pauses(double, ending):
    # Each start of the counters takes 2 s.
    script = cuda_script(f"alloc:a sync record:start launch:increment:a {ending} elapsed")
    run = double.acu("--metrics", METRICS, *script, env={"DOUBLE_FAULT": "slow_start"})
    assert 0 <= int(run.out.split("microseconds ")[1].split()[0]) < 10**6


def test_after_a_trace_memory_is_unknown_and_nothing_is_replayed(cuda):
    r2 = LaterSession(cuda, "r2", "--metrics", METRICS)
    script = f"alloc:a launch:increment:a session:end {r2.begin} launch:increment_hidden:a print:a"
    assert run_first(cuda, script, "--trace") == ["a = 2"]
    r2.finish()
    (kernel,) = kernels_of(cuda, "r2")
    assert_first_pass_only(kernel, "not replayed")


def test_timed_launches_and_ranges_are_reported_as_their_sessions_end(cuda):
    r2 = LaterSession(cuda, "r2", "--metrics", METRICS, "--replay-mode=range")
    r3 = LaterSession(cuda, "r3", "--metrics", METRICS)
    script = (
        f"alloc:a launch:increment:a:2 session:end {r2.begin} profiler:start launch:increment:a:3 "
        f"session:end {r3.begin} launch:increment:a print:a"
    )
    assert run_first(cuda, script, "--counter-access=none") == ["a = 6"]
    assert [kernel["ppu__time_duration.sum"] > 0 for kernel in kernels_of(cuda, "r1")] == [True] * 2
    assert [kernel["kernel_count"] for kernel in r2.finish()["kernels"]] == [3]
    r3.finish()
    assert [kernel.absences for kernel in kernels_of(cuda, "r3")] == [""]


def test_threads_launch_while_sessions_come_and_go(double):
    later = [LaterSession(double, f"later{i}", "--metrics", METRICS) for i in range(3)]
    turns = " ".join(f"{session.begin} lap:5 session:end lap" for session in later)
    work = "repeat context:0 launch:increment:a sync done"
    rounds, array = run_first(double, f"alloc:a {work} lap session:end {turns} settle print:a")
    assert rounds.split()[-1] == array.split()[-1]
    assert all(len(session.finish()["kernels"]) >= 4 for session in later)
