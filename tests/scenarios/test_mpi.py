"""Parallel jobs: ranks and hosts, both ways to start one, and the spread across ranks."""

import csv
import json
import re
import resource
import shlex
import socket

import pytest
from harness import ACU, cuda_script, finish, opencl_script
from jobs import Ring, mpirun

DURATION = "ppu__time_duration.sum"
# On the double, this is the value that the kernel found in its array.
INPUT = "smsp__inst_executed.sum"
HIT_RATE = "lts__t_sector_hit_rate.pct"
ADDITIONS = "sm__sass_thread_inst_executed_op_fadd_pred_on.sum"
ONE_PASS = f"--metrics={DURATION},{INPUT}"
SEVERAL_PASSES = f"{ONE_PASS},{HIT_RATE},{ADDITIONS}"
ONE_LAUNCH = "alloc:a launch:increment:a"
NOBODY = 65534
SPREAD = "--print-summary=ranks"
# Open MPI never frees what its plug-ins allocate, and unloads them before leaks are looked for.
WITH_LEAKS = ["env", "LSAN_OPTIONS=detect_leaks=0"]


def kernels_in(machine, *reports):
    document = json.loads(machine.acu("--json", "-i", *reports).out)
    return [kernel for report in document["reports"] for kernel in report["kernels"]]


def inputs_by_rank(kernels):
    inputs = {}
    for kernel in kernels:
        inputs.setdefault(kernel["rank"], []).append(kernel["metrics"][INPUT]["value"])
    return inputs


def one_after_another(*processes):
    """Each process is its variables and its script."""
    lines = [f"{words} {shlex.join(map(str, cuda_script(x)))}" for words, x in processes]
    return ["sh", "-ec", "\n".join(lines)]


def rank(number, size=4):
    return f"PMI_RANK={number} PMI_SIZE={size}"


def test_acu_around_mpirun_gives_one_report(pocl):
    run = pocl.acu("-o", "r", *mpirun(8), *opencl_script("launch:increment"))
    assert run.status == 0, run.err
    kernels = kernels_in(pocl, "r")
    assert sorted(kernel["id"] for kernel in kernels) == [*range(8)]
    assert sorted(kernel["rank"] for kernel in kernels) == [*range(8)]
    assert {(k["job_size"], k["host"]) for k in kernels} == {(8, socket.gethostname())}
    assert len({kernel["pid"] for kernel in kernels}) == 8


def test_mpirun_around_acu_gives_a_report_for_each_rank(double, serve):
    service = serve(double)
    user = service.user(NOBODY)
    assert user.run(*mpirun(8), ACU, "-o", "r_%p", ONE_PASS, *cuda_script(ONE_LAUNCH)).status == 0
    assert len(set(re.findall(r"session (\d+): granted the lease", service.log))) == 8
    reports = [path.name for path in user.folder.glob("*.acurep")]
    kernels = kernels_in(user, *reports)
    assert [f"r_{kernel['pid']}.acurep" for kernel in kernels] == reports
    assert inputs_by_rank(kernels) == {number: [0] for number in range(8)}

    run = user.acu("-i", *reports)
    assert re.search(r"across 8 ranks\n(.*\n){3}increment .*( +2024.00){3} +0 +0 +8\n", run.out)
    assert "--print-summary ranks" in run.err


@pytest.mark.parametrize("form, with_mpi", [("merged", False), ("separate", True)])
def test_ranks_that_wait_for_each_other_share_a_device(double, serve, form, with_mpi):
    ring, acu = Ring(3, 2, with_mpi), [ACU, "-o", "r_%p", SEVERAL_PASSES]
    if form == "merged":
        machine, start = double, [*acu, *ring.launcher]
    else:
        machine, start = serve(double).user(NOBODY), [*ring.launcher, *acu, *WITH_LEAKS]
    run = machine.run(*start, *ring.program)
    assert run.status == 0 and sorted(run.said) == ring.output, run.err
    kernels = kernels_in(machine, *machine.folder.glob("r_*.acurep"))
    assert all(kernel["passes"] > 1 for kernel in kernels)
    assert inputs_by_rank(kernels) == {r: [ring.value(r, 0), ring.value(r, 1)] for r in range(3)}


