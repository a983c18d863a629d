"""A restart of the service costs no session anything."""

import ctypes
import json
import os
import signal
import subprocess

import pytest
from harness import ACU, cuda_script, finish
from holding import ALICE, BOB, METRICS, THREE, hold, inputs
from monitored import counting, wait_for_sampler
from service import wait_until, with_device_node

PTRACE_SEIZE, WAIT_FOR_ALL_KINDS = 0x4206, 0x40000000


def retire(service):
    """Returns the old process, once it has left its sockets to the next."""
    service.process.terminate()
    wait_until(lambda: "sessions that run on" in service.log)
    return service.process


def test_sessions_finish_under_the_old_acud_beside_those_of_the_new(double, serve):
    service = serve(double, prefix=with_device_node(0o666, minor=9))
    line = " ".join(map(str, THREE))
    late = service.user(ALICE).start(ACU, METRICS, "sh", "-c", f"echo; read x; {line}")
    late.stdout.readline()
    holder, _ = hold(service.user(ALICE))
    old = retire(service)
    service.prefix = ["nsenter", f"--target={old.pid}", "--mount"]
    service.start()

    assert inputs(service.user(BOB).acu(METRICS, *THREE)) == [0, 1, 2]
    assert (inputs(finish(holder, "\n")), inputs(finish(late, "\n"))) == ([0, 1], [0, 1, 2])
    assert old.wait() == 0
    assert inputs(service.user(BOB).acu(METRICS, *THREE)) == [0, 1, 2]


def test_they_keep_device_wide_counters_and_locked_clocks(double, serve):
    service = serve(double, "[access]\ndevice-counters = *\nclocks = *")
    script = cuda_script("alloc:a launch:increment:a sync wait launch:increment:a")
    options = METRICS, "--counter-access=device", "--clock-control=base"
    process = service.user(ALICE).start(ACU, *options, *script)
    process.stdout.readline()
    old = retire(service)
    service.start()
    assert "holds them" in service.user(BOB).acu("--clock-control=reset").err
    assert inputs(finish(process, "\n")) == [0, 1] and old.wait() == 0


def test_the_new_acud_lists_them_and_can_end_them(double, serve):
    service = serve(double)
    held, olds = [], []
    for _ in range(2):
        held.append(hold(service.user_with_own_counters(ALICE))[0])
        service.log_file.write_text("")
        olds.append(retire(service))
        service.start()
    held.append(hold(service.user(BOB))[0])

    sessions = sorted(service.status()["sessions"], key=lambda session: session["id"])
    assert [(x["id"], x["pid"]) for x in sessions] == [(i, x.pid) for i, x in enumerate(held, 1)]
    bobs = json.loads(service.user(BOB).acu("--status", "--json").out)["sessions"]
    assert [(x["pid"], x["command"]) for x in bobs if x["uid"] == ALICE] == [(None, None)] * 2

    assert "Only root" in service.user(BOB).acu("--end-session=1").error
    assert service.user(0).acu("--end-session=1").status == 0 and olds[0].wait() == 0
    assert "an administrator ran" in finish(held[0], "\n").err
    olds[1].kill()
    olds[1].wait()
    finish(held[1], "\n")
    assert [session["id"] for session in service.status()["sessions"]] == [3]
    assert inputs(finish(held[2], "\n")) == [0, 1]
    assert not any(name.endswith("status") for name in os.listdir(service.sessions))


def test_a_second_signal_ends_them(double, serve):
    service = serve(double)
    process, _ = hold(service.user(ALICE))
    old = retire(service)
    old.send_signal(signal.SIGHUP)
    old.terminate()
    assert old.wait() == 0 and "acud was told to stop" in finish(process, "\n").err


def test_a_name_that_nobody_has_grants_nothing_and_is_logged(double, serve):
    service = serve(double, f"[access]\nprofile = departed-user {ALICE}\nclocks = @departed-group")
    assert "acud.conf:2: there is no user 'departed-user'" in service.log
    assert "acud.conf:3: there is no group 'departed-group'" in service.log
    assert inputs(service.user(ALICE).acu(METRICS, *THREE)) == [0, 1, 2]
    for uid in BOB, 0:
        assert "profile no, device-counters no, clocks no" in service.user(uid).acu("--status").out


def is_lasting(pid):
    """The samplers of the hidden GPU come and go."""
    words = subprocess.getoutput(f"ps -o args= {pid}")
    return words.startswith("acud --") and "GPU-hidden" not in words


@pytest.mark.parametrize("helper", ["acud-exporter", "acud-sampler"])
def test_a_helper_that_cannot_die_holds_up_no_session(double, serve, helper):
    service = serve(double, counting([["dram__bytes_read"]]))
    wait_for_sampler(service, "1")
    process = service.user(ALICE).start(
        ACU, METRICS, *cuda_script("alloc:a wait launch:increment:a")
    )
    process.stdout.readline()
    # A tracer keeps it from being reaped, as a driver does that has it asleep.
    (stuck,) = [x for x in service.children(helper) if is_lasting(x)]
    assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, stuck, 0, 0) == 0
    try:
        old = retire(service)
        assert finish(process, "\n").status == 0
    finally:
        os.kill(stuck, signal.SIGKILL)
        os.waitpid(stuck, WAIT_FOR_ALL_KINDS)
    assert old.wait() == 0
