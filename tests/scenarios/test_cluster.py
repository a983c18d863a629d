"""Jobs on several hosts, under the real Open MPI and the real Slurm."""

import json
import os
import re
import shlex
import signal
import time

import pytest
from cgroups import Group
from cluster import OpenMpi, Slurm
from harness import ACU, Machine, cuda_script, finish, needs_plain_build, opencl_script
from jobs import Ring
from service import process_status, wait_until, with_device_node

INPUT = "smsp__inst_executed.sum"
ONE_PASS = f"--metrics={INPUT}"
SEVERAL_PASSES = f"{ONE_PASS},lts__t_sector_hit_rate.pct"
ONE_LAUNCH = cuda_script("alloc:a launch:increment:a")
WITH_LEAKS = ["env", "LSAN_OPTIONS=detect_leaks=0"]
HOSTS = {0: "alpha", 1: "alpha", 2: "beta", 3: "beta"}


@pytest.fixture(scope="module")
def open_mpi():
    with OpenMpi() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def slurm():
    with Slurm() as cluster:
        yield cluster


def report_of(machine, name="r"):
    (report,) = json.loads(machine.acu("--json", "-i", name).out)["reports"]
    return report


def files_in(machine):
    return sorted(path.name for path in machine.folder.glob("*.acurep"))


def across(cluster, machine, options, *program, **login):
    (machine.folder / "beta").mkdir(exist_ok=True)
    own = {"DOUBLE_COUNTER_LOCK": machine.folder / "beta/counters", **login}
    mpirun = cluster.mpirun({**machine.environment, **own})
    return machine.run(*cluster.alpha.enter(machine.folder), ACU, *options, *mpirun, *program)


def only_on(ranks, command, variable="OMPI_COMM_WORLD_RANK"):
    return [
        "sh",
        "-c",
        f"case ${variable} in [{ranks}]) exec {shlex.join(map(str, command))}; esac",
    ]


def test_one_report_holds_the_ranks_of_two_hosts(open_mpi, double):
    ring = Ring(4, 2, with_mpi=True)
    run = across(open_mpi, double, ["-o", "r", SEVERAL_PASSES], *WITH_LEAKS, *ring.program)
    assert run.status == 0 and sorted(run.said) == ring.output, run.err
    assert "Merged the report of host beta" in run.err and "WARNING" not in run.err
    report = report_of(double)
    assert report["partial"] is None and files_in(double) == ["r.acurep"]
    assert sorted(kernel["id"] for kernel in report["kernels"]) == [*range(8)]
    for rank, host in HOSTS.items():
        kernels = [kernel for kernel in report["kernels"] if kernel["rank"] == rank]
        assert [(k["host"], k["metrics"][INPUT]["value"]) for k in kernels] == [
            (host, ring.value(rank, turn)) for turn in range(2)
        ]
    assert "4 of 4 ranks" in double.acu("--print-summary=ranks", "-i", "r").out


def test_another_hosts_source_counters_keep_their_code(open_mpi, double):
    def page(kernel, *command):
        double.acu("-fo", "alone", "--import-source=yes", *command)
        return [double.acu("--page=source", "-k", kernel, "-i", x).out for x in ("alone", "r")]

    other = cuda_script("alloc:a launch:advance:a")
    script = f"{only_on('0', other)[2]}; {only_on('3', ONE_LAUNCH)[2]}"
    run = across(open_mpi, double, ["-o", "r", "--import-source=yes"], "sh", "-c", script)
    assert run.status == 0 and report_of(double)["partial"] is None, run.err
    for alone, merged in page("advance", *other), page("increment", *ONE_LAUNCH):
        assert len(alone.splitlines()) > 10 and alone.split("\n", 1)[1] in merged


def test_a_trace_and_top_cover_both_hosts(open_mpi, pocl):
    program = opencl_script("launch:increment launch:increment sync")
    run = across(open_mpi, pocl, ["--page=trace", "--json", "--trace-kinds=kernel"], *program)
    events = json.loads(run.out)["events"]
    assert sorted((e["rank"], e["host"], e["name"]) for e in events) == [
        (rank, host, "increment") for rank, host in HOSTS.items() for _ in range(2)
    ]
    run = across(open_mpi, pocl, ["--top=1", "-o", "r"], *only_on("2", program))
    (kernel,) = report_of(pocl)["kernels"]
    assert kernel["host"] == "beta" and kernel["metrics"]["trace__rank"]["value"] == 1
    assert files_in(pocl) == ["r.acurep"]