def whole_reports(machine):
    paths = sorted(machine.folder.glob("r_*.acurep"))
    reports = json.loads(machine.acu("--json", "-i", *paths).out)["reports"]
    assert [report["partial"] for report in reports] == [None] * len(paths)
    return reports


def test_a_rank_that_launches_nothing_leaves_its_job_alone(double):
    program = shlex.join(map(str, cuda_script(f"sleep:500 {ONE_LAUNCH}")))
    script = f'[ "$OMPI_COMM_WORLD_RANK" = 1 ] || {program}'
    name = "r_%q{OMPI_COMM_WORLD_RANK}"
    run = double.run(*mpirun(3), ACU, "-o", name, ONE_PASS, "sh", "-c", script)
    assert run.status == 0, run.err
    assert [len(report["kernels"]) for report in whole_reports(double)] == [1, 0, 1]


def test_application_replay_goes_on_with_a_rank_that_launches_nothing(double):
    program = shlex.join(map(str, cuda_script(ONE_LAUNCH)))
    rank = "$OMPI_COMM_WORLD_RANK"
    job = ["sh", "-c", f"echo >>runs_{rank}; [ {rank} = 1 ] || {program}"]
    acu = [ACU, "--replay-mode=application", SEVERAL_PASSES, "-o"]
    run = double.run(*acu, "r_all", *mpirun(3), *job)
    assert run.status == 0 and min(run.passes) > 1, run.err
    (report,) = whole_reports(double)
    assert inputs_by_rank(report["kernels"]) == {0: [0], 2: [0]}
    assert {(double.folder / f"runs_{x}").read_text() for x in range(3)} == {"\n" * run.passes[0]}


def test_inside_a_job_application_replay_gives_way_to_kernel_replay(double, serve):
    ring, user = Ring(2, 1, with_mpi=True), serve(double).user(NOBODY)
    acu = [ACU, "--replay-mode=application", SEVERAL_PASSES, "-o", "r_%q{OMPI_COMM_WORLD_RANK}"]
    program = [*WITH_LEAKS, *ring.program]
    run = user.run(*mpirun(1), *acu, *program, ":", "-np", 1, *acu, "-k", "none", *program)
    assert run.status == 0 and sorted(run.said) == ring.output, run.err
    assert min(run.passes) > 1 and "kernels are replayed instead" in run.err
    assert [len(report["kernels"]) for report in whole_reports(user)] == [1, 0]


def test_under_top_a_rank_without_kernels_joins_the_second_run(double):
    program = shlex.join(map(str, cuda_script(f"sleep:300 {ONE_LAUNCH}")))
    rank = "$OMPI_COMM_WORLD_RANK"
    script = f"echo >>runs_{rank}; [ {rank} = 1 ] || {program}"
    acu = [ACU, "--top=1", "-o", "r_%q{OMPI_COMM_WORLD_RANK}", ONE_PASS]
    run = double.run(*mpirun(3), *acu, "sh", "-c", script)
    assert run.status == 0, run.err
    assert [len(report["kernels"]) for report in whole_reports(double)] == [1, 0, 1]
    assert [(double.folder / f"runs_{x}").read_text() for x in range(3)] == ["\n\n"] * 3


