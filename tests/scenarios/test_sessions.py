"""Sessions that end and begin in a live process, on PoCL."""

import pytest
from harness import ACU, finish, opencl_script
from monitored import LISTEN
from service import wait_until
from sessions import LaterSession, await_program, footprint, resume, traced, whole_report

DURATION = "ppu__time_duration.sum"
KINDS = {
    "timed": ["--nvtx", f"--metrics={DURATION}"],
    "counted": ["--nvtx", f"--metrics={DURATION},cpu__time.sum"],
    "trace": ["--trace"],
}


def launches(machine, name, kind):
    if kind == "trace":
        return [(x["name"], x["grid"][0]) for x in traced(machine, name, "kernel")]
    kernels = machine.acu("-i", name, "--page=raw").kernels
    assert all(kernel[DURATION] > 0 for kernel in kernels)
    return [(kernel.name, kernel.grid[0]) for kernel in kernels]


def run_first(machine, script, *options):
    run = machine.acu("-o", "r1", *options, *opencl_script(script))
    assert run.status == 0, run.err
    whole_report(machine, "r1")
    return run


@pytest.mark.parametrize(
    "kinds", ["timed trace counted", "trace counted trace", "counted timed trace"]
)
def test_each_report_is_whole_and_has_just_its_own_launches(pocl, kinds):
    first, second, third = kinds.split()
    r2, r3 = LaterSession(pocl, "r2", *KINDS[second]), LaterSession(pocl, "r3", *KINDS[third])
    script = (
        "launch:increment:64:64:2 session:end launch:increment:4096 sync "
        f"{r2.begin} launch:fixed:64:32 launch:increment:192 session:end launch:fixed:4096:32 sync "
        f"{r3.begin} launch:increment:256 launch:fixed:160:32 print"
    )
    run = run_first(pocl, script, *KINDS[first])
    assert run.said == ["end: done", "begin: done"] * 2 + ["data = 2 to 8"]
    r2.finish(), r3.finish()
    assert launches(pocl, "r1", first) == [("increment", 1)] * 2
    assert launches(pocl, "r2", second) == [("fixed", 2), ("increment", 3)]
    assert launches(pocl, "r3", third) == [("increment", 4), ("fixed", 5)]


def test_a_report_is_finished_and_nothing_is_left_while_the_program_runs_on(pocl):
    alone = pocl.start(*opencl_script("task sync wait"))
    threads, descriptors = footprint(await_program(alone)[0])
    assert finish(alone, "\n").status == 0

    later = [LaterSession(pocl, kind, *options) for kind, options in KINDS.items()]
    script = " ".join(f"{x} task session:end wait" for x in ["", *(x.begin for x in later)])
    process = pocl.start(ACU, "-o", "r1", *opencl_script(script))
    for session in None, *later:
        pid, said = await_program(process)
        assert said[-1] == "end: done"
        wait_until(lambda: footprint(pid)[0] == threads)
        assert len(footprint(pid)[1]) == len(descriptors)
        if session:
            session.finish()
            assert launches(pocl, session.name, session.name) == [("increment", 1)]
        resume(process)
    assert finish(process).status == 0


def test_other_threads_launch_and_push_ranges_meanwhile(pocl):
    kinds = [*KINDS] * 2
    later = [LaterSession(pocl, f"later{i}", *KINDS[kind]) for i, kind in enumerate(kinds)]
    turns = " ".join(f"{session.begin} lap:20 session:end lap" for session in later)
    work = "repeat push:step launch:increment sync pop done"
    run = run_first(pocl, f"device {work} lap session:end {turns} settle print", "--trace")
    *results, rounds, data = run.said
    assert results == ["end: done"] + ["begin: done", "end: done"] * len(later)
    assert rounds.split()[-1] == data.split()[-1] and " to " not in data
    for session, kind in zip(later, kinds):
        session.finish()
        assert len(launches(pocl, session.name, kind)) >= 19


def test_filters_and_ranges_start_afresh(pocl):
    r2 = LaterSession(pocl, "r2", "--nvtx", "--nvtx-include=outer/", "-c", "1", "--kill=no")
    r3 = LaterSession(pocl, "r3", "--trace")
    script = (
        "push:outer task launch:fixed:32:32 session:end push:between pop "
        f"{r2.begin} launch:increment:128 task session:end "
        f"{r3.begin} push:early pop task session:end pop"
    )
    run_first(pocl, script, "--nvtx", "-k", "fixed", "-c", "1", "--kill=no")
    r2.finish(), r3.finish()
    assert launches(pocl, "r1", "counted") == [("fixed", 1)]
    assert launches(pocl, "r2", "counted") == [("increment", 2)]
    assert "outer" in pocl.acu("-i", "r1").out and "outer" in pocl.acu("-i", "r2").out
    assert sorted(x["name"] for x in traced(pocl, "r3", "range")) == ["early", "outer"]


def test_a_launch_that_waits_for_the_program_does_not_hold_the_end_up(pocl):
    run = run_first(pocl, "hold launch:increment session:end release print", *KINDS["timed"])
    (kernel,) = pocl.acu("-i", "r1", "--page=raw").kernels
    assert run.said == ["end: done", "data = 1"]
    assert DURATION not in kernel.values and "when the session ended" in kernel.absences


def test_a_thread_that_is_blocked_in_a_traced_call_does_not_hold_the_end_up(pocl):
    script = "hold launch:increment repeat sync done sleep:100 session:end release settle print"
    run = pocl.acu("-o", "r1", "--trace", *opencl_script(script))
    assert (run.status, run.said[0], run.said[-1]) == (0, "end: done", "data = 1")


def test_calls_out_of_turn_fail_and_change_nothing(pocl):
    r2 = LaterSession(pocl, "r2")
    (pocl.folder / "nowhere").write_text(str(pocl.folder / "no.socket"))
    script = (
        f"task {r2.begin} fork session:end join task session:end session:end "
        f"session:begin:nowhere task sync {r2.begin} task"
    )
    said = run_first(pocl, script).said
    assert [x.split()[1] for x in said] == "EBUSY EOPNOTSUPP done ENOTCONN ENOENT done".split()
    assert len(whole_report(pocl, "r1")["kernels"]) == 2 and len(r2.finish()["kernels"]) == 1


def test_dispatch_counts_end_as_a_session_does(pocl, serve):
    service = serve(pocl, LISTEN)
    script = opencl_script("task task session:end task sync")
    run = service.user(1001).acu("--monitor", *script, env={"ACU_MONITOR_SUMMARY": "1"})
    assert (run.status, run.out) == (0, "end: done\n")
    assert run.err.count("\n") == 1 and "dispatches counted 2, dropped 0" in run.err
    assert service.metrics().value("acu_kernel_dispatches_total", kernel="increment") == 2
