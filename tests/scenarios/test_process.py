"""The target keeps its input, output, descriptors, signals and status; reports survive deaths."""

import fcntl
import itertools
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

import pytest
from harness import ACU, TESTS, WORKLOADS, cuda_script, finish, needs_plain_build
from processes import children_of, family_of
from service import wait_until, with_device_node

METRICS = "--metrics=ppu__time_duration.sum,cu__throughput.avg.pct_of_peak_sustained_elapsed"
INTERRUPTED = "alloc:a launch:increment:a:2 sync wait launch:increment:a print:a"


def shell_script(script):
    return " ".join(map(str, cuda_script(script)))


def start_interruptible(double):
    """acu, once its target waits for a line, and the pids of everyone in the session."""
    process = double.start(ACU, METRICS, "-o", "r", *cuda_script(INTERRUPTED))
    target = int(process.stdout.readline().split()[1])
    (monitor,) = [
        pid for pid in children_of(process.pid) if Path(f"/proc/{pid}/comm").read_text() == "acud\n"
    ]
    pids = {"acu": process.pid, "target": target, "monitor": monitor}
    return process, {**pids, "worker": children_of(monitor)[0]}


def session_folder_of(target):
    variables = Path(f"/proc/{target}/environ").read_bytes()
    return Path(os.fsdecode(re.search(rb"=(/[^\0]*/acud-\w{6})/", variables)[1]))


def test_streams_and_status_are_the_targets(double):
    run = double.acu("sh", "-c", "cat; echo err >&2; exit 7", input="in\n")
    assert (run.status, run.out) == (7, "in\n")
    assert [line for line in run.err.splitlines() if not line.startswith("==")] == ["err"]


def test_descriptors_and_signal_state_are_inherited_exactly(double):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.dup2(1, 9)
        os.close(0)

    options = {"preexec_fn": prepare, "close_fds": False}
    for probe in ["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]:
        assert double.acu("-fo", "r", *probe, **options).out == double.run(*probe, **options).out


def test_a_target_that_dies_of_a_signal_takes_acu_the_same_way(double):
    assert double.acu("sh", "-c", "kill -SEGV $$").status == -signal.SIGSEGV


def test_every_descendant_is_profiled_and_awaited(double):
    late = shell_script("sleep:300 alloc:a launch:advance:a")
    run = double.acu(
        METRICS, "sh", "-c", f"(setsid {late} &); {shell_script('alloc:a launch:increment:a')}"
    )
    assert len(run.kernels) == 2
    assert run.err.count("Connected to process") == 2


@needs_plain_build
def test_workers_are_followed_however_they_start_and_helpers_inherit_nothing(cuda):
    server = [sys.executable, TESTS / "workloads/workers.py", WORKLOADS / "kernels.cubin"]
    bare = cuda.run(*server)
    run = cuda.acu(METRICS, *server)
    assert (bare.status, run.status, run.said) == (0, 0, bare.out.splitlines())
    assert [(x.grid[0], x.absences) for x in run.kernels] == [(n, "") for n in range(1, 6)]
    assert [x for x in run.err.splitlines() if x[:2] != "=="] == bare.err.splitlines()


@pytest.mark.parametrize("value, warnings", [("/opt/other/libtool.so", 1), ("none", 0)])
def test_an_injection_path_that_is_set_already(double, value, warnings):
    script = cuda_script("alloc:a launch:increment:a")
    run = double.acu(METRICS, *script, env={"CUDA_INJECTION64_PATH": value})
    assert len(run.kernels) == 1 and run.err.count("==WARNING==") == warnings
    assert run.err.count(f"CUDA_INJECTION64_PATH was set to {value};") == warnings


def test_nothing_needs_a_home(double):
    homeless = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "XDG_STATE_HOME"], "/dev/null/home")
    run = double.acu(METRICS, *cuda_script("alloc:a launch:increment:a"), env=homeless)
    assert [x.absences for x in run.kernels] == [""] and "==WARNING==" not in run.err


def test_a_batch_job_outlives_the_runtime_folder_of_a_login(double):
    program = shell_script("alloc:a launch:increment:a")
    with tempfile.TemporaryDirectory() as short:
        own = {"XDG_RUNTIME_DIR": short, "SLURM_JOB_ID": "7"}
        run = double.acu(METRICS, "sh", "-c", f"{program}; rm -rf {short}/*; {program}", env=own)
    assert [kernel.absences for kernel in run.kernels] == ["", ""]


def test_a_report_is_partial_once_the_sessions_socket_is_removed(double):
    process, pids = start_interruptible(double)
    shutil.rmtree(session_folder_of(pids["target"]))
    assert "was removed, so processes that began after that" in finish(process, "\n").err
    assert "is partial" in double.acu("-i", "r").err


def test_a_waiter_is_told_and_goes_on_when_another_acu_is_killed_whole(double, request):
    leftovers = tempfile.TemporaryDirectory()
    request.addfinalizer(leftovers.cleanup)
    double.environment.update(dict.fromkeys(["XDG_RUNTIME_DIR", "TMPDIR"], leftovers.name))
    script = "alloc:a launch:increment:a wait"
    holder = double.start(
        *with_device_node(0o666, minor=7),
        ACU,
        METRICS,
        "--replay-mode=rotate",
        *cuda_script(script),
    )
    assert holder.stdout.readline().startswith("waiting")
    everyone = family_of(holder.pid)
    try:
        for pid in everyone:
            os.kill(pid, signal.SIGSTOP)
        beside = ["nsenter", "--mount", f"--target={holder.pid}"]
        waiter = double.start(*beside, ACU, METRICS, *cuda_script("alloc:a launch:increment:a"))
        assert any("waits for the counters" in line for line in waiter.stderr)
    finally:
        for pid in everyone:
            os.kill(pid, signal.SIGKILL)
        finish(holder)
    assert [kernel.absences for kernel in finish(waiter).kernels] == [""]


