"""The program's own run goes as it does bare. Runs on the driver double and on a real GPU."""

import fcntl
import json
import signal

import pytest
from harness import ACU, cuda_script, finish
from replay_checks import (
    DURATION,
    INPUT,
    METRICS,
    THREADS,
    assert_first_pass_only,
    assert_not_replayed,
    assert_replayed,
    profile,
)

# The first window ends at the first wait.
FIRST_WINDOW = "alloc:z launch:advance:z sync"
# With pinned memory in the process, a counter has to show that launches left it alone.
PINNED = pytest.mark.parametrize("pinned", ["", "alloc:p:pinned"], ids=["no pinned", "pinned"])


def kernels_of(machine, report):
    return json.loads(machine.acu("-i", report, "--json").out)["reports"][0]["kernels"]


def windows_in_log(double):
    """Each has an i for every launch of `increment` in it."""
    log = (double.folder / "log").read_text().replace("increment\n", "i").split("acu_hash\n")
    return {launches for launches in log if "i" in launches and "\n" not in launches}


@PINNED
def test_a_window_stays_open_across_waits_copies_and_a_library_s_start(double, pinned):
    turns = " ".join(f"upload:a:{n} launch:increment:a retain print:a" for n in (10, 20, 30))
    script = cuda_script(f"{pinned} {FIRST_WINDOW} alloc:a {turns}")
    run = double.acu("--metrics", METRICS, *script, env={"DOUBLE_WORK_LOG": "log"})
    assert run.said == ["a = 11", "a = 21", "a = 31"]
    assert [kernel[INPUT] for kernel in run.kernels[1:]] == [10, 20, 30]
    assert windows_in_log(double) == {"iii"}


@pytest.mark.parametrize(
    "change, window",
    [
        ("renew-stream:1", "i"),
        ("renew-stream:2", "ii"),
        ("prefer-shared:increment", "i"),
        ("prefer-shared:read_once", "ii"),
    ],
)
def test_a_window_stays_open_across_a_change_to_a_stream_or_kernel_that_it_has_not_used(
    double, change, window
):
    work = f"stream:1 launch:increment:a {change} stream:1 launch:increment:b"
    script = cuda_script(f"{FIRST_WINDOW} alloc:a alloc:b sync {work} sync print:a print:b")
    run = double.acu("--metrics", METRICS, *script, env={"DOUBLE_WORK_LOG": "log"})
    assert run.said == ["a = 1", "b = 1"]
    assert_replayed(run, 3)
    assert windows_in_log(double) == {window}


def test_a_window_closes_before_the_primary_context_begins(cuda):
    work = f"context:1 destroy:0 {FIRST_WINDOW} alloc:a launch:increment:a retain"
    run = profile(cuda, f"{work} launch:increment:a print:a")
    assert run.said == ["a = 2"]
    assert_replayed(run, 3)


def test_an_upload_is_replayed_with_the_bytes_that_it_had(cuda):
    turns = " ".join(f"write:p:{n} upload-later:a:p launch:work_by_first:a sync" for n in (500, 1))
    run = profile(cuda, f"{FIRST_WINDOW} alloc:a alloc:p:pinned sync {turns} print:p")
    assert run.said == ["p = 1"]
    assert run.kernels[1][INPUT] > 10 * run.kernels[2][INPUT]


def test_an_upload_behind_a_download_is_not_replayed_with_the_bytes_from_before(cuda):
    work = "fill:a:500 launch:read_once:a copy:p:a upload-later:b:p launch:work_by_first:b"
    script = f"{FIRST_WINDOW} alloc:a alloc:b alloc:p:pinned sync {work} launch:work_by_first:a"
    run = profile(cuda, script + " print:b")
    assert run.said == ["b = 500"] and run.kernels[2][INPUT] == run.kernels[3][INPUT]


def test_a_global_that_is_looked_up_in_a_window_is_rewound_to_its_start(double):
    turn = "launch:increment_global:z print:counter"
    run = profile(double, f"{FIRST_WINDOW} {turn} {turn}")
    assert run.said == ["counter = 1", "counter = 2"]
    assert [kernel[INPUT] for kernel in run.kernels[1:]] == [0, 1]


def test_a_copy_from_no_memory_fails_as_it_does_bare(cuda):
    run = profile(cuda, f"{FIRST_WINDOW} alloc:a launch:increment:a miscopy:a print:a")
    assert run.said == ["refused 1", "a = 1"]
    assert_replayed(run, 2)


