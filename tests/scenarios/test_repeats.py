"""A launch that repeats another's work takes that one's slow counters, and says so."""

import json
import shlex

import pytest
from harness import cuda_script
from replay_checks import DURATION, INPUT, METRICS

DRAM = "dram__bytes_read.sum"
# The kernel's work depends on the first number of its array.
TURNS = " ".join(f"fill:a:{rounds} launch:work_by_first:a:20" for rounds in (100, 400, 100))


def recorded_kernels(machine):
    return json.loads(machine.acu("-i", "r", "--json").out)["reports"][0]["kernels"]


def profile(machine, script, *options):
    run = machine.acu(
        "-f", "-o", "r", f"--metrics={METRICS},{DRAM}", *options, *cuda_script(script)
    )
    print(*(line for line in run.err.splitlines() if "Profiling" not in line), sep="\n")
    assert run.status == 0 and "lack some" not in run.err
    return recorded_kernels(machine)


def values_of(kernels, name):
    return [kernel["metrics"][name]["value"] for kernel in kernels]


def test_repeats_have_the_values_that_they_have_by_themselves(cuda):
    kernels = profile(cuda, f"alloc:a {TURNS} sync")
    alone = profile(cuda, f"alloc:a {TURNS} sync", "--measure-each-launch")
    assert values_of(kernels, INPUT) == values_of(alone, INPUT)
    assert len(set(values_of(alone, INPUT))) == 2
    assert not any("identical_launch" in kernel for kernel in alone)

    repeats = [kernel for kernel in kernels if "identical_launch" in kernel]
    assert len(repeats) >= 20
    for kernel in repeats:
        original = kernels[kernel["identical_launch"]]
        assert "identical_launch" not in original
        assert original["metrics"][INPUT]["value"] == kernel["metrics"][INPUT]["value"]
        borrowed = [kernel["metrics"][x].get("borrowed", False) for x in (INPUT, DRAM, DURATION)]
        assert borrowed == [True, False, False]


def test_the_device_route_counts_a_repeat_in_one_pass(double):
    script = "alloc:a " + " ".join(f"fill:a:{x} launch:work_by_first:a:40" for x in (100, 400))
    kernels = profile(double, script, "--counter-access=device")
    assert values_of(kernels, INPUT) == [100] * 40 + [400] * 40
    lenders = [None] * 2 + [1] * 38 + [None] + [40] * 39
    assert [x.get("identical_launch") for x in kernels] == lenders
    assert kernels[1]["passes"] > kernels[2]["passes"] == 1
    assert not any(x["metrics"][name].get("borrowed") for x in kernels for name in (DRAM, DURATION))


def test_the_device_route_passes_over_the_repeats_between_launches_that_it_counts(double):
    turns = " ".join(f"fill:a:{100 * x} launch:work_by_first:a:20" for x in (1, 4, 1, 16))
    kernels = profile(double, f"alloc:a {turns}", "--counter-access=device", "-s3")
    assert values_of(kernels, INPUT) == [100] * 17 + [400] * 20 + [100] * 20 + [1600] * 20
    assert [x["id"] for x in kernels if "identical_launch" not in x] == [0, 1, 17, 57]


def test_the_page_names_the_launch_that_lent_its_counters(double):
    profile(double, f"alloc:a {TURNS} sync")
    page = double.acu("-i", "r").out
    assert page.count("the slow counters of launch 1, which did the same work") == 38
    assert page.count("the slow counters of launch 20, which did the same work") == 19


def test_later_windows_of_repeats_take_only_the_fast_passes(double):
    kernels = profile(double, "alloc:a fill:a:7 launch:work_by_first:a:1000")
    # The first launch of a replay meets empty caches, so the second is the one that lends.
    assert [kernel.get("identical_launch") for kernel in kernels] == [None] * 2 + [1] * 998
    assert set(values_of(kernels, INPUT)) == {7}
    assert kernels[-1]["passes"] < kernels[0]["passes"]


