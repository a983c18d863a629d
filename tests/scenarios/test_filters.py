"""Choosing launches: every example of the vendor's manual, and the reasons for an empty result."""

import json
import shlex
import time
from pathlib import Path

import pytest
from harness import cuda_script, opencl_script

DURATION = "--metrics=ppu__time_duration.sum"
# The double counts the first number that a kernel read, and each launch adds 1 to it.
NUMBERED = "--metrics=smsp__inst_executed.sum,cu__throughput.avg.pct_of_peak_sustained_elapsed"
NAMES = "alloc:a point:a launch:increment:a launch:advance:a launch:increment_indirect:a"
MIXED = f"{NAMES} launch:increment:a:2 stream:1 launch:advance:a launch:increment:a:5"
NOTHING_PROFILED = 3


def chosen(machine, script, options):
    """The positions, from 0, of the launches that were profiled."""
    run = machine.acu(NUMBERED, "--kill=no", *shlex.split(options), *cuda_script(script))
    assert run.status == (0 if run.kernels else NOTHING_PROFILED), run.err
    return [int(kernel["smsp__inst_executed.sum"]) for kernel in run.kernels]


def shell(*scripts):
    return ["sh", "-c", "; ".join(" ".join(map(str, cuda_script(x))) for x in scripts)]


# Launches of MIXED: increment 0 3 4, and on stream 3: 6 to 10; advance 1 and 5; indirect 2.
@pytest.mark.parametrize(
    "options, expected",
    [
        ("--kernel-name advance", [1, 5]),
        ("-k increment_", []),
        ("-k regex:ment_", [2]),
        ("-k 'regex:adv|indirect'", [1, 2, 5]),
        ("-k regex:advx*", [1, 5]),
        ("--kernel-name-base function -k regex:sample", []),
        ("--kernel-name-base demangled -k 'regex:sample::advance<unsigned'", [1, 5]),
        ("--kernel-name-base mangled -k _ZN6sample7advanceIjLi1EEEvPT_m", [1, 5]),
        ("--kernel-id ::increment:2", [3]),
        ("--kernel-id :::increment:2", [3]),
        ("--kernel-id '::::.*5|3'", [4, 7]),
        ("--kernel-id :::1", [0, 1, 2]),
        ("--kernel-id ::increment:2:", [3]),
        ("--kernel-id :::increment:2:", [3]),
        ("--kernel-id ::advance::", [1, 5]),
        ("--kernel-id :::advance:", [1, 5]),
        ("--kernel-id ::regex:adv::", [1, 5]),
        ("--kernel-id :::1:", [0, 1, 2]),
        ("--kernel-id ::::1:", [0, 1, 2]),
        ("--kernel-name-base demangled --kernel-id ::regex:sample:::", [1, 5]),
        ("--kernel-id '::regex:^.*ance$'", [1, 5]),
        ("--kernel-id '::regex:^.*ance$:'", [1, 5]),
        ("--kernel-id '::regex:^(?!increment)'", [1, 5]),
        ("--kernel-id '::regex:(?:adv|indir):1'", [1, 2]),
        ("--kernel-id 1:3::5", [10]),
        ("--kernel-id 2:::", []),
        ("--kernel-name-base demangled --kernel-id ::regex:sample::advance:2", [5]),
        (
            "--kernel-name-base demangled"
            " --kernel-id '::void sample::advance<unsigned int,1>(unsigned int*,unsigned long)'",
            [1, 5],
        ),
        ("--launch-count 2", [0, 1]),
        ("--launch-skip 9", [9, 10]),
        ("-s 1 -c 2", [1, 2]),
        ("--launch-skip-before-match 2 -k regex:adv", [5]),
        ("--launch-skip-before-match 2 -s 2 -c 2 -k regex:incr", [4, 6]),
        ("--samples-per-kernel 2", [0, 1, 2, 3, 5]),
        ("--devices 0", []),
    ],
)
def test_names_ids_and_counts(double, options, expected):
    assert chosen(double, MIXED, options) == expected


def test_samples_are_counted_for_each_shape(double):
    script = "alloc:a alloc:b:device:8192 fill:b:100 launch:increment:a:3 launch:increment:b:3"
    assert chosen(double, script, "--samples-per-kernel=1") == [0, 100]


def test_the_time_budget_starts_with_the_first_launch(double):
    script = "alloc:a sleep:1500 launch:increment:a sync sleep:1500 launch:increment:a"
    assert chosen(double, script, "--time-budget 1") == [0]