@PINNED
def test_each_launch_has_its_undisturbed_duration(cuda, pinned):
    script = f"{pinned} alloc:a alloc:l:device:67108864 launch:increment:a launch:increment:l"
    profile(cuda, script + " launch:increment:a print:a", "-o", "r")
    first, long, last = [kernel["undisturbed_ns"] for kernel in kernels_of(cuda, "r")]
    assert 0 < 3 * max(first, last) < long


@PINNED
def test_events_leave_out_the_time_that_acu_took(double, pinned):
    # Each start of the counters takes 2 s, and the fourth launch closes a window.
    script = cuda_script(f"{pinned} alloc:a sync events:increment:a:4")
    environment = {"DOUBLE_FAULT": "slow_start"}
    run = double.acu(
        "--metrics", METRICS, "--replay-window=3", "-c4", "--kill=no", *script, env=environment
    )
    assert 0 <= int(run.out.split("microseconds ")[1].split()[0]) < 10**6
    assert_replayed(run, 4)


def test_a_kernel_that_waits_for_the_host_finishes(cuda):
    turn = "write:p:0 launch:await_one:p launch:increment:a write:p:1 sync"
    script = f"load:increment alloc:a alloc:p:pinned:1024 sync {turn} {turn} {turn}"
    run = profile(cuda, script + " launch:increment:a print:a")
    assert run.said == ["a = 4"]
    waiters = [kernel for kernel in run.kernels if kernel.name == "await_one"]
    assert len(waiters) == 3 and len(run.kernels) == 7
    for kernel in waiters:
        assert_not_replayed(kernel, "for the program")
    assert waiters[-1][DURATION] > 0 and run.kernels[-1].absences == ""


def test_a_tuner_may_time_each_candidate_behind_a_kernel_that_waits(cuda):
    """As JAX does: a candidate has its own module, a warm-up, and a flag that is then freed."""
    timed = "launch:await_one:p record:start launch:increment:a record:end write:p:1 elapsed"
    turn = f"reload launch:increment:a sync alloc:p:pinned:1024 sync {timed} unpin:p "
    run = profile(cuda, "alloc:a " + turn * 4 + "print:a")
    assert run.said[-1] == "a = 8"
    assert [kernel.name for kernel in run.kernels] == ["increment", "await_one", "increment"] * 4
    assert [kernel.absences for kernel in run.kernels[::3]] == [""] * 4
    for kernel in run.kernels[1::3]:
        assert_not_replayed(kernel, "for the program")
    for kernel in run.kernels[2::3]:
        assert_not_replayed(kernel, "earlier work")


@pytest.mark.parametrize("options", [["-k", "increment"], ["-s", "1"]], ids=str)
def test_a_launch_does_not_wait_for_a_waiting_kernel_that_the_filters_leave_out(cuda, options):
    """Other earlier work is waited for until it has made no progress for 10 s."""
    held = "record:start launch:await_one:p launch:increment:a record:end write:p:1 elapsed"
    script = f"alloc:a pin:p:4 load:increment sync {held} launch:increment:a print:a"
    run = profile(cuda, script, *options)
    assert int(run.said[0].split()[1]) < 9e6 and run.said[1] == "a = 2"
    assert_not_replayed(run.kernels[0], "earlier work")
    assert run.kernels[1].absences == ""


def test_a_kernel_may_first_be_loaded_between_events_behind_a_waiting_kernel(double):
    held = "launch:await_one:p record:start launch:increment:a record:end write:p:1 elapsed"
    script = cuda_script(f"alloc:a alloc:z pin:p:4 launch:advance:z sync {held} print:a")
    run = double.acu("-k", "regex:incr|adv", *script, env={"DOUBLE_LAZY_LOAD": "1"})
    assert (run.status, run.said[1]) == (0, "a = 1")


@pytest.mark.parametrize("release", ["launch:increment:f", "fill:f:1"])
def test_a_kernel_that_waits_for_later_work_finishes(cuda, release):
    work = f"stream:1 launch:increment:a launch:await_one:f stream:2 {release} sync"
    run = profile(cuda, f"load:await_one alloc:a alloc:f:device:1024 sync {work} print:f print:a")
    assert run.said == ["f = 1", "a = 1"]
    assert run.kernels[0].absences == ""
    for kernel in run.kernels[1:]:
        assert_not_replayed(kernel, "waits for later work")


