"""acu's part in a traced run: its options and statuses, --repeat-for and --top."""

import json

import pytest
from harness import cuda_script, opencl_script

# The double's kernels take a fixed time, and a nanosecond for each thread.
SMALL, LARGE = "alloc:a:device:1024", "alloc:b:device:65536"


def calls(run):
    page = json.loads(run.out[run.out.index('{"version"') :])
    return page, {row["name"]: row["calls"] for x in page["tables"] for row in x["rows"]}


def profiled(run):
    (report,) = json.loads(run.out[run.out.index('{"version"') :])["reports"]
    return [(x, {k: v.get("value") for k, v in x["metrics"].items()}) for x in report["kernels"]]


def test_a_trace_imports_as_it_printed_and_ignores_the_launch_filters(cuda):
    script = cuda_script(f"{SMALL} launch:increment:a:5 print:a")
    run = cuda.acu("--page=summary", "-o", "t", "-c", 1, "--set=none", *script)
    imported = cuda.acu("-i", "t")
    assert run.status == 0 and run.out == "a = 5\n" + imported.out
    assert "Option --launch-count has no effect on a trace." in run.err
    assert calls(cuda.acu("-i", "t", "--json"))[1]["increment"] == 5


@pytest.mark.parametrize(
    "options, script, reason",
    [
        ("--trace", None, "No device work was seen."),
        ("--trace --profile-from-start=no", "launch:increment:a", "a call of profiler start"),
        ("--trace-kinds=copy", "launch:increment:a", "were looked for: copy."),
        ("--top=1", None, "so nothing is profiled"),
        ("--top=1", "", "The trace has no kernel"),
        (
            "--top=1 -k other",
            "launch:increment:a",
            "of the trace.\n==WARNING== Name seen: increment",
        ),
    ],
)
def test_an_empty_result_is_explained(double, options, script, reason):
    command = ["true"] if script is None else cuda_script(f"{SMALL} {script}")
    run = double.acu(*options.split(), *command)
    assert (run.status, run.out) == (3, "") and reason in run.err


@pytest.mark.parametrize(
    "options, complaint",
    [
        ("--trace --page=raw", "--page raw is for profiles"),
        ("--trace --replay-mode=application", "--replay-mode is for profiles"),
        ("--raw", "use --page raw"),
        ("--repeat-for=soon", "--repeat-for takes seconds"),
        ("--top=2 --trace", "--top is for profiles"),
        ("--top=2 -c 1", "--launch-count cannot be used with --top"),
        ("--top=2 --replay-mode=range", "--top needs --replay-mode kernel or application"),
        ("--top=2 -o missing/r", "Cannot write missing/r.acurep"),
    ],
)
def test_a_refusal_comes_before_the_program_runs(double, options, complaint):
    run = double.acu(*options.split(), "echo", "ran")
    assert complaint in run.error and run.out == ""


def test_repetitions_add_up_without_the_warm_up(cuda):
    script = cuda_script(f"say:ran {SMALL} launch:increment:a:3 sync")
    run = cuda.acu("--repeat-for=0.3", "--json", *script)
    page, counts = calls(run)
    runs = page["reports"][0]["runs"]
    assert run.status == 0 and run.out.count("ran\n") == runs + 1
    assert counts["increment"] == 3 * runs


def check_ranges_bound_a_trace(machine, command):
    def trace(*options):
        run = machine.acu("--json", *options, *command)
        assert run.status == 0 and "no effect" not in run.err, run.err
        return calls(run)

    page, counts = trace("--trace", "--hgtx-include=work/")
    assert (counts["increment"], counts["work"]) == (5, 2) and "set-up" not in counts
    assert trace("--trace", "--hgtx-exclude=set-up/")[1]["increment"] == 7
    page, counts = trace("--repeat-for=0.1", "--hgtx-include=work/")
    assert counts["increment"] == 5 * page["reports"][0]["runs"]
    run = machine.acu("--trace", "--nvtx-include=other/", *command)
    assert run.status == 3 and "within the ranges of --nvtx-include" in run.err


BOUNDED = "push:set-up {0}:7 sync pop push:work {0}:3 sync pop {0}:2 sync push:work {0}:2 pop sync"


def test_ranges_bound_a_cuda_trace(cuda):
    check_ranges_bound_a_trace(cuda, cuda_script(f"{SMALL} {BOUNDED.format('launch:increment:a')}"))


def test_ranges_bound_an_opencl_trace(pocl):
    check_ranges_bound_a_trace(pocl, opencl_script(BOUNDED.format("launch:increment:4096:64")))


def test_repeating_stops_at_the_first_failure(double):
    fails_third = 'echo >>runs; [ "$(wc -l <runs)" -lt 3 ] || exit 7; exec "$@"'
    script = cuda_script(f"{SMALL} launch:increment:a sync")
    run = double.acu("--repeat-for=1000", "--json", "sh", "-c", fails_third, "-", *script)
    assert run.status == 7 and calls(run)[1]["increment"] == 1

    run = double.acu("--repeat-for=1000", "false")
    assert run.status == 1 and "The run to warm up did not end well" in run.err