def test_under_top_a_rank_runs_twice_whatever_it_can_profile(double):
    def top(*arguments, **more):
        return double.acu("--top=1", ONE_PASS, *arguments, env={"PMIX_RANK": "1", **more})

    run = top("echo", "ran", ACU_SOCKET="absent.sock")
    assert (run.status, run.out) == (0, "ran\nran\n") and "Cannot reach acud" in run.err
    run = top("-k", "other", *cuda_script(f"{ONE_LAUNCH} say:ran"))
    assert (run.status, run.said.count("ran"), run.kernels) == (0, 2, [])

    only_later = '[ -e ran ] && exec "$@"; touch ran'
    run = top("sh", "-c", only_later, "-", *cuda_script(ONE_LAUNCH))
    assert (run.status, run.kernels) == (0, [])
    assert top("sh", "-c", "exit 7").status == 7


def test_ranks_that_reach_the_launch_count_finish_their_job(double, serve):
    ring, user = Ring(3, 2, with_mpi=True), serve(double).user(NOBODY)
    acu = [ACU, "-o", "r_%p", "-c", 1, SEVERAL_PASSES]
    run = user.run(*ring.launcher, *acu, *WITH_LEAKS, *ring.program)
    assert run.status == 0 and sorted(run.said) == ring.output, run.err
    kernels = [kernel for report in whole_reports(user) for kernel in report["kernels"]]
    assert inputs_by_rank(kernels) == {r: [ring.value(r, 0)] for r in range(3)}


@pytest.mark.parametrize(
    "variables, has_others",
    [
        ("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", True),
        ("RANK=0 LOCAL_RANK=0 WORLD_SIZE=2", True),
        ("PMIX_RANK=7", True),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", False),
        ("SLURM_PROCID=0 SLURM_NTASKS=8", False),
    ],
)
def test_only_one_of_several_ranks_keeps_acus_failures_to_itself(double, variables, has_others):
    def acu(*arguments, **more):
        return double.acu(*arguments, env={**dict(x.split("=") for x in variables.split()), **more})

    assert acu(ONE_PASS, "true").status == (0 if has_others else 3)
    assert acu(ONE_PASS, "sh", "-c", "exit 7").status == 7

    script = cuda_script(f"{ONE_LAUNCH}:2 sync sleep:300 say:finished")
    assert ("finished" in acu("-c", 1, ONE_PASS, *script).said) == has_others
    assert "terminated by acu" in acu("-c", 1, "--kill=yes", ONE_PASS, *script).err

    run = acu(ONE_PASS, "echo", "ran", ACU_SOCKET="absent.sock")
    assert (run.status, run.out) == ((0, "ran\n") if has_others else (1, ""))
    assert "==ERROR== Cannot reach acud" in run.err


def test_two_ranks_never_write_one_report(double):
    first = double.start(ACU, "-f", "-o", "r", ONE_PASS, *cuda_script(f"{ONE_LAUNCH} wait"))
    first.stdout.readline()
    assert "Another acu is writing r.acurep" in double.acu("-f", "-o", "r", "true").error
    assert finish(first, "\n").status == 0 and len(kernels_in(double, "r")) == 1


@pytest.mark.parametrize(
    "name, expected",
    [
        ("r", ["r", "r.rank1"]),
        ("r_%q{JOB}", ["r_9", "r_9.rank1"]),
        ("r_%q{PMI_RANK}", ["r_0", "r_1"]),
        ("r_%i", ["r_1", "r_2"]),
    ],
)
def test_a_later_rank_replaces_no_file_of_an_earlier_one(double, name, expected):
    for number in "01":
        variables = {"PMI_RANK": number, "PMI_SIZE": "2", "JOB": "9"}
        options = ["-f", "-o", name, "--csv-file=page.csv", "--log-file=/dev/null", ONE_PASS]
        assert double.acu(*options, *cuda_script(ONE_LAUNCH), env=variables).status == 0
    assert [kernel["rank"] for kernel in kernels_in(double, *expected)] == [0, 1]
    assert sorted(x.name for x in double.folder.glob("*.csv")) == ["page.csv", "page.rank1.csv"]