@pytest.mark.parametrize("release", ["launch:increment:f", "fill:f:1"])
@pytest.mark.parametrize(
    "name, before",
    [
        ("await_one", ""),
        ("await_one", "fill:f:1 sync stream:1 launch:await_one:f:3 sync"),
        ("await_one", "stream:2 launch:increment:f:3 sync"),
        ("nvjet_await_one", ""),
        ("nvjet_await_one", "fill:f:1 launch:nvjet_await_one:f:3 sync"),
        ("await_copy", ""),
    ],
    ids=["at once", "after its like", "beside counters", "of a library", "warmed up", "by a race"],
)
def test_a_kernel_that_waits_finishes_where_nothing_is_replayed(cuda, name, before, release):
    start = f"load:{name} load:increment alloc:f:device:1024 launch:use_heap:f sync {before}"
    turn = f"fill:f:0 sync stream:1 launch:{name}:f stream:2 {release} sync print:f "
    run = profile(cuda, f"{start} {turn * 3}")
    assert run.said == ["f = 1"] * 3
    waiters = [kernel for kernel in run.kernels if kernel.name == name][-3:]
    assert len(waiters) == 3
    for kernel in waiters:
        assert_first_pass_only(kernel, "seems to wait")


@pytest.mark.parametrize("before", ["", "launch:use_heap:a"], ids=["replayed", "not replayed"])
def test_a_kernel_that_waits_finishes_if_the_counters_fit_one_pass(cuda, before):
    start = f"load:await_one alloc:a alloc:f:device:1024 {before} launch:increment:a:2 sync"
    wait = "stream:1 launch:await_one:f stream:2 launch:increment:f sync"
    script = f"{start} {wait} launch:increment:a:2 print:f print:a"
    run = cuda.acu("--metrics", THREADS, *cuda_script(script))
    assert (run.status, run.said) == (0, ["f = 1", f"a = {4 + bool(before)}"]), run.err
    assert max(run.passes) == 1
    counted = [THREADS in kernel.values for kernel in run.kernels[bool(before) :]]
    assert counted == [True, True, False, False, True, True]
    assert "wait" in run.kernels[-4].absences


def test_a_kernel_that_polls_without_waiting_gets_its_one_pass(cuda):
    script = "alloc:f:device:1024 launch:increment:f launch:await_one:f:2 launch:increment:f"
    run = cuda.acu("--metrics", THREADS, *cuda_script(f"{script} print:f"))
    assert (run.status, run.said) == (0, ["f = 2"]), run.err
    assert [kernel[THREADS] for kernel in run.kernels] == [256] * 4


def test_a_kernel_that_polls_takes_no_values_from_others_in_a_plan_without_the_guard(double):
    script = "alloc:p:pinned alloc:f:device:1024 fill:f:1 launch:await_one:f launch:increment:f:8"
    run = double.acu("--counter-access=device", "--metrics", INPUT, *cuda_script(script))
    assert [kernel.values.get(INPUT) for kernel in run.kernels] == [None, *range(1, 9)]
    assert "its code polls" in run.kernels[0].absences


def test_a_kernel_that_polls_but_is_left_out_is_neither_counted_nor_a_cause_for_replay(double):
    work = "fill:f:1 launch:increment:a launch:await_one:f launch:increment:a:2"
    script = cuda_script(f"alloc:a alloc:f:device:1024 {work}")
    options = "--metrics", THREADS, "-k", "increment"
    run = double.acu(*options, *script, env={"DOUBLE_WORK_LOG": "log"})
    assert [THREADS in kernel.values for kernel in run.kernels] == [True] * 3
    assert (double.folder / "log").read_text().count("increment\n") == 3


def test_only_a_kernel_that_polls_goes_without_counters_where_nothing_is_replayed(cuda):
    start = "alloc:f:device:1024 launch:use_heap:f fill:f:1"
    work = "launch:await_one:f:3 launch:nvjet_await_one:f:3 launch:read_once:f"
    run = profile(cuda, f"{start} {work}")
    # The library's kernel is counted once its first launch has ended by itself.
    assert [THREADS in kernel.values for kernel in run.kernels] == [True] + [False] * 4 + [True] * 3
    for kernel in run.kernels[1:4]:
        assert_first_pass_only(kernel, "calls malloc on the GPU; only timed, as its code polls")
        assert kernel[DURATION] > 0
    rotated = profile(cuda, f"{start} {work}", "--replay-mode=rotate")
    assert all(THREADS in kernel.values for kernel in rotated.kernels)


