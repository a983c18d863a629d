"""Application replay, rotation, the rules of the range modes, the watchdog and the dry run."""

import csv
import json
import re
import shlex

import pytest
from harness import ACU, DOUBLES, cuda_script, finish, opencl_script
from service import wait_until

DURATION = "ppu__time_duration.sum"
HITS, MISSES = "lts__t_sectors_lookup_hit.sum", "lts__t_sectors_lookup_miss.sum"
THREADS = "sm__threads_launched.sum"
INSTRUCTIONS = "smsp__inst_executed.sum"
ADDITIONS = "sm__sass_thread_inst_executed_op_fadd_pred_on.sum"
# Three passes on an H100, which keeps the runs few. A ratio across them could leave its range.
METRICS = f"--metrics={DURATION},{THREADS},{INSTRUCTIONS},{MISSES},{ADDITIONS}"
APPLICATION = "--replay-mode=application"
ROTATE = "--replay-mode=rotate"
ARRAYS = "alloc:a:device:1024 alloc:b:device:2048"
A, B = "launch:increment:a", "launch:increment:b"
GRAPH = f"alloc:a stream:1 graph:begin {A}:3 graph:end graph:launch"
NO_COMBINER = {"ACU_CUPTI_LIBRARY": str(DOUBLES / "libcupti-without-combiner.so")}


def shell_words(script):
    return shlex.join(map(str, cuda_script(f"{ARRAYS} {script}")))


def changing(first, later):
    """A program that does one thing in its first run and another in the rest."""
    choice = f"if [ -e ran ]; then exec {shell_words(later)}; fi"
    return ["sh", "-c", f"{choice}; touch ran; exec {shell_words(first)}"]


def forecast(machine, *options, **keywords):
    """Chip, route, mode, passes and runs, by back end."""
    run = machine.acu("--dry-run", *options, **keywords)
    assert run.status == 0, run.err
    rows = re.findall(r"^(\w+) +(\S+) +(\w+) +(\S+) +(\d+) +(\d+)$", run.out, re.M)
    return {row[0]: (*row[1:4], int(row[4]), int(row[5])) for row in rows}


def count_passes(machine):
    return forecast(machine, METRICS)["cuda"][3]


def report_in(run):
    return json.loads(run.out[run.out.index('{"version"') :])["reports"][0]


def test_the_program_runs_once_for_each_pass(cuda):
    run = cuda.acu(APPLICATION, METRICS, *cuda_script(f"{ARRAYS} {A} {B} {A} print:a"))
    passes = run.passes[0]
    assert run.status == 0 and passes > 1 and run.passes == [passes] * 3
    assert run.said == ["a = 2"] * passes
    assert [kernel[THREADS] for kernel in run.kernels] == [256, 512, 256]
    assert all(kernel[INSTRUCTIONS] >= 0 for kernel in run.kernels)
    assert not any(kernel.built_from for kernel in run.kernels)
    assert not any(kernel.absences for kernel in run.kernels)
    assert f"Run {passes} of {passes}" in run.err
    assert run.err.count("is a pipe") == run.err.count("terminated") == 1


def test_one_pass_takes_one_run(double, pocl):
    run = double.acu(APPLICATION, f"--metrics={DURATION}", *cuda_script(f"{ARRAYS} {A} print:a"))
    assert (run.said, run.passes) == (["a = 1"], [1])
    run = pocl.acu(APPLICATION, *opencl_script("launch:increment:4096:64 say:done"))
    assert (run.said, run.passes) == (["done"], [1])


def test_each_run_reads_a_file_from_where_the_first_began(double):
    (double.folder / "input").write_text("skipped\nread\n")
    with open(double.folder / "input", "rb", buffering=0) as file:
        file.seek(len("skipped\n"))
        program = ["sh", "-c", f"cat; {shell_words(A)}"]
        run = finish(double.start(ACU, APPLICATION, METRICS, *program, stdin=file), None)
    assert run.said == ["read"] * run.passes[0] and "pipe" not in run.err


def test_filters_count_afresh_and_the_count_ends_each_run(double):
    script = f"{ARRAYS} {A} {B} sync {A} say:late"
    run = double.acu(APPLICATION, METRICS, "-s1", "-c1", *cuda_script(script))
    assert run.status == 0 and run.said == []
    assert [(kernel[THREADS], kernel.absences) for kernel in run.kernels] == [(512, "")]


