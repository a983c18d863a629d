"""Who else is on a device, and which of a session's processes go unprofiled."""

import contextlib
import re
import shlex
import subprocess

import pytest
from harness import ACU, cuda_script, finish
from service import ACUD, DEVICE_NODE, with_device_node

TIMED = "--metrics=ppu__time_duration.sum"
COUNTED = "--metrics=smsp__inst_executed.sum"
SHORT = cuda_script("alloc:a launch:increment:a print:a")
HELD = cuda_script("alloc:a launch:increment:a print:a wait")
WARNING = "==WARNING== Applications running on device[1] may affect the profiling metrics.\n"


def await_waiting(process):
    while not (line := process.stdout.readline()).startswith("waiting"):
        assert line, process.stderr.read()
    return process


@contextlib.contextmanager
def bystander(machine, secret="secret"):
    process = await_waiting(machine.start(*cuda_script(f"say:{secret} wait")))
    yield process
    finish(process)


def test_a_sessions_own_processes_are_no_cause_for_a_warning(double):
    script = shlex.join(map(str, cuda_script("alloc:a launch:increment:a print:a sleep:300")))
    run = double.acu(TIMED, "sh", "-c", f"(setsid {script} &); {script}")
    assert len(run.kernels) == 2 and "==WARNING==" not in run.err


def test_another_application_is_named_and_kept_in_the_report(double):
    with bystander(double, "\x1b[2J") as other:
        run = double.acu(TIMED, "-o", "report", *SHORT)
    assert run.status == 0 and run.err.count(WARNING) == 1 and "\x1b" not in run.err
    listed = f"{WARNING}==WARNING==    Running application list: {other.pid} ({SHORT[0]}"
    assert listed in run.err and listed in double.acu("--import=report.acurep").err


def test_so_is_one_that_starts_later(double):
    acu = await_waiting(double.start(ACU, TIMED, *HELD))
    with bystander(double) as other:
        while "Running application list" not in (line := acu.stderr.readline()):
            assert line
    assert f"list: {other.pid} (" in line and finish(acu).status == 0


def test_another_users_command_line_stays_private(double, serve):
    service = serve(double)
    with bystander(service.user(1001), "mine") as own, bystander(service.user(1002)) as other:
        run = service.user(1001).acu(TIMED, *SHORT)
    assert re.search(rf"{own.pid} \(\S+/scripted \S+ say.mine wait\)", run.err)
    assert f"{other.pid} (another user's)" in run.err and "secret" not in run.err


def test_with_the_hosts_pids_others_are_only_counted(double):
    old_driver = {"DOUBLE_MANAGEMENT": "host_pids"}
    assert "==WARNING==" not in double.acu(TIMED, *SHORT, env=old_driver).err
    with bystander(double):
        run = double.acu(TIMED, *SHORT, env=old_driver)
    assert WARNING in run.err and "at least 1 that acud cannot identify" in run.err


@pytest.mark.parametrize("processes, notes", [("all", 1), ("application-only", 0)])
def test_a_descendant_without_the_agent_is_reported(double, processes, notes):
    script = shlex.join(map(str, cuda_script("alloc:a launch:increment:a sleep:900")))
    orphan = f"(setsid env -u CUDA_INJECTION64_PATH {script} &)"
    run = double.acu(TIMED, f"--target-processes={processes}", "sh", "-c", orphan)
    assert run.err.count("(scripted) used device 1 without acu's agent") == notes


def test_bpf_notices_a_brief_visitor_during_a_lease(double, serve):
    if "watched through BPF" not in serve(double).log:
        pytest.skip("needs BPF")
    # That of /dev/urandom, since BPF goes by the number.
    acu = await_waiting(double.start(*with_device_node(0o666, minor=9), ACU, COUNTED, *HELD))

    # One may live long enough for acud to see that it has no context.
    visit = ["nsenter", "-m", "-t", str(acu.pid), "-S", "1002", "sh", "-c", f": < {DEVICE_NODE}"]
    for _ in range(8):
        subprocess.run(visit, check=True)
    run = finish(acu)
    assert WARNING in run.err and "(another user's) for a moment" in run.err


def test_without_the_right_to_bpf_acud_says_what_it_uses(double, serve):
    service = serve(double)
    user = service.user(1001)
    files = [f"--socket={user.folder}/socket", f"--config={service.configuration}"]
    acud = user.start(ACUD, *files)
    assert re.search(
        "through /proc and the driver's lists, because .*(BPF|btf)", acud.stderr.readline()
    )
    assert "is listening" in acud.stderr.readline()

    own_service = {"ACU_SOCKET": f"{user.folder}/socket"}
    with bystander(user):
        assert WARNING in user.acu(TIMED, *SHORT, env=own_service).err
    acud.terminate()
    assert finish(acud).status == 0