@pytest.mark.parametrize(
    "turn",
    [
        "renew-stream:1 stream:1 launch:nvjet_await_one:a",
        "alloc:b:device:{}024 fill:b:1 launch:nvjet_await_one:b",
    ],
    ids=["new streams", "new shapes"],
)
def test_a_kernel_is_not_checked_for_waiting_again_and_again(double, turn):
    turns = " ".join(turn.format(n) for n in range(2, 22))
    script = cuda_script(f"alloc:a launch:use_heap:a sync fill:a:1 sync {turns}")
    run = double.acu("--metrics", METRICS, *script, env={"DOUBLE_START_LOG": "starts"})
    # One is for the launch before them.
    assert len((double.folder / "starts").read_text().split()) == 2
    assert [THREADS in kernel.values for kernel in run.kernels[2:]] == [True] * 19


@pytest.mark.parametrize(
    "before, options",
    [
        (
            "launch:use_heap:f launch:increment:f sync fill:f:0 launch:read_once:f:3",
            ["--metrics", METRICS, "-k", "regex:heap|once|increment"],
        ),
        ("", ["--section=SpeedOfLight", "-s", "1"]),
    ],
    ids=["after counted launches", "with counters held for warp samples"],
)
def test_slow_a_launch_that_the_filters_leave_out_may_wait_for_the_next(cuda, before, options):
    start = f"load:await_one load:increment alloc:f:device:1024 sync stream:2 {before}"
    pair = "stream:1 launch:await_one:f stream:2 launch:increment:f"
    run = cuda.acu(*options, *cuda_script(f"{start} {pair} sync print:f"))
    assert (run.status, run.said) == (0, ["f = 1"]), run.err
    assert run.kernels[-1].name == "increment"
    assert "earlier work was still running" in run.kernels[-1].absences


def test_a_window_whose_work_waits_for_a_closing_call_is_given_up(cuda):
    script = f"{FIRST_WINDOW} load:increment alloc:a alloc:f:device:1024 sync"
    script += " stream:2 launch:increment:a stream:1 launch:await_one:f stream:2 events:increment:a"
    run = profile(
        cuda, script + " host-function fill:f:1 sync launch:increment:a print:a", "-o", "r"
    )
    assert run.said[-1] == "a = 3"
    kernels = {kernel["id"]: kernel for kernel in kernels_of(cuda, "r")}
    assert sorted(kernels) == list(range(5)) and run.err.count("Profiling") == 5
    assert kernels[2]["name"] == "await_one"
    assert "for the program" in kernels[2]["metrics"][INPUT]["absent"]
    assert "value" in kernels[4]["metrics"][INPUT]


def test_the_launch_that_uses_hidden_host_memory_is_found_among_others(cuda):
    others = "launch:increment:b launch:advance:b launch:increment_global:b"
    turn = f"{others} launch:increment_indirect:a sync reload"
    run = profile(cuda, f"alloc:a:pinned point:a alloc:b {f'{turn} ' * 6} print:a print:b")
    assert run.said == ["a = 6", "b = 12"]
    assert [kernel.absences for kernel in run.kernels[-4:]] == [""] * 4


@pytest.mark.parametrize("count", [1, 200])
def test_a_killed_program_leaves_every_launch(cuda, count):
    script = f"{FIRST_WINDOW} alloc:a launch:increment:a:{count} raise:{signal.SIGKILL:d}"
    cuda.acu("--metrics", METRICS, "-o", "r", *cuda_script(script))
    report = cuda.acu("-i", "r")
    assert len(report.kernels) == 1 + count and report.kernels[0].absences == ""
    assert "the process ended before" in report.kernels[-1].absences


@pytest.mark.parametrize(
    "work, names",
    [
        ("launch:shout:a", ["shout"]),
        ("launch:shout:a:2 launch:use_heap:a", ["shout", "shout", "use_heap"]),
        ("launch:use_heap:a launch:await_one:a:2", ["use_heap", "await_one", "await_one"]),
        ("launch:use_heap:a launch:nvjet_await_one:a", ["use_heap", "nvjet_await_one"]),
        ("launch:ncclDevKernel_Sum:a:2", ["ncclDevKernel_Sum"] * 2),
        ("launch:use_heap:a sync mislaunch:a launch:shout:a", ["use_heap", "shout"]),
    ],
)
def test_a_killed_program_leaves_the_launches_that_were_not_to_be_replayed(double, work, names):
    double.acu("-o", "r", *cuda_script(f"alloc:a {work} raise:{signal.SIGKILL:d}"))
    report = double.acu("-i", "r")
    assert [kernel.name for kernel in report.kernels] == names
    assert "is partial" in report.err