def test_top_profiles_the_middle_of_the_shape_that_takes_the_most_time(double):
    steps = " ".join(f"push:{i} launch:increment:b pop" for i in range(9))
    script = f"{SMALL} {LARGE} launch:increment:a:12 launch:advance:b:2 {steps}"
    script += " point:a launch:increment_indirect:a print:b"
    run = double.acu("--top=2", "--hgtx", "-o", "r", "--json", *cuda_script(script))
    launches = profiled(run)
    said = run.out.splitlines()[:2]

    assert run.status == 0 and said[0] == said[1]
    assert [(x["name"], x["grid"][0], [r["name"] for r in x["ranges"]]) for x, _ in launches] == [
        ("advance", 64, []),
        *(("increment", 64, [name]) for name in "345"),
    ]
    large = launches[1][1]["ppu__time_duration.sum"]
    small = large - 16384 + 256
    total = 9 * large + 12 * small
    assert {k: v for k, v in launches[1][1].items() if k.startswith("trace__")} == {
        "trace__rank": 1,
        "trace__launch_count": 21,
        "trace__time_duration.sum": total,
        "trace__time_share.pct": pytest.approx(100 * total / (total + 2 * large + small)),
        "trace__shape_time_share.pct": pytest.approx(100 * 9 * large / total),
        "trace__shape_duration_median": large,
        "trace__shape_duration.min": large,
        "trace__shape_duration.max": large,
    }

    imported = double.acu("-i", "r", "--json")
    assert run.out.endswith(imported.out) and "Top 2: " in imported.err
    assert double.acu("-i", "r").kernels[0]["Undisturbed Duration"] == large


def test_top_keeps_each_absence_with_its_metric(double):
    script = cuda_script("alloc:a:exported launch:increment:a sync")
    ((plain, _),) = profiled(double.acu("--json", *script))
    ((ranked, _),) = profiled(double.acu("--json", "--top=1", *script))
    absent = [
        {k: v["absent"] for k, v in x["metrics"].items() if "absent" in v} for x in (plain, ranked)
    ]
    assert absent[0] == absent[1] and any("replayed" in x for x in absent[0].values())


def test_top_reaches_the_kernels_of_a_graph(cuda):
    script = (
        f"{SMALL} stream:1 graph:begin launch:increment:a graph:end graph:launch:5 sync print:a"
    )
    run = cuda.acu("--top=1", "--samples-per-kernel=2", "--json", *cuda_script(script))
    assert run.out.startswith("a = 5\na = 5\n")
    assert [(x["name"], of["trace__launch_count"]) for x, of in profiled(run)] == [
        ("increment", 5)
    ] * 2


def test_top_says_what_the_second_run_lacked(double):
    once = '[ -e ran ] || more=launch:advance:a:2; touch ran; exec "$@" $more sync'
    script = cuda_script(f"{SMALL} launch:increment:a:4")
    run = double.acu("--top=5", "sh", "-c", once, "-", *script)
    assert run.status == 0 and [x.name for x in run.kernels] == ["increment"] * 3
    assert "Top 2 was not profiled" in run.err and "Top 1 was not" not in run.err


def test_top_keeps_the_trace_of_a_program_that_failed(double):
    run = double.acu("--top=1", "-o", "r", *cuda_script(f"{SMALL} launch:increment:a sync exit:9"))
    assert run.status == 9 and "The report holds the trace." in run.err
    assert calls(double.acu("-i", "r", "--json"))[1]["increment"] == 1


def test_top_works_through_opencl_where_the_runtime_chooses_the_shape(pocl):
    script = opencl_script("launch:increment:64:64 launch:spin:1:1:2 launch:spin:64:0:3 sync")
    launches = profiled(pocl.acu("--top=1", "--json", *script))
    assert [(x["name"], x["grid"]) for x, _ in launches] == [("spin", None)] * 2
    assert launches[0][1]["trace__launch_count"] == 5


def test_threads_tell_shapes_apart_where_the_runtime_chooses_the_block(pocl):
    script = opencl_script("launch:spin:1:0:4 launch:spin:256:0 " * 3 + "sync")
    launches = profiled(pocl.acu("--top=1", "--json", *script))
    assert [x["metrics"]["launch__thread_count"]["value"] for x, _ in launches] == [256] * 2
    assert launches[0][1]["trace__shape_time_share.pct"] < 100

    pocl.acu("-o", "r", *script)
    summary = json.loads(pocl.acu("-i", "r", "--print-summary=per-kernel", "--json").out)["summary"]
    assert {x["threads"]: x["invocations"] for x in summary} == {1: 12, 256: 3}
    assert len(pocl.acu("-i", "r", "--samples-per-kernel=1").kernels) == 2
    assert "256 threads" in pocl.acu("--diff", "r", "r").out
    assert '"256 threads"' in pocl.acu("-i", "r", "--print-summary=per-kernel", "--csv").out