def test_under_application_replay_other_hosts_replay_kernels(open_mpi, double):
    options = ["-o", "r", "--replay-mode=application", SEVERAL_PASSES]
    run = across(open_mpi, double, options, *ONE_LAUNCH)
    report = report_of(double)
    assert run.status == 0 and report["partial"] is None, run.err
    assert sorted((k["rank"], k["passes"]) for k in report["kernels"]) == [(r, 2) for r in HOSTS]


def test_a_host_without_the_folder_keeps_its_report_and_the_merged_one_is_partial(open_mpi, double):
    private = double.folder / "private"
    private.mkdir()
    open_mpi.beta.run("mount", "-t", "tmpfs", "own", private)
    run = across(open_mpi, double, ["-o", "private/r", ONE_PASS], *ONE_LAUNCH)
    assert run.status == 0 and "does not share the folder" in run.err
    assert "4 ranks, these are missing: 2-3" in report_of(double, "private/r")["partial"]

    script = 'for x in *.acurep; do flock "$x" "$0" --json -i "$x"; done'
    (left,) = json.loads(double.run(*open_mpi.beta.enter(private), "sh", "-c", script, ACU).out)[
        "reports"
    ]
    assert sorted(kernel["rank"] for kernel in left["kernels"]) == [2, 3]
    open_mpi.beta.run("umount", private)


def test_ranks_that_acu_was_kept_from_make_the_report_partial(open_mpi, double):
    across(open_mpi, double, ["-o", "r", "--hosts=local", ONE_PASS], *ONE_LAUNCH)
    assert "these are missing: 2-3" in report_of(double)["partial"]


def test_a_host_without_acud_lets_its_ranks_run(open_mpi, double):
    program = cuda_script("alloc:a launch:increment:a say:ran")
    run = across(open_mpi, double, ["-o", "r", ONE_PASS], *program, ACU_SOCKET="absent.sock")
    assert run.status == 0 and run.said == ["ran"] * 4
    assert "ranks on beta are not profiled: Cannot reach acud" in report_of(double)["partial"]


def test_another_hosts_filters_explain_an_empty_result(open_mpi, double):
    run = across(open_mpi, double, ["-k", "incremnt", ONE_PASS], *only_on("3", ONE_LAUNCH))
    assert run.status == 3 and "The nearest name is increment" in run.err


def test_a_rank_that_fails_on_another_host_ends_the_job(open_mpi, double):
    script = "[ $OMPI_COMM_WORLD_RANK = 2 ] && exit 7; exec sleep 1000"
    assert across(open_mpi, double, ["-o", "r"], "sh", "-c", script).status == 7
    assert files_in(double) == ["r.acurep"]


def test_each_host_uses_its_own_service(open_mpi, double, serve):
    alpha, beta = serve(double), serve(double)
    mpirun = open_mpi.mpirun(beta.environment)
    user = alpha.user(0)
    command = [ACU, "-o", "r", ONE_PASS, *mpirun, *ONE_LAUNCH]
    run = user.run(*open_mpi.alpha.enter(user.folder), *command)
    assert run.status == 0 and "WARNING" not in run.err, run.err
    assert len(report_of(user)["kernels"]) == 4
    for service in alpha, beta:
        assert len(set(re.findall(r"session (\d+): granted the lease", service.log))) == 1


def test_an_interrupted_job_keeps_what_each_host_has(open_mpi, double):
    mpirun = open_mpi.mpirun(double.environment)
    program = cuda_script("alloc:a launch:increment:a sync say:ready sleep:600000")
    acu = [ACU, "-o", "r", "--metrics=gpu__time_duration.sum,sm__threads_launched.sum"]
    job = double.start(*open_mpi.alpha.enter(double.folder), *acu, *mpirun, *program)
    assert [job.stdout.readline() for _ in HOSTS] == ["ready\n"] * 4
    job.terminate()
    finish(job)
    report = report_of(double)
    assert "interrupted" in report["partial"] and files_in(double) == ["r.acurep"]
    assert sorted(kernel["rank"] for kernel in report["kernels"]) == [*HOSTS]


def under(slurm, host, machine, *command, **more):
    return machine.run(*host.enter(machine.folder), *command, env={**slurm.environment, **more})


@pytest.mark.parametrize("place", ["node", "login"])
def test_acu_around_srun_gives_one_report_with_the_job_and_the_step(slurm, double, place):
    job = [
        "sh",
        "-c",
        'echo $SLURM_JOB_ID; exec "$@"',
        "-",
        *only_on("02", ONE_LAUNCH, "SLURM_PROCID"),
    ]
    run = under(slurm, getattr(slurm, place), double, ACU, "-o", "r", ONE_PASS, "srun", "-n3", *job)
    assert run.status == 0 and "WARNING" not in run.err, run.err
    (job_id,) = set(run.said)
    report = report_of(double)
    assert report["partial"] is None and files_in(double) == ["r.acurep"]
    fields = "rank", "job_size", "host", "slurm_job", "slurm_step"
    assert sorted([k[x] for x in fields] for k in report["kernels"]) == [
        [rank, 3, "beta", job_id, "0"] for rank in (0, 2)
    ]
    assert f"@beta (rank 2 of 3) in job {job_id}.0\n" in double.acu("-i", "r").out


