"""A job that does not run keeps nobody from the counters, or is named if it does."""

import os
import re
import shutil
import signal
import time

import pytest
from cgroups import Group
from harness import ACU, cuda_script, double_machine, finish, needs_plain_build
from holding import ALICE, BOB, METRICS, THREE, hold, inputs
from replay_checks import INPUT, THROUGHPUT
from service import process_status, wait_until, with_device_node


def is_stopped(pid):
    return process_status(pid)["State"].startswith("T")


def press_ctrl_z(acu, target):
    os.killpg(acu.pid, signal.SIGTSTP)
    wait_until(lambda: is_stopped(acu.pid) and is_stopped(target))


@pytest.mark.parametrize("has_service", [True, False])
def test_ctrl_z_gives_the_counters_back_first(double, serve, has_service):
    service = serve(double)
    alice, bob = (service.user(ALICE), service.user(BOB)) if has_service else (double, double)
    holder, target = hold(alice, process_group=0)
    press_ctrl_z(holder, target)
    assert service.states("leases") == []
    other = bob.acu(METRICS, *THREE)
    assert inputs(other) == [0, 1, 2] and "waits for" not in other.err

    os.killpg(holder.pid, signal.SIGCONT)
    run = finish(holder, "\n")
    assert (run.said, inputs(run)) == (["a = 2"], [0, 1]) and "lease" not in run.err


def test_a_busy_program_is_suspended_again_and_again_and_loses_nothing(double, serve):
    service = serve(double)
    script = cuda_script("alloc:a wait " + "launch:increment:a:2 sync sleep:10 " * 60 + "wait")
    process = service.user(ALICE).start(ACU, METRICS, *script, process_group=0)
    target = int(process.stdout.readline().split()[1])
    process.stdin.write("\n")
    process.stdin.flush()
    for _ in range(3):
        wait_until(lambda: service.states("leases") == ["holds"])
        press_ctrl_z(process, target)
        assert inputs(service.user(BOB).acu(METRICS, *THREE)) == [0, 1, 2]
        os.killpg(process.pid, signal.SIGCONT)
    assert inputs(finish(process, "\n")) == list(range(120))


def test_a_session_that_is_ended_while_acu_is_suspended_loses_nothing(double, serve):
    """Under application replay acud holds every launch, here more than a socket takes."""
    service = serve(double)
    alice = service.user(ALICE)
    script = cuda_script("alloc:a launch:increment:a:3000 sync wait print:a")
    options = f"{METRICS},{THROUGHPUT}", "--replay-mode=application", "-o", "r", "--log-file=log"
    holder = alice.start(ACU, *options, *script, process_group=0)
    press_ctrl_z(holder, int(holder.stdout.readline().split()[1]))
    assert alice.acu(f"--end-session={service.status()['sessions'][0]['id']}").status == 0
    wait_until(lambda: not service.workers(ALICE))
    os.killpg(holder.pid, signal.SIGCONT)
    run = finish(holder, "\n")
    assert (run.status, run.said) == (1, ["a = 3000"])
    log = (alice.folder / "log").read_text()
    assert "its user ran acu --end-session" in log
    assert not re.search("unexpectedly|before it had answered|was removed", log)
    assert len(alice.acu("-i", "r").kernels) == 3000


def test_a_job_that_is_resumed_before_it_has_stopped_runs_on(double, serve):
    service = serve(double)
    holder, target = hold(service.user(ALICE), process_group=0)
    (worker,) = service.workers(ALICE)
    os.kill(worker, signal.SIGSTOP)
    os.killpg(holder.pid, signal.SIGTSTP)
    wait_until(lambda: is_stopped(target) and not int(process_status(holder.pid)["ShdPnd"], 16))
    os.killpg(holder.pid, signal.SIGCONT)
    os.kill(worker, signal.SIGCONT)
    assert inputs(finish(holder, "\n")) == [0, 1]


def test_a_rank_that_its_launcher_stops_gives_the_counters_back(double, serve):
    service = serve(double)
    rank = {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}
    holder, target = hold(service.user(ALICE), process_group=0, env=rank)
    os.killpg(holder.pid, signal.SIGSTOP)
    wait_until(lambda: service.states("leases") == [] and is_stopped(target))
    assert inputs(service.user(BOB).acu(METRICS, *THREE)) == [0, 1, 2]
    assert is_stopped(target)
    os.killpg(holder.pid, signal.SIGCONT)
    assert inputs(finish(holder, "\n")) == [0, 1]


def test_so_does_a_busy_one_whose_acu_is_stopped_with_it(double, serve):
    service = serve(double)
    rank = {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}
    script = cuda_script("alloc:a " + "launch:increment:a sync " * 1500 + "wait")
    options = METRICS, "-o", "r", "--log-file=log"
    process = service.user(ALICE).start(ACU, *options, *script, env=rank, process_group=0)
    wait_until(lambda: service.states("leases") == ["holds"])
    os.killpg(process.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: service.states("leases") == [])
    finally:
        os.killpg(process.pid, signal.SIGCONT)
    assert finish(process, "\n").status == 0
    assert inputs(service.user(ALICE).acu("-i", "r")) == list(range(1500))


def test_a_job_whose_script_slurm_stops_gives_the_counters_back(double, serve):
    """With control groups, Slurm's SIGTSTP reaches only the step's own tasks."""
    service = serve(double)
    alice = service.user(ALICE)
    step_daemon = shutil.copy("/bin/sh", alice.folder / "slurmstepd")
    alice.prefix = [step_daemon, "-c", '"$@"; exit', "-", "sh", "-c", '"$@"; exit', "-"]
    holder, target = hold(alice)
    script = int(process_status(int(process_status(target)["PPid"]))["PPid"])
    os.kill(script, signal.SIGSTOP)
    wait_until(lambda: service.states("leases") == [])
    os.kill(script, signal.SIGCONT)
    assert inputs(finish(holder, "\n")) == [0, 1]