def test_a_forked_child_leaves_its_parents_window_alone(double):
    script = "alloc:a launch:increment:a fork say:child join launch:increment:a print:a"
    run = double.acu(METRICS, *cuda_script(script))
    assert run.said == ["child", "a = 2"]
    assert [kernel.absences for kernel in run.kernels] == ["", ""]


def test_progress_comes_in_order_with_the_programs_output(double):
    script = "alloc:a launch:increment:a sync say:one launch:advance:a sync say:two"
    out = double.acu(METRICS, "-o", "r", *cuda_script(script), stderr=subprocess.STDOUT).out
    marks = ['"increment" - 0', "\none\n", '"advance" - 1', "\ntwo\n", "terminated"]
    assert sorted(marks, key=out.index) == marks


def test_an_idle_window_is_reported_without_the_targets_help(double):
    process = double.start(ACU, METRICS, *cuda_script("alloc:a launch:increment:a wait"))
    assert any('"increment" - 0' in line for line in process.stderr)
    assert finish(process, "\n").status == 0


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_to_every_process_of_a_job_that_survives_it_costs_no_launch(double, number):
    survivor = "env", f"--ignore-signal={number}", *cuda_script(INTERRUPTED)
    process = double.start(ACU, METRICS, *survivor)
    assert process.stdout.readline().startswith("waiting")
    for pid in family_of(process.pid):
        os.kill(pid, number)
    run = finish(process, "\n")
    assert (run.status, run.said) == (0, ["a = 3"])
    assert [kernel.absences for kernel in run.kernels] == ["", "", ""]


def test_a_job_that_its_scheduler_ends_keeps_the_passes_so_far(double):
    process = double.start(ACU, "--replay-mode=application", "-o", "r", *cuda_script(INTERRUPTED))
    assert process.stdout.readline().startswith("waiting")
    assert any('"increment" - 1' in line for line in process.stderr)
    double.run("kill", "-TERM", *family_of(process.pid))
    assert process.wait(30) == -signal.SIGTERM and "acud has ended" not in finish(process).err
    assert len(double.acu("-i", "r").kernels) == 2


@pytest.mark.parametrize(
    "victim, number",
    [
        *itertools.product(["target", "acu"], [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]),
        *itertools.product(["monitor", "worker"], [signal.SIGKILL]),
    ],
)
def test_finished_kernels_survive_any_death(double, victim, number):
    process, pids = start_interruptible(double)
    folder = session_folder_of(pids["target"])
    assert folder.is_dir()
    os.kill(pids[victim], number)
    target_dies = victim == "target" or (victim == "acu" and number != signal.SIGKILL)
    if victim in ("monitor", "worker"):
        assert any("acud has ended" in line for line in process.stderr)
    else:
        process.wait(30)
    run = finish(process, "\n")

    assert run.said == ([] if target_dies else ["a = 3"])
    assert run.status == (1 if victim in ("monitor", "worker") else -number)
    report = double.acu("--import", "r.acurep")
    assert [kernel.absences for kernel in report.kernels[:2]] == ["", ""]
    assert "is partial" in report.err
    wait_until(lambda: not folder.exists())


def test_a_child_that_vanishes_with_launches_open_makes_the_report_partial(double):
    child = shell_script("alloc:a launch:increment:a vanish:0")
    assert double.acu(METRICS, "-o", "r", "sh", "-c", f"{child}; true").status == 0
    assert "is partial" in double.acu("-i", "r").err


def test_a_full_disk_is_reported_and_the_target_finishes(double):
    (double.folder / "r.acurep").symlink_to("/dev/full")
    run = double.acu(METRICS, "-fo", "r", *cuda_script("alloc:a launch:increment:a print:a"))
    assert "No space left on device" in run.error
    assert run.said == ["a = 1"]


def test_a_disk_that_fills_midway_keeps_what_was_written(double):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    script = "alloc:a launch:increment:a:200 print:a"
    run = double.acu(METRICS, "-o", "r", *cuda_script(script), preexec_fn=limit)
    assert "File too large" in run.error
    assert run.said == ["a = 200"]
    report = double.acu("-i", "r")
    assert 0 < len(report.kernels) < 200 and "is partial" in report.err


@pytest.mark.parametrize("mode", ["kernel", "application"])
@pytest.mark.parametrize("ignored", ["HUP", "INT"])
def test_a_hangup_under_nohup_or_ctrl_c_beside_a_background_job_costs_nothing(
    double, request, mode, ignored
):
    keyboard, terminal = os.openpty()
    request.addfinalizer(lambda: (os.close(keyboard), os.close(terminal)))
    process = double.start(
        *("env", f"--ignore-signal={ignored}", ACU, METRICS, f"--replay-mode={mode}", "-o", "r"),
        *cuda_script(INTERRUPTED),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0),
    )
    assert process.stdout.readline().startswith("waiting")
    if ignored == "HUP":
        os.killpg(process.pid, signal.SIGHUP)
    else:
        os.write(keyboard, b"\x03")
        assert os.read(keyboard, 2) == b"^C"
    run = finish(process, "\n")
    report = double.acu("-i", "r")
    assert (run.status, run.said[-1], report.err) == (0, "a = 3", "")
    assert [kernel.absences for kernel in report.kernels] == ["", "", ""]