@pytest.mark.parametrize("other, warns", [("77", False), ("78", True)])
def test_only_the_ranks_of_another_job_get_a_warning(double, other, warns):
    def variables(number, launch):
        return {"PMIX_RANK": number, "PMIX_NAMESPACE": launch}

    neighbour = double.start(*cuda_script("alloc:a wait"), env=variables("1", other))
    neighbour.stdout.readline()
    run = double.acu(ONE_PASS, *cuda_script(ONE_LAUNCH), env=variables("0", "77"))
    assert finish(neighbour, "\n").status == 0 and len(run.kernels) == 1
    assert ("Applications running" in run.err) == warns


@pytest.mark.parametrize("on_host, is_partial", [(2, True), (4, False)])
def test_ranks_of_a_launcher_without_a_hook_are_missed_if_elsewhere(double, on_host, is_partial):
    job = one_after_another(*((f"{rank(x)} MPI_LOCALNRANKS={on_host}", ONE_LAUNCH) for x in (0, 1)))
    double.acu("-o", "r", ONE_PASS, *job)
    assert ("these are missing: 2-3" in double.acu("-i", "r").err) == is_partial


def test_mpirun_still_finds_a_program_in_its_folder_and_runs_the_users_fork_agent(double):
    program = double.folder / "program"
    program.write_text(
        f"#!/bin/sh\necho $WORD; exec {shlex.join(map(str, cuda_script(ONE_LAUNCH)))}"
    )
    program.chmod(0o755)
    assert len(double.acu(ONE_PASS, *mpirun(2), "program").kernels) == 2
    agent = {"OMPI_MCA_orte_fork_agent": "env WORD=kept"}
    assert double.acu(ONE_PASS, *mpirun(2), "./program", env=agent).said == ["kept"] * 2


def test_a_session_and_its_report_carry_the_job_and_the_pod(double, serve):
    user = serve(double).user(NOBODY)
    variables = {"SLURM_JOB_ID": "12", "SLURM_STEP_ID": "3", "POD_NAME": "train-0"}
    job = user.start(ACU, "-o", "r", ONE_PASS, *cuda_script(f"{ONE_LAUNCH} wait"), env=variables)
    job.stdout.readline()
    assert "job 12.3, pod train-0" in user.acu("--status").out
    assert finish(job, "\n").status == 0
    (kernel,) = kernels_in(user, "r")
    assert [kernel[x] for x in ("slurm_job", "slurm_step", "pod")] == ["12", "3", "train-0"]


def test_the_rank_comes_from_the_innermost_launcher(double):
    slurm = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2"
    expected = {
        "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=3": (3, 4),
        f"{slurm} PMI_RANK=5 PMI_SIZE=6": (5, 6),
        "PMIX_RANK=7": (7, None),
        slurm: (1, 2),
        f"{slurm} RANK=9 LOCAL_RANK=1 WORLD_SIZE=16": (9, 16),
        "RANK=2 WORLD_SIZE=3": (2, 3),
        "SLURM_PROCID=0 SLURM_NTASKS=8": (None, None),
        "RANK=captain": (None, None),
        f"{slurm} PMI_RANK=-1": (None, None),
        "PMI_RANK=4 PMI_SIZE=4": (None, None),
    }
    job = one_after_another(*((variables, ONE_LAUNCH) for variables in expected))
    run = double.acu("-o", "r", f"--metrics={DURATION}", *job)
    assert [(k["rank"], k["job_size"]) for k in kernels_in(double, "r")] == [*expected.values()]
    assert re.findall("no rank: (.*)", run.err) == [
        "PMI_RANK is '-1', not a number from 0 to 2147483647.",
        "PMI_RANK is '4', not a number from 0 to 3.",
    ]