@pytest.mark.parametrize("budget, count", [(0.2, 1), (100, 2)])
def test_the_end_of_the_time_budget_is_announced(double, budget, count):
    script = cuda_script("alloc:a launch:increment:a sync sleep:1500 launch:increment:a sync")
    run = double.acu(DURATION, f"--time-budget={budget}", *script)
    assert len(run.kernels) == count
    assert ("The time budget ran out" in run.err) == (count == 1)


def test_skipped_launches_between_profiled_ones_keep_their_effect(cuda):
    gaps = [1, 16, 17, 40]
    script = "".join(f" launch:advance:a launch:increment:a:{gap}" for gap in gaps)
    run = cuda.acu(
        NUMBERED, "-k", "advance", *cuda_script(f"alloc:a {script} launch:shout:a print:a")
    )
    assert run.said == ["shout", f"a = {sum(gaps) + 5}"]
    assert [kernel.absences for kernel in run.kernels] == [""] * 4


def test_a_refused_launch_takes_no_place_in_the_count(double):
    assert chosen(double, "alloc:a mislaunch:a launch:increment:a:3", "-c 2") == [0, 1]


def test_counts_hold_across_processes(double):
    three = "alloc:a launch:increment:a:3"
    run = double.acu(NUMBERED, "-s2", "-c3", "--kill=no", *shell(three, three, three))
    assert [kernel["smsp__inst_executed.sum"] for kernel in run.kernels] == [2, 0, 1]
    run = double.acu(NUMBERED, "--kernel-id=::increment:5", *shell(three, three))
    assert [kernel["smsp__inst_executed.sum"] for kernel in run.kernels] == [1]


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--profile-from-start off", [1, 2, 3, 5]),
        ("", [0, 1, 2, 3, 5]),
        ("--profile-from-start off --disable-profiler-start-stop", [0, 1, 2, 3, 4, 5, 6]),
    ],
)
def test_profiler_start_and_stop(double, options, expected):
    script = "alloc:a L profiler:start L:3 profiler:stop L profiler:start L profiler:stop L"
    assert chosen(double, script.replace("L", "launch:increment:a"), options) == expected


def test_a_hundred_starts_and_stops_give_exact_counts(double):
    cycle = " profiler:start launch:increment:a profiler:stop launch:increment:a"
    assert chosen(double, "alloc:a" + cycle * 100, "") == list(range(0, 200, 2))


def test_the_kill_comes_after_the_last_result_and_takes_the_whole_tree(cuda):
    target = " ".join(map(str, cuda_script("alloc:a launch:increment:a:5 print:a")))
    script = f"setsid sleep 600 & echo $!; {target}; echo survived"
    run = cuda.acu(NUMBERED, "-c2", "-o", "r", "sh", "-c", script)
    (sleeper,) = run.said
    assert run.status == 0 and "acu kills the program" in run.err and "terminated" in run.err
    assert not Path(f"/proc/{sleeper}").exists()
    report = cuda.acu("-i", "r")
    assert [kernel.absences for kernel in report.kernels] == ["", ""]
    # Other tests may be on a real GPU meanwhile.
    assert [line for line in report.err.splitlines() if "pplication" not in line] == []


def test_without_the_kill_the_program_finishes(cuda):
    script = "alloc:a launch:increment:a:3 sleep:400 launch:increment:a:2 reset alloc:a print:a"
    run = cuda.acu(NUMBERED, "-c2", "--kill=no", *cuda_script(script))
    assert (run.status, run.said, len(run.kernels)) == (0, ["a = 0"], 2)


def test_opencl_launches_are_filtered_and_killed_too(pocl):
    script = "launch:increment launch:fixed:64:32:3 sync sleep:60000"
    for metrics in DURATION, "--metrics=cpu__time.sum":
        run = pocl.acu(metrics, "-k", "fixed", "-s1", "-c1", *opencl_script(script))
        assert (run.status, [kernel.name for kernel in run.kernels]) == (0, ["fixed"])


def test_application_only(double):
    one = "alloc:a launch:increment:a"
    script = shell(one)[2] + "; exec " + shell("alloc:a launch:advance:a")[2]
    run = double.acu(DURATION, "--target-processes=application-only", "sh", "-c", script)
    assert ["advance" in kernel.name for kernel in run.kernels] == [True]