def test_a_login_node_needs_no_device_and_the_users_prolog_still_runs(slurm, double):
    prolog = double.folder / "prolog"
    prolog.write_text("#!/bin/sh\necho export GREETING=hello\n")
    prolog.chmod(0o755)
    bare = Machine(double.folder, OCL_ICD_VENDORS=double.folder, SLURM_TASK_PROLOG=prolog)
    names = "LD_LIBRARY_PATH", "ACU_CUPTI_LIBRARY", "DOUBLE_COUNTER_LOCK", "ACU_SOCKET"
    names += "ASAN_OPTIONS", "LSAN_OPTIONS", "LD_PRELOAD", "ACU_CONFIG", "XDG_STATE_HOME"
    export = "--export=" + ",".join(f"{x}={double.environment.get(x, '')}" for x in names)
    job = ["/bin/sh", "-c", 'echo $GREETING; exec "$@"', "-", *ONE_LAUNCH]
    assert "Nothing on this machine" in under(slurm, slurm.login, bare, ACU, "true").error
    run = under(slurm, slurm.login, bare, ACU, "-o", "r", ONE_PASS, "srun", export, "-n2", *job)
    assert run.status == 0 and run.said == ["hello"] * 2, run.err
    report = report_of(double)
    assert report["partial"] is None and len(report["kernels"]) == 2


def test_a_script_in_an_allocation_has_each_of_its_steps_profiled(slurm, double):
    step = f"srun -n2 {shlex.join(map(str, ONE_LAUNCH))}"
    acu = [ACU, "-o", "r", ONE_PASS, "sh", "-c", f"{step}; {step}"]
    assert under(slurm, slurm.login, double, "salloc", "-n2", *acu).status == 0
    report = report_of(double)
    assert report["partial"] is None and report["slurm_job"] == report["kernels"][0]["slurm_job"]
    assert sorted((k["slurm_step"], k["rank"]) for k in report["kernels"]) == [
        (step, rank) for step in "01" for rank in (0, 1)
    ]


def test_srun_around_acu_gives_each_rank_its_own_report_and_no_warning(slurm, double):
    program = cuda_script("alloc:a sleep:300 launch:increment:a sync sleep:300")
    for _ in range(2):
        run = under(
            slurm,
            slurm.node,
            double,
            "srun",
            "-n3",
            ACU,
            "-fo",
            "r",
            "--metrics=gpu__time_duration.sum",
            *program,
        )
        assert run.status == 0 and "WARNING" not in run.err, run.err
    names = ["r.acurep", "r.rank1.acurep", "r.rank2.acurep"]
    assert files_in(double) == names
    assert [report_of(double, name)["kernels"][0]["rank"] for name in names] == [0, 1, 2]


@pytest.mark.parametrize("place", ["node", "login"])
def test_tasks_with_devices_of_their_own_each_get_those_counters(slurm, double, serve, place):
    """The double's node has the numbers of /dev/full, which acu and even tasks may not open."""
    user = serve(double, prefix=with_device_node(0o666, minor=7)).user(0)
    program = cuda_script("alloc:a sleep:300 launch:increment:a sync sleep:300")
    with Group("devices") as without, Group("devices") as with_device:
        without.write("devices.deny", "c 1:7 rwm")
        groups = {f"GROUP_OF_TASK_{x}": (without, with_device)[x % 2].folder for x in range(4)}
        acu = [*without.prefix, ACU, "-o", "r", ONE_PASS]
        run = under(slurm, getattr(slurm, place), user, *acu, "srun", "-n4", *program, **groups)
    report = report_of(user)
    assert run.status == 0 and report["partial"] is None, run.err
    assert files_in(user) == ["r.acurep"] and "running on device" not in run.err
    assert sorted(
        (k["rank"], k["metrics"].get(INPUT, {}).get("value")) for k in report["kernels"]
    ) == [(0, None), (1, 0), (2, None), (3, 0)]