@pytest.mark.parametrize(
    "options, ending, lender",
    [
        ([], "launch:increment:a", 3),
        (["-kregex:work_by|increment"], "launch:increment:a", 3),
        ([], "", 1),
    ],
    ids=["within the slow passes", "among unprofiled launches", "beyond the slow passes"],
)
def test_the_launch_of_the_median_duration_lends(double, options, ending, lender):
    double.environment.update(DOUBLE_SLOW_INPUT="1")
    inputs = [1003, 1006, 1001, 1003, 1000, 1005, 1002, 1004, 1003, 1003]
    between = "launch:read_once:a " if options else ""
    turns = " ".join(f"fill:a:{x} {between}launch:work_by_first:a" for x in inputs)
    script = f"alloc:a {turns} launch:work_by_first:a:30 {ending}"
    kernels = profile(double, script, *options)[:40]
    lenders = [None if i in (0, lender) else lender for i in range(40)]
    assert [kernel.get("identical_launch") for kernel in kernels] == lenders
    assert values_of(kernels[1:], INPUT) == [inputs[lender]] * 39


def test_the_first_launch_lends_if_the_median_could_not_serve_all_that_it_can(double):
    double.environment.update(DOUBLE_SLOW_INPUT="1")
    script = (
        "alloc:a fill:a:1000 launch:work_by_first:a:2 fill:a:1008 launch:work_by_first:a:40 "
        "launch:read_once:a fill:a:993 launch:work_by_first:a"
    )
    kernels = profile(double, script)
    assert [x["id"] for x in kernels if "identical_launch" not in x] == [0, 1, 42]


def test_each_kind_of_work_is_measured_once_even_beyond_the_limit_on_lenders(double):
    inputs = [round(1000 * 1.03**x) for x in range(70)]
    turns = " ".join(f"fill:a:{x} launch:work_by_first:a:2" for x in inputs)
    kernels = profile(double, f"alloc:a launch:read_once:a {turns}")[1:]
    assert values_of([x for x in kernels if "identical_launch" not in x], INPUT) == inputs


def test_the_slow_counters_start_with_room_for_a_span_and_not_for_the_window(double):
    script = cuda_script("alloc:a fill:a:7 launch:work_by_first:a:200 launch:increment:a")
    run = double.acu(f"--metrics={METRICS}", *script, env={"DOUBLE_START_LOG": "starts"})
    assert [kernel[INPUT] for kernel in run.kernels] == [7] * 201
    # Each has a spare range. The first is the process's first start.
    assert (double.folder / "starts").read_text().split() == ["9", "202", "4"]


# The first window is the first launch. The second has twelve kinds of work, each five times.
ROUNDS = [100 * 2**x for x in range(12)]
SCATTERED = "alloc:a launch:read_once:a sync " + " ".join(
    f"fill:a:{x} launch:work_by_first:a:5" for x in ROUNDS
)


@pytest.mark.parametrize("room", [256, 8])
def test_each_launch_has_its_own_values_when_the_passes_leave_others_out(cuda, room):
    kernels = profile(cuda, SCATTERED, f"--replay-window={room}")[1:]
    alone = profile(cuda, SCATTERED, "--measure-each-launch")[1:]
    assert values_of(kernels, INPUT) == values_of(alone, INPUT)
    assert len(set(values_of(alone, INPUT))) == len(ROUNDS)
    assert sum("identical_launch" in kernel for kernel in kernels) >= 24


@pytest.mark.parametrize(
    "room, setting, slow_rooms",
    [
        (256, {}, [13]),
        (256, {"DOUBLE_CUPTI_12": "1"}, [13]),
        (8, {}, [8, 8]),
        (256, {"DOUBLE_FAULT": "no_sessions"}, [13]),
    ],
)
def test_only_launches_that_need_them_get_the_slow_passes(double, room, setting, slow_rooms):
    double.environment.update(setting, DOUBLE_START_LOG="starts")
    kernels = profile(double, SCATTERED, f"--replay-window={room}")[1:]
    assert values_of(kernels, INPUT) == [x for x in ROUNDS for _ in range(5)]
    rooms = [int(x) - 1 for x in (double.folder / "starts").read_text().split()]
    assert rooms[1:] == [min(room, 60), *slow_rooms]


def test_launches_whose_work_changes_are_all_measured(double):
    kernels = profile(double, "alloc:a launch:increment:a:80")
    assert values_of(kernels, INPUT) == list(range(80))
    assert not any("identical_launch" in kernel for kernel in kernels)


@pytest.mark.parametrize("mode", ["kernel", "application"])
def test_launch_last_keeps_the_last_launches_of_each_kernel(double, mode):
    script = "alloc:a launch:increment:a:3 sync launch:advance:a:4 launch:increment:a:300"
    kernels = profile(
        double, script + " launch:advance:a", "--launch-last=2", f"--replay-mode={mode}"
    )
    assert [kernel["id"] for kernel in kernels] == [0, 1, 2, 3]
    assert [kernel["name"] for kernel in kernels] == [
        "advance",
        "increment",
        "increment",
        "advance",
    ]
    assert values_of(kernels, INPUT) == [6, 305, 306, 307]