def test_processes_of_one_name_are_matched_in_their_order(double):
    run = double.acu(APPLICATION, METRICS, "sh", "-c", f"{shell_words(A)}; {shell_words(B)}")
    assert run.status == 0, run.err
    assert [(k[THREADS], k.absences) for k in run.kernels] == [(256, ""), (512, "")]
    assert run.err.count("Connected to process") == 2


@pytest.mark.parametrize(
    "later, place, found, expected",
    [
        (f"{A} {A}", 2, r"\"increment\" \(1,1,1\)x\(256,1,1\)", r"\"increment\" \(2,1,1\)"),
        (A, 2, "missing", r"\"increment\" \(2,1,1\)"),
        (f"{A} {B} {B}", 3, r"\"increment\" \(2,1,1\)", "no more"),
    ],
)
def test_a_strict_mismatch_names_the_launch(double, later, place, found, expected):
    run = double.acu(APPLICATION, METRICS, "--json", *changing(f"{A} {B}", later))
    assert run.status == 1 and "Run 3" not in run.err
    pattern = f"Run 2 .* launch {place} of process scripted .* is {found}.* run had {expected}"
    assert re.search(pattern, run.error)
    report = report_in(run)
    assert report["partial"] and any("Run 2 differs" in note for note in report["notes"])
    assert [kernel["metrics"][THREADS]["value"] for kernel in report["kernels"]] == [256, 512]
    assert "runs ended" in report["kernels"][1]["metrics"][MISSES]["absent"]


def test_relaxed_matching_reports_what_every_run_had(double):
    program = changing(f"{A} {B} {A}", f"{B} {A}")
    run = double.acu(APPLICATION, METRICS, "--app-replay-mode=relaxed", *program)
    assert run.status == 0 and "1 of the first run's 3 launches" in run.err
    assert [(k[THREADS], k.absences) for k in run.kernels] == [(256, ""), (512, "")]


@pytest.mark.parametrize(
    "match, later, status",
    [("name", B, 0), ("grid", f"stream:1 {A}", 0), ("all", f"stream:1 {A}", 1)],
)
def test_what_launches_are_matched_by(double, match, later, status):
    run = double.acu(APPLICATION, METRICS, "--app-replay-match", match, *changing(A, later))
    assert run.status == status and len(run.kernels) == 1


SAVED = ["-o", "r", "--page=details"]


def saved_passes(machine):
    """The lines of progress come too early to know how many runs there will have been."""
    (report,) = json.loads(machine.acu("--json", "-i", "r").out)["reports"]
    return [kernel["passes"] for kernel in report["kernels"]]


def test_a_run_that_fails_is_the_last(double):
    run = double.acu(APPLICATION, *SAVED, METRICS, *changing(A, f"{A} sync exit:7"))
    assert run.status == 7 and saved_passes(double) == [2]
    assert "ended in run 2 of" in run.err and "runs ended" in run.kernels[0].absences
    assert run.kernels[0][THREADS] == 256


def test_an_interruption_keeps_what_was_collected(double):
    process = double.start(ACU, APPLICATION, *SAVED, METRICS, *changing(A, "wait"))
    assert process.stdout.readline().startswith("waiting")
    process.terminate()
    process.wait()
    run = finish(process, None)
    assert run.status == -15 and saved_passes(double) == [1] and "interrupted" in run.err


@pytest.mark.parametrize("mode", [APPLICATION, ROTATE])
def test_without_the_combiner_launches_keep_their_own_pass(double, mode):
    run = double.acu(mode, METRICS, *cuda_script(f"{ARRAYS} {A} print:a"), env=NO_COMBINER)
    assert (run.status, run.said, run.passes) == (0, ["a = 1"], [1])
    assert "libnvperf_host.so is missing" in run.kernels[0].absences