def test_the_tasks_of_srun_get_locked_clocks_and_device_wide_counters(slurm, double, serve):
    service = serve(double, "[access]\nclocks = *\ndevice-counters = *")
    user = service.user(0)
    acu = [ACU, "-o", "r", ONE_PASS, "--clock-control=base", "--counter-access=device"]
    run = under(slurm, slurm.login, user, *acu, "srun", "-n1", *ONE_LAUNCH)
    assert run.status == 0 and "WARNING" not in run.err, run.err
    assert [k["metrics"][INPUT]["value"] for k in report_of(user)["kernels"]] == [0]
    assert (service.shared / "clocks").read_text().endswith("lock 1\nreset 1\n")


def test_a_launch_count_lets_the_tasks_of_srun_finish(slurm, double):
    program = cuda_script("alloc:a launch:increment:a:3 sync say:finished")
    run = under(slurm, slurm.node, double, ACU, "-c1", "-o", "r", ONE_PASS, "srun", "-n2", *program)
    assert (run.status, run.said) == (0, ["finished"] * 2), run.err
    assert len(report_of(double)["kernels"]) == 1


def test_a_job_whose_ranks_all_miss_acu_is_partial(slurm, double):
    srun = "srun", "--task-prolog=/bin/true", "-n2", "true"
    run = under(slurm, slurm.login, double, ACU, "-o", "r", ONE_PASS, *srun)
    assert "No rank of the job has reached acu" in report_of(double)["partial"]
    assert "cleared environment" not in run.err


@pytest.mark.parametrize("shape", ["script", "around srun", "from the login node"])
def test_a_job_that_slurm_suspends_gives_the_counters_back(slurm, double, serve, shape):
    service = serve(double)
    user = service.user(0)
    rounds = "launch:increment:a sync sleep:20 " * 200
    program = cuda_script(f"alloc:a launch:increment:a sync say:up {rounds} print:a")
    acu = [ACU, "-o", "r", ONE_PASS]
    script = ["srun", "-u", "sh", "-c", '"$@"; true', "-", *acu, *program]
    command = script if shape == "script" else [*acu, "srun", "-u", *program]
    host = slurm.login if "login" in shape else slurm.node
    job = user.start(*host.enter(user.folder), *command, env=slurm.environment)
    assert job.stdout.readline() == "up\n"
    job_id = slurm.ask("squeue", "-ho", "%i", "--states=running")
    slurm.ask("scontrol", "suspend", job_id)
    try:
        time.sleep(2.5)
        assert service.states("leases") == []
        other = service.user(61002).acu(ONE_PASS, *ONE_LAUNCH)
        assert [kernel.values.get(INPUT) for kernel in other.kernels] == [0], other.err
    finally:
        slurm.ask("scontrol", "resume", job_id)
    assert finish(job).said == ["a = 201"]
    assert [k["metrics"][INPUT]["value"] for k in report_of(user)["kernels"]] == [*range(201)]


def test_ctrl_z_gives_the_counters_back_on_every_host(open_mpi, double, serve):
    alpha, beta = serve(double), serve(double)
    user = alpha.user(0)
    program = cuda_script("alloc:a " + "launch:increment:a sync sleep:100 " * 40)
    command = ACU, "-o", "r", ONE_PASS, *open_mpi.mpirun(beta.environment, "alpha:1,beta:1")
    job = user.start(*open_mpi.alpha.enter(user.folder), *command, *program, process_group=0)
    wait_until(lambda: beta.states("leases") == ["holds"])
    os.killpg(job.pid, signal.SIGTSTP)
    try:
        wait_until(lambda: process_status(job.pid)["State"].startswith("T"))
        wait_until(lambda: alpha.states("leases") == beta.states("leases") == [])
    finally:
        os.killpg(job.pid, signal.SIGCONT)
    assert finish(job).status == 0 and len(report_of(user)["kernels"]) == 80
    assert not list(user.folder.glob("acu-*"))


@needs_plain_build
@pytest.mark.parametrize("limit, is_profiled", [(512, True), (280, False)])
def test_a_task_never_waits_for_the_session_that_started_it(
    slurm, double, serve, limit, is_profiled
):
    user = serve(double, prefix=with_device_node(0o666, minor=7)).user(0)
    with Group("devices") as without, Group("memory") as job:
        without.write("devices.deny", "c 1:7 rwm")
        job.limit_memory(limit)
        start = *slurm.node.enter(user.folder), *job.prefix, *without.prefix
        environment = {**slurm.environment, "GROUP_OF_TASK_0": str(job.folder)}
        user.run(*start, ACU, "-o", "r", ONE_PASS, "srun", "-n1", *ONE_LAUNCH, env=environment)
    report = report_of(user)
    has_counters = ["value" in x["metrics"][INPUT] for x in report["kernels"]]
    assert (has_counters, report["partial"] is None) == ([is_profiled], is_profiled)