def test_wait_primary(double):
    script = shell("alloc:a launch:increment:a")[2] + "; sleep 60 >&- 2>&- & echo $!"
    start = time.monotonic()
    run = double.acu(DURATION, "--wait=primary", "sh", "-c", script)
    assert run.status == 0 and time.monotonic() - start < 60
    assert double.run("kill", run.said[0]).status == 0


def test_check_exit_code(double):
    failing = cuda_script("alloc:a launch:increment:a exit:9")
    assert double.acu(DURATION, *failing).status == 9
    assert double.acu(DURATION, "--check-exit-code", "no", *failing).status == 0
    assert double.acu(DURATION, "-k", "none", *failing).status == 9


STARTED = (
    "L start:Range~A L start:Range~B L end:0 L end:1"
    " start:Range~A:Domain~A L end:2 start:Range~A[i] L end:3 start:a\\b L"
)
PUSHED = (
    "L push:Range~A L push:Range~B L pop push:C push:Range~B L push:D L pop pop pop pop"
    " push:Range~B push:Range~A L pop pop push:Range~A:Domain~A L push:Range~B L"
)


@pytest.mark.parametrize(
    "script, options, expected",
    [
        (STARTED, "--hgtx-include 'Domain A@Range A'", [4]),
        (STARTED, "--hgtx-include 'Range A,Range B'", [2]),
        (STARTED, "--hgtx-include 'Range A' --hgtx-include 'Range B'", [1, 2, 3]),
        (STARTED, "--hgtx-exclude 'Range A'", [0, 3, 4, 5, 6]),
        (STARTED, "--hgtx-include 'Range B' --hgtx-exclude 'Range A'", [3]),
        (STARTED, r"--hgtx-include 'Range A\[i\]'", [5]),
        (STARTED, r"--hgtx-include 'a\\b'", [6]),
        (STARTED, "--hgtx-include 'Range A/'", []),
        (PUSHED, "--hgtx-include 'Domain A@Range A/'", [6, 7]),
        (PUSHED, "--hgtx-include 'Domain A@Range A]'", [6, 7]),
        (PUSHED, "--hgtx-include 'Range A/'", [1, 2, 3, 4, 5]),
        (PUSHED, "--hgtx-include '[Range A'", [1, 2, 3, 4]),
        (PUSHED, "--hgtx-include 'Range A]'", [1, 5]),
        (PUSHED, "--hgtx-include 'Range A/Range B'", [2]),
        (PUSHED, "--hgtx-include 'Range A/*/Range B'", [2, 3, 4]),
        (PUSHED, "--hgtx-include '[Range A/+/Range B]'", [3]),
        (PUSHED, "--hgtx-exclude 'Range A/*/Range B'", [0, 1, 5, 6, 7]),
        (PUSHED, "--nvtx --nvtx-include 'Range A/' --nvtx-exclude 'Range B]'", [1, 4, 5]),
        (PUSHED, "--hgtx-include 'Range A'", []),
    ],
    ids=lambda value: value if str(value).startswith("--") else "",
)
def test_ranges(double, script, options, expected):
    script = "alloc:a " + script.replace("L", "launch:increment:a")
    assert chosen(double, script, "--hgtx " + options) == expected


def test_the_report_keeps_wide_and_registered_ranges_of_opencl_launches(pocl):
    script = (
        "start:é𝄞::wide push:größe::wide push:r:d:registered"
        + " launch:increment pop launch:fixed:64:32 sync"
    )
    pocl.acu("--hgtx", "-o", "r", DURATION, *opencl_script(script))
    first, second = json.loads(pocl.acu("-i", "r", "--json").out)["reports"][0]["kernels"]
    assert [tuple(each.values()) for each in first["ranges"]] == [
        ("", "é𝄞", False),
        ("", "größe", True),
        ("d", "r", True),
    ]
    assert len(second["ranges"]) == 2
    narrowed = pocl.acu("-i", "r", "--hgtx-include=größe/")
    assert len(narrowed.kernels) == 1 and "    Range: d@r/\n" in narrowed.out


def test_process_scope_covers_other_threads(double):
    script = "alloc:a push:step threads:a pop threads:a"
    assert chosen(double, script, "--hgtx-include step/ --hgtx-scope process") == list(range(10))