def test_passes_rotate_over_launches_of_one_shape(cuda):
    passes = count_passes(cuda)
    script = f"{ARRAYS} " + f"{A} sync " * (passes + 1) + f"{B} print:a"
    run = cuda.acu(ROTATE, METRICS, *cuda_script(script))
    assert run.status == 0 and run.said == [f"a = {passes + 1}"]
    *first_round, later, other = run.kernels
    assert other.built_from == "" and "more launches of this kernel" in other.absences
    for kernel in first_round:
        assert kernel.built_from == f"{passes} launches of this kernel and shape"
    assert later.built_from == f"{passes + 1} launches of this kernel and shape"
    assert {kernel.absences for kernel in [*first_round, later]} == {""}
    assert run.passes == [*range(1, passes + 1), passes, 1]


def test_launches_keep_their_order_while_they_wait_for_a_round(double):
    turn = f"{A} launch:ncclDevKernel_Sum:a push:R {B} pop sync "
    script = f"{ARRAYS} launch:advance:a {turn * 3} launch:advance:b raise:9"
    double.acu(ROTATE, METRICS, "--hgtx", "-o", "r", *cuda_script(script))
    kernels = report_in(double.acu("-i", "r", "--json"))["kernels"]
    assert [kernel["id"] for kernel in kernels] == list(range(11))
    assert [kernel["passes"] for kernel in kernels[:10]] == [1] + [3, 1, 3] * 3
    assert [bool(kernel["ranges"]) for kernel in kernels[1:10]] == [False, False, True] * 3


def rotated(machine, script, *options, env=None):
    metrics = f"--metrics={DURATION},{THREADS},{INSTRUCTIONS},{HITS},{MISSES}"
    run = machine.acu(ROTATE, metrics, "-o", "r", *options, *cuda_script(script), env=env)
    assert run.status == 0 and "lack some" not in run.err, run.err
    return report_in(machine.acu("-i", "r", "--json"))["kernels"]


def test_a_settled_loop_has_every_value(cuda):
    kernels = rotated(cuda, f"{ARRAYS} {A}:400 {B}:20 {A}:400")
    threads = [kernel["metrics"][THREADS]["value"] for kernel in kernels]
    assert threads == [256] * 400 + [512] * 20 + [256] * 400
    assert all(kernel["metrics"][DURATION]["value"] > 0 for kernel in kernels)


@pytest.mark.parametrize("options, starts", [([], 4), (["--measure-each-launch"], 1)])
def test_a_settled_loop_takes_fast_counters_and_renews_the_slow_ones(double, options, starts):
    turns = (f"fill:a:{x} launch:work_by_first:a:{count}" for x, count in [(7, 1000), (9, 4000)])
    kernels = rotated(double, "alloc:a " + " ".join(turns), *options, env={"DOUBLE_START_LOG": "s"})
    assert len((double.folder / "s").read_text().split()) == starts
    assert [kernels[i]["metrics"][INSTRUCTIONS]["value"] for i in (0, 999, -1)] == [7, 7, 9]


def test_slow_values_are_renewed_whole_although_new_shapes_keep_coming(double):
    def step(number):
        new = f"alloc:c:device:{4096 + 1024 * number} launch:increment:c free:c"
        return f"{new} fill:b:0 launch:work_by_first:b:1200 launch:work_by_first:a:10"

    script = f"{ARRAYS} fill:a:7 {step(0)} {step(1)} fill:a:9 " + " ".join(map(step, range(2, 8)))
    double.acu(ROTATE, METRICS, "-o", "r", *cuda_script(script))
    kernels = report_in(double.acu("-i", "r", "--json"))["kernels"]
    inputs = [x["metrics"][INSTRUCTIONS]["value"] for x in kernels if x["grid"][0] == 1]
    assert inputs[0] == 7 and inputs[-1] == 9 and set(inputs) == {7, 9}


def test_launches_wait_for_a_round_only_while_results_come(double):
    script = cuda_script(f"{ARRAYS} launch:advance:a {B}:20 sync wait")
    acu = double.start(ACU, ROTATE, METRICS, "-o", "r", *script)
    assert acu.stdout.readline().startswith("waiting")
    wait_until(lambda: len(double.acu("-i", "r").kernels) == 21)
    assert finish(acu, "\n").status == 0


def test_replayed_launches_wait_behind_one_that_rotates(double):
    script = f"{ARRAYS} " + f"launch:shout:a fill:b:1 {B}:20 sync " * 3
    run = double.acu(METRICS, *cuda_script(script))
    assert [kernel.name for kernel in run.kernels] == (["shout"] + ["increment"] * 20) * 3
    assert {kernel.absences for kernel in run.kernels} == {""}