def test_every_format_shows_the_rank(double):
    job = one_after_another((rank(2), ONE_LAUNCH), ("", ONE_LAUNCH))
    text = double.acu("-o", "r", "--page=details", f"--metrics={DURATION}", *job).out
    host = socket.gethostname()
    assert re.findall(r"^\[\d+\] (.*)", text, re.M) == [
        f"scripted@{host} (rank 2 of 4)",
        f"scripted@{host}",
    ]
    long = list(csv.reader(double.acu("-i", "r", "--csv").out.splitlines()))
    assert {len(row) for row in long} == {19}
    assert [(row[0], row[-1]) for row in long if row[-3] == "Rank"] == [("0", "2 of 4")]
    wide = csv.DictReader(double.acu("-i", "r", "--csv", "--page=raw").out.splitlines())
    assert [(row["Host Name"], row["Rank"]) for row in wide] == [(host, "2"), (host, "")]


@pytest.fixture
def uneven(double):
    """The mean inputs of `increment` are 0.5, 2 and 0 for the ranks 0, 1 and 3."""
    first = [(rank(1), f"{ONE_LAUNCH}:5"), (rank(0), f"{ONE_LAUNCH}:2 launch:advance:a")]
    second = [(rank(3), ONE_LAUNCH), ("", f"{ONE_LAUNCH}:9")]
    for name, processes in {"first": first, "second": second}.items():
        assert double.acu("-o", name, ONE_PASS, *one_after_another(*processes)).status == 0
    return double


def test_the_spread_in_each_format(uneven):
    options = [SPREAD, "-i", "second", "first"]
    run = uneven.acu(*options)
    assert "3 of 3 ranks\n    Invocations: 8, 1 to 5 for each rank\n" in run.out
    assert re.search(rf"{INPUT} +inst +0 +0.83 +2 +3 +1 +3\n", run.out)
    assert "1 of 3 ranks" in run.out and "Ranks without it: 1,3\n" in run.out
    assert "no rank (launches: 9)" in run.err and "4 ranks, these are in no report: 2." in run.err

    rows = csv.DictReader(uneven.acu(*options, "--csv").out.splitlines())
    columns = "Ranks", "Mean", "Minimum Rank", "Maximum Rank", "Most Invocations", "Ranks Without"
    assert [[row[x] for x in columns] for row in rows if row["Metric Name"] == INPUT] == [
        ["3", "0.83", "3", "1", "5", ""],
        ["1", "2", "0", "0", "1", "1,3"],
    ]

    document = json.loads(uneven.acu(*options, "--json").out)
    increment, advance = document["spread"]
    assert document["ranks"] == [0, 1, 3] and advance["ranks_without"] == [1, 3]
    assert increment["metrics"][INPUT] == {
        **{"count": 3, "unit": "inst", "minimum_rank": 3, "maximum_rank": 1},
        **{"minimum": 0, "mean": pytest.approx(2.5 / 3), "maximum": 2},
    }

    twice = ["-i", "first", "first"]
    assert "count once for each: 0-1." in uneven.acu(SPREAD, *twice).err
    assert "across" not in uneven.acu(*twice).out


def test_a_spread_needs_ranks_but_no_descriptor_for_each_report(double):
    double.acu("-o", "r", ONE_PASS, *cuda_script(ONE_LAUNCH))
    assert "No process has a rank" in double.acu(SPREAD, "-i", "r").error

    def allow_few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    run = double.acu("-i", *["r"] * 100, preexec_fn=allow_few_files)
    assert run.status == 0 and len(run.kernels) == 100


def test_application_replay_matches_ranks_that_start_in_another_order(double):
    processes = [(rank(0, 2), ONE_LAUNCH), (rank(1, 2), f"{ONE_LAUNCH}:2")]
    first, later = (one_after_another(*order)[2] for order in (processes, processes[::-1]))
    job = ["sh", "-c", f"if [ -e ran ]; then {later}; else touch ran; {first}; fi"]
    run = double.acu("-o", "r", "--replay-mode=application", SEVERAL_PASSES, *job)
    assert run.status == 0 and min(run.passes) > 1, run.err
    assert inputs_by_rank(kernels_in(double, "r")) == {0: [0], 1: [0, 1]}