def check_is_named(run, target):
    assert run.status == 0 and "DCGM" not in run.err
    assert [INPUT in kernel.values for kernel in run.kernels] == [False] * 3
    assert f"process {target} of " in run.err and "is stopped, and holds the counters" in run.err


@pytest.mark.parametrize("how", ["signal", "freezer"])
def test_a_holder_that_was_stopped_outright_is_named_and_not_waited_for(double, serve, how):
    service = serve(double, "[limits]\nlease-seconds = 86400")
    holder, target = hold(service.user(ALICE))
    with Group("") as job:
        job.write("cgroup.procs", target)
        job.write("cgroup.freeze", 1) if how == "freezer" else os.kill(target, signal.SIGSTOP)
        try:
            wait_until(lambda: service.states("leases") == ["stopped"])
            for _ in range(2):
                check_is_named(service.user(BOB).acu(METRICS, *THREE), target)
            (lease,) = service.status()["leases"]
            assert (lease["state"], lease["uid"]) == ("stopped", ALICE)
        finally:
            job.write("cgroup.freeze", 0)
            os.kill(target, signal.SIGCONT)
        assert inputs(service.user(BOB).acu(METRICS, *THREE)) == [0, 1, 2]
        assert inputs(finish(holder, "\n")) == [0, 1]


def test_private_daemons_name_a_stopped_holder_too(tmp_path):
    double = double_machine(tmp_path)
    script = cuda_script("alloc:a launch:increment:a sync wait")
    holder = double.start(*with_device_node(0o666, minor=5), ACU, METRICS, *script)
    target = int(holder.stdout.readline().split()[1])
    os.kill(target, signal.SIGSTOP)
    try:
        beside = ["nsenter", f"--target={holder.pid}", "--mount", "--wd"]
        check_is_named(double.run(*beside, ACU, METRICS, *THREE), target)
    finally:
        os.kill(target, signal.SIGCONT)
    assert inputs(finish(holder, "\n")) == [0]


def hang(machine, *launcher):
    """Returns acu and its program's pid, once the watchdog has named a range that goes on."""
    script = cuda_script("alloc:a profiler:start launch:await_one:a sync profiler:stop")
    options = METRICS, "--replay-mode=range", "--watchdog=1"
    holder = machine.start(*launcher, ACU, *options, *script)
    lines = iter(holder.stderr.readline, "")
    target = int(next(x for x in lines if "Connected to process" in x).split()[4])
    assert any("==WARNING== Range" in x for x in lines)
    return holder, target


def test_long_work_costs_no_other_user_the_counters(double, serve):
    service = serve(double)
    holder, target = hang(service.user(ALICE))
    try:
        other = service.user(BOB).start(ACU, METRICS, *THREE)
        assert any("waits for the counters" in line for line in other.stderr)
        own = service.user(ALICE).acu(METRICS, *THREE)
        assert "holds the counters beyond its lease" in own.err and other.poll() is None
    finally:
        os.kill(target, signal.SIGKILL)
        finish(holder)
    assert inputs(finish(other)) == [0, 1, 2]


@needs_plain_build
def test_a_long_wait_for_the_counters_costs_no_launch_its_later_passes(double, serve):
    service = serve(double)
    script = cuda_script("alloc:a launch:increment:a sync wait launch:increment:a:20")
    options = f"{METRICS},{THROUGHPUT}", "--replay-mode=rotate"
    waiter = service.user(BOB).start(ACU, *options, *script)
    assert waiter.stdout.readline().startswith("waiting")
    holder, target = hang(service.user(ALICE))
    try:
        print(file=waiter.stdin, flush=True)
        # A process without results for 30 s would pass for idle.
        time.sleep(31)
    finally:
        os.kill(target, signal.SIGKILL)
        finish(holder)
    assert [kernel.absences for kernel in finish(waiter).kernels] == [""] * 21


def test_a_holder_whose_work_hangs_is_named_by_another_daemon(tmp_path):
    double = double_machine(tmp_path)
    holder, target = hang(double, *with_device_node(0o666, minor=5))
    try:
        run = double.run(
            "nsenter", f"--target={holder.pid}", "--mount", "--wd", ACU, METRICS, *THREE
        )
    finally:
        os.kill(target, signal.SIGKILL)
        finish(holder)
    assert f"process {target} of root holds the counters beyond its lease" in run.err


def test_a_stopped_waiter_is_passed_over_and_served_later(double, serve):
    service = serve(double)
    in_a_range = cuda_script("alloc:a profiler:start launch:increment:a wait profiler:stop")
    holder = service.user(ALICE).start(ACU, METRICS, "--replay-mode=range", *in_a_range)
    holder.stdout.readline()
    waiter = service.user(BOB).start(ACU, METRICS, *THREE, process_group=0)
    assert any("waits for the counters" in line for line in waiter.stderr)
    os.killpg(waiter.pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(waiter.pid))
    assert inputs(finish(holder, "\n")) == [0]
    assert inputs(service.user(ALICE).acu(METRICS, *THREE)) == [0, 1, 2]
    os.killpg(waiter.pid, signal.SIGCONT)
    run = finish(waiter)
    assert inputs(run) == [0, 1, 2] and "lost its lease" not in run.err