def test_a_launch_that_cannot_be_replayed_falls_back_to_rotation(cuda):
    count = count_passes(cuda)
    script = "alloc:a " + "launch:shout:a sync " * count + "alloc:b:device:1024 launch:shout:b"
    run = cuda.acu(METRICS, *cuda_script(f"{script} print:a"))
    assert run.said == ["shout"] * (count + 1) + [f"a = {count}"]
    assert re.search("printf.*; more launches", run.kernels[-1].absences)
    earlier = [(kernel.absences, bool(kernel.built_from)) for kernel in run.kernels[:-1]]
    assert earlier == [("", True)] * count, run.err


def test_every_format_labels_values_of_other_launches(double):
    double.acu(ROTATE, METRICS, "-o", "r", *cuda_script(f"{ARRAYS} {A} sync {A}"))
    label = "2 launches of this kernel and shape"

    def page(*options):
        return double.acu("-i", "r.acurep", *options)

    def table(*options):
        return list(csv.DictReader(page("--csv", *options).out.splitlines()))

    assert [kernel["source_launches"] for kernel in report_in(page("--json"))["kernels"]] == [1, 2]
    remarks = [row for row in table() if row["Rule Name"] == "BuiltFrom"]
    assert [(row["ID"], row["Rule Description"]) for row in remarks] == [("1", label)]
    assert [row["Built From"] for row in table("--page=raw")] == ["", label]
    assert "1 of these" in page("--print-summary=per-kernel").kernels[0].built_from
    assert table("--print-summary=per-kernel")[0]["Combined Invocations"] == "1"
    assert not re.search("kernel.*device", page().out, re.I)


def test_every_format_shows_a_graph(cuda):
    live = cuda.acu("--section=LaunchStats", "-o", "r", "--page=details", *cuda_script(GRAPH))
    (graph,) = live.kernels
    assert (graph.name, graph.grid, graph.workload) == ("graph", None, "graph of 3 kernels")
    assert "a graph has no one launch shape" in graph.absences
    (entry,) = report_in(cuda.acu("-i", "r.acurep", "--json"))["kernels"]
    assert (entry["unit"], entry["kernel_count"], entry["grid"]) == ("graph", 3, None)
    for options in ["--csv"], ["--csv", "--page=raw"], ["--print-summary=per-kernel"]:
        assert graph.workload in cuda.acu("-i", "r.acurep", *options).out


@pytest.mark.parametrize(
    "option, advice",
    [
        ("--kernel-name=increment", "use --graph-profiling node"),
        ("--graph-profiling=none", "--graph-profiling none leaves out"),
    ],
)
def test_an_empty_result_points_at_the_graph(double, option, advice):
    run = double.acu(METRICS, option, *cuda_script(GRAPH))
    assert run.status == 3 and advice in run.err


@pytest.mark.parametrize("mode", ["range", "app-range"])
def test_range_modes_count_ranges_and_ignore_kernel_filters(cuda, mode):
    ranges = "".join(f"push:R {A}:{count} pop sync " for count in (1, 2, 3))
    ignored = ["--hgtx-exclude=R/", "--kernel-name=x", "--kernel-id=::x:", "--samples-per-kernel=1"]
    options = ["--replay-mode", mode, METRICS, "--hgtx-include=R/", "-s1", "-c1", *ignored]
    run = cuda.acu(*options, *cuda_script(f"{ARRAYS} {ranges}"))
    assert run.status == 0, run.err
    (kernel,) = run.kernels
    assert (kernel.name, kernel.workload) == ("R/", "range of 2 kernels")
    # So small a range counts few sectors, and their numbers differ from pass to pass.
    assert not kernel.absences or "outside its possible range" in kernel.absences
    for option in ignored:
        assert f"Option {option[2:].split('=')[0]} is not supported during range" in run.err


@pytest.mark.parametrize(
    "options, hint", [([], "No range was defined"), (["--hgtx-include=R/"], "No range was open")]
)
def test_a_program_without_ranges_is_told_so(double, options, hint):
    run = double.acu("--replay-mode=range", METRICS, *options, *cuda_script(f"{ARRAYS} {A}"))
    assert run.status == 3 and hint in run.err
    assert re.search("1 launch was .*outside", run.err)