def long_loop(*rounds):
    return "alloc:a " + " ".join(f"fill:a:{x} launch:work_by_first:a:700 sync" for x in rounds)


def test_slow_runs_of_an_application_leave_out_long_stretches_of_repeats(cuda):
    kernels = profile(cuda, long_loop(100, 400, 100), "--replay-mode=application")
    small, large = (kernels[place]["metrics"][INPUT]["value"] for place in (0, 700))
    assert values_of(kernels, INPUT) == [small] * 700 + [large] * 700 + [small] * 700
    assert large > 2 * small

    repeats = [kernel for kernel in kernels if "identical_launch" in kernel]
    print(len(repeats), "of", len(kernels), "launches borrow")
    assert len(repeats) >= 1200
    for kernel in repeats:
        assert kernel["passes"] < kernels[kernel["identical_launch"]]["passes"]
        borrowed = [kernel["metrics"][x].get("borrowed", False) for x in (INPUT, DRAM, DURATION)]
        assert borrowed == [True, False, False]


@pytest.mark.parametrize(
    "script, option",
    [
        (long_loop(100, 400, 100), "--measure-each-launch"),
        (long_loop(100, 400, 100), "--app-replay-mode=relaxed"),
        ("alloc:a fill:a:100 launch:work_by_first:a:500", "--app-replay-mode=strict"),
    ],
    ids=["each", "relaxed", "short"],
)
def test_an_application_that_gains_nothing_has_no_fast_runs(double, script, option):
    command = "-o", "r", "--replay-mode=application", f"--metrics={METRICS}", option
    run = double.acu(*command, *cuda_script(script + " say:ran"))
    kernels = recorded_kernels(double)
    assert {kernel["passes"] for kernel in kernels} == {len(run.said)}


@pytest.mark.parametrize(
    "option, measured, counted", [("--set=default", 5, 5), ("--source-launches=0", 3, 1400)]
)
def test_an_application_s_repeats_say_why_they_lack_source_counters(
    double, option, measured, counted
):
    command = "-o", "r", "--replay-mode=application", option, *cuda_script(long_loop(100, 400))
    assert double.acu(*command).status == 0
    kernels = recorded_kernels(double)
    assert sum("identical_launch" not in kernel for kernel in kernels) == measured
    sources = [kernel["source_counters"] for kernel in kernels]
    assert sum("executed" in source for source in sources) == counted
    assert sum("--source-launches" in str(source) for source in sources) == 1400 - counted


LOOP = "alloc:a alloc:b fill:a:100 launch:work_by_first:a:1280"


@pytest.mark.parametrize("ending, options", [("say:past sync", ["-c1200"]), ("vanish:0", [])])
def test_an_application_s_slow_runs_end_as_its_first_did(double, ending, options):
    command = "-o", "r", "--replay-mode=application", f"--metrics={METRICS}", *options
    run = double.acu(*command, *cuda_script(f"{LOOP} {ending}"))
    assert (run.status, run.said) == (0, []), run.err
    kernels = recorded_kernels(double)
    assert set(values_of(kernels[:-1], INPUT)) == {100} and "identical_launch" in kernels[1000]


@pytest.mark.parametrize("odd_run", [4, -1], ids=["of counters", "of source"])
def test_a_slow_run_whose_launches_come_in_another_order_is_made_again(double, odd_run):
    def replay(odd):
        usual = f"{LOOP} launch:advance:b:9"
        other = LOOP.replace("fill", "launch:advance:b:9 fill")
        usual, other = (shlex.join(map(str, cuda_script(x))) for x in (usual, other))
        choice = f"echo >>runs; if [ $(wc -l <runs) = {odd} ]; then {other}; else {usual}; fi"
        (double.folder / "runs").write_text("")
        run = double.acu("-f", "-o", "r", "--replay-mode=application", "sh", "-c", choice)
        assert run.status == 0 and "lack some" not in run.err, run.err
        kernels = recorded_kernels(double)
        counts = {x["source_counters"].get("executed") for x in kernels} - {None}
        return len((double.folder / "runs").read_text()), [x["passes"] for x in kernels], counts

    runs, *facts = replay(0)
    assert replay(odd_run % (runs + 1)) == (runs + 1, *facts)