@pytest.mark.parametrize(
    "script, options, messages",
    [
        ("", "", ["No device work was seen"]),
        (MIXED, "-k incremnt", ["11 launches were rejected", "nearest name is increment."]),
        (MIXED, "-k adv", ["'regex:adv' would match.", "Name seen: increment_indirect"]),
        (MIXED, "-k regex:sample::", ["would match with --kernel-name-base demangled"]),
        (MIXED, "--kernel-id ::advance:3", ["The name does match"]),
        (MIXED, "-k advance -s 2", ["9 launches were rejected", "2 launches were matched"]),
        (MIXED, "--profile-from-start no", ["11 launches were made while the profiler was stop"]),
        (MIXED, "--devices 0", ["that --devices leaves out", "Leaving out [1] Double A"]),
        (MIXED, "--hgtx-include A", ["No range was open"]),
        (f"push:step {NAMES}", "--hgtx-include step", ["--hgtx-include 'step/'? A pushed range"]),
        (f"start:step:lib {NAMES}", "--hgtx-include stp/", ["--hgtx-include 'lib@step'?"]),
        ("alloc:a push:step threads:a", "--hgtx-include step/", ["Add --hgtx-scope process"]),
    ],
    ids=range(12),
)
def test_an_empty_result_is_explained(double, script, options, messages):
    run = double.acu(DURATION, *shlex.split(options), *cuda_script(script))
    assert run.status == NOTHING_PROFILED
    for message in messages:
        assert message in run.err


TWO_RANGES = "alloc:a push:A launch:increment:a pop push:Ab launch:advance:a pop"
A_GRAPH = "alloc:a stream:1 graph:begin launch:increment:a graph:end graph:launch"


@pytest.mark.parametrize(
    "script, options, true, false",
    [
        (TWO_RANGES, "--hgtx-include A/ -k advance", "but a filter above left", "Did you mean"),
        (TWO_RANGES, "--hgtx-include A/ -s 3", "skipped by --launch-skip", "Did you mean"),
        (TWO_RANGES, "--hgtx-include Ac/ --hgtx-exclude A/", "Range seen: Ab/", "No range was"),
        (TWO_RANGES, "-k increment --launch-skip-before-match 1", "a filter above", "invocation"),
        (TWO_RANGES, "-k increment -s 1", "skipped by --launch-skip", "does match"),
        (A_GRAPH, "--graph-profiling node -k graph", "see the kernels of a graph", "does match"),
    ],
    ids=range(6),
)
def test_a_filter_that_matched_is_not_blamed(double, script, options, true, false):
    run = double.acu(DURATION, *options.split(), *cuda_script(script))
    assert run.status == NOTHING_PROFILED and true in run.err and false not in run.err


def test_an_import_says_which_filters_it_cannot_apply(double):
    double.acu(DURATION, "-o", "r", *cuda_script(TWO_RANGES))
    assert double.acu("-i", "r", "--hgtx-exclude=A/").err.count("made without --hgtx") == 1
    for option in "--time-budget 1", "--profile-from-start no":
        assert "cannot be used with --import" in double.acu("-i", "r", *option.split()).error

    double.acu(DURATION, "-f", "-o", "r", "--hgtx", *cuda_script(TWO_RANGES))
    run = double.acu("-i", "r", "--hgtx-exclude=A/")
    assert ["advance" in kernel.name for kernel in run.kernels] == [True] and run.err == ""


@pytest.mark.parametrize(
    "option, message",
    [
        ("-kregex:a(b", "--kernel-name is malformed: position 4: missing closing parenthesis"),
        ("--kernel-id=x::f:1", "position 1: the context must be a number"),
        ("--kernel-id=1:", "position 3: a ':' is missing"),
        ("--kernel-id=::f:1:2", "position 6: there is one field too many"),
        ("--kernel-id=::f:1::", "position 6: there is one field too many"),
        ("--kernel-id=::f:*", "invocation in --kernel-id is malformed: position 1"),
        (
            "--hgtx-include=DomainA@RangeA,DomainB@RangeB",
            "position 23: an expression has one domain",
        ),
        ("--hgtx-include=A,B/C", "position 4: ',' (start/end ranges) cannot be mixed"),
        ("--hgtx-exclude=A[i]", "position 2: inside a name"),
        ("--hgtx-include=A//B", "position 3: expected a range's name"),
        ("--hgtx-include=A,*", "stand only between the slashes"),
        ("--time-budget=1,5", "takes seconds, such as 2.5"),
        ("-c0", "from 1"),
    ],
)
def test_a_malformed_filter_is_refused_before_the_target_starts(double, option, message):
    run = double.acu(option, "echo", "started")
    assert message in run.error and (run.status, run.out) == (2, "")