def test_opencl_launches_stay_single_in_a_range_mode(pocl):
    run = pocl.acu("--replay-mode=range", *opencl_script("launch:increment:4096:64"))
    assert len(run.kernels) == 1 and "profiled one by one" in run.err


@pytest.mark.parametrize(
    "names, timed", [("other,indirect", [False, True, True]), ("none", [False, False, False])]
)
def test_the_list_of_collectives(double, names, timed):
    script = f"alloc:a point:a {A} sync launch:increment_indirect:a sync launch:ncclDevKernel_Sum:a"
    run = double.acu(METRICS, "--collectives", names, *cuda_script(script))
    assert [THREADS not in kernel.values for kernel in run.kernels] == timed


@pytest.mark.parametrize("mode", ["kernel", "rotate"])
def test_the_watchdog_never_ends_the_programs_own_run(cuda, mode):
    options = [f"--metrics={THREADS}", "--section=LaunchStats", f"--replay-mode={mode}"]
    switches = {"ASIGHT_FEATURE_PC_SAMPLING": "0", "ASIGHT_FEATURE_INSTRUCTION_COUNT": "0"}
    script = cuda_script("alloc:a launch:linger:a print:a")
    run = cuda.acu(*options, "--watchdog=1", *script, env=switches)
    assert (run.status, run.said) == (0, ["a = 1"])


def test_the_watchdog_ends_a_replay_that_hangs_and_keeps_the_report(double):
    script = f"alloc:a {A} sync launch:hang_when_repeated:a sync say:early free:a say:late"
    run = double.acu(METRICS, "--watchdog=1", "--json", *cuda_script(script))
    assert run.status == 1 and "late" not in run.said
    assert re.search('Kernel "hang_when.* --replay-mode range.* --watchdog 0', run.error)
    assert '==WARNING== Kernel "hang_when_repeated"' in run.err
    report = report_in(run)
    assert report["partial"] and report["kernels"][0]["name"] == "increment"


def test_a_replay_that_hangs_ends_though_acu_has_been_killed(double):
    script = f"alloc:a {A} sync launch:hang_when_repeated:a sync free:a say:late"
    acu = double.start(ACU, "--watchdog=2", *cuda_script(script))
    assert any("has not finished" in line for line in iter(acu.stderr.readline, ""))
    acu.kill()
    run = finish(acu)
    assert "was stopped: a replay does not end" in run.err and "late" not in run.said


def test_a_dry_run_foretells_the_passes(cuda):
    passes = cuda.acu(*cuda_script(f"{ARRAYS} {A}")).passes[0]
    rows = forecast(cuda, APPLICATION, "-o", "r", "touch", "started")
    assert rows["cuda"][1:] == ("context", "application", passes, passes + 2)
    assert not list(cuda.folder.glob("r.*")) and not (cuda.folder / "started").exists()


def test_a_dry_run_of_other_routes(double):
    assert forecast(double, METRICS, "--chip=cpu")["opencl"][1] == "none"
    assert forecast(double, "--chip=cpu") == {"opencl": ("cpu", "process", "kernel", 1, 1)}
    assert forecast(double, METRICS, "--chip=ga100")["cuda"][::4] == ("GA100", 1)
    assert forecast(double, METRICS, APPLICATION, env=NO_COMBINER)["cuda"][4] == 1
    refused = double.acu("--dry-run", METRICS, env={"DOUBLE_FAULT": "privilege"})
    assert refused.status == 0 and "No counters on cuda: " in refused.out


def test_a_dry_run_follows_csv_and_json(double):
    def dry_run(*options):
        return double.acu("--dry-run", METRICS, *options, env={"DOUBLE_FAULT": "privilege"}).out

    (chip,) = [x for x in json.loads(dry_run("--json"))["chips"] if x["backend"] == "cuda"]
    assert f"No counters on cuda: {chip['no_counters']}." in dry_run()
    rows = [list(x.values()) for x in csv.DictReader(dry_run("--csv").splitlines())]
    assert [str(value or "") for value in chip.values()] in rows
    assert dry_run("--csv-file=real.csv") == dry_run()
    assert not (double.folder / "real.csv").exists()