@pytest.mark.parametrize("earlier, window", [("", "i"), ("alloc:q:pinned", "ii")])
def test_a_window_stays_open_across_a_pinned_allocation_if_it_is_guarded(double, earlier, window):
    work = "alloc:a launch:increment:a pin:p launch:increment:a print:a"
    script = cuda_script(f"{earlier} {FIRST_WINDOW} {work}")
    run = double.acu("--metrics", METRICS, *script, env={"DOUBLE_WORK_LOG": "log"})
    assert run.said == ["a = 2"]
    assert_replayed(run, 3)
    assert windows_in_log(double) == {window}


@PINNED
def test_a_hidden_write_to_pinned_memory_that_is_new_to_the_window_happens_once(cuda, pinned):
    work = "alloc:a launch:increment:a pin:n launch:increment_hidden:n sync print:n"
    assert profile(cuda, f"{pinned} {FIRST_WINDOW} {work}").said == ["n = 1"]


def test_the_last_window_is_replayed_before_the_driver_s_compiler_ends(double):
    env = {"DOUBLE_COLD_COMPILER": "1", "DOUBLE_WORK_LOG": "log"}
    run = double.acu("--metrics", METRICS, *cuda_script("alloc:a launch:increment:a"), env=env)
    assert_replayed(run, 1)
    assert (double.folder / "log").read_text().count("increment\n") > run.passes[0]


def starts_for(double, script):
    """The room of each start of the counters, with default options."""
    run = double.acu(*cuda_script(script), env={"DOUBLE_START_LOG": "starts"})
    assert run.status == 0 and "WARNING" not in run.err, run.err
    return [int(x) - 1 for x in (double.folder / "starts").read_text().split()]


def test_a_short_window_starts_the_counters_once(double):
    assert starts_for(double, "alloc:a launch:increment:a:3") == [8]


def test_a_loop_s_later_windows_run_without_the_counters(double):
    script = "alloc:a fill:a:1 launch:work_by_first:a:70 sync launch:work_by_first:a:20"
    assert starts_for(double, script).count(8) == 1


@pytest.mark.parametrize("count, starts", [(60, 1), (70, 2)])
def test_the_counters_are_returned_once_no_new_kernel_has_come_for_long(double, count, starts):
    script = f"alloc:a launch:increment:a:{count} launch:advance:a"
    assert starts_for(double, script).count(8) == starts


LOOP = "alloc:a launch:advance:a:70"


def test_a_kernel_that_the_filters_never_take_starts_no_counters(double):
    script = cuda_script(f"{LOOP} launch:increment:a")
    double.acu("-k", "advance", *script, env={"DOUBLE_START_LOG": "starts"})
    assert (double.folder / "starts").read_text().split().count("9") == 1


@pytest.mark.parametrize("between", ["", "sync", "mislaunch:a sync"])
def test_a_new_kernel_behind_a_loop_gets_its_warp_samples(cuda, between):
    script = cuda_script(f"{LOOP} {between} launch:increment:a print:a")
    assert cuda.acu("-o", "r", "--section=LaunchStats", *script).said[-1] == "a = 71"
    assert kernels_of(cuda, "r")[-1]["source_counters"]["samples"] > 0


def test_a_new_kernel_behind_a_loop_may_release_one_that_waits(cuda):
    known = "load:increment alloc:f:device:1024 fill:f:1 launch:await_one:f sync fill:f:0"
    pair = "stream:1 launch:await_one:f stream:2 launch:increment:f sync"
    script = f"{known} {LOOP} sync {pair} print:f"
    run = cuda.acu("-o", "r", "--section=LaunchStats", *cuda_script(script))
    assert run.said == ["f = 1"]
    assert "may have been waiting" not in run.err


@pytest.mark.parametrize("count", [3, 9], ids=["timed last", "timed first"])
def test_launches_keep_their_durations_if_their_counters_are_spoilt(double, count):
    script = cuda_script(f"alloc:a launch:increment:a:{count}")
    double.acu("-o", "r", *script, env={"DOUBLE_FAULT": "extra_range"})
    assert ["undisturbed_ns" in kernel for kernel in kernels_of(double, "r")] == [True] * count
    assert "more launches" not in double.acu("-i", "r").err


def test_a_start_that_fails_in_mid_window_leaves_its_launches_their_durations(double):
    script = cuda_script(f"{LOOP} sync wait launch:advance:a:2 launch:increment:a sync")
    acu = double.start(ACU, "-o", "r", *script)
    assert acu.stdout.readline().startswith("waiting")
    with open(double.environment["DOUBLE_COUNTER_LOCK"], "a") as hardware:
        fcntl.flock(hardware, fcntl.LOCK_EX)
        assert finish(acu, "\n").status == 0
    assert ["undisturbed_ns" in kernel for kernel in kernels_of(double, "r")] == [True] * 73
