"""acud as a service for several users."""

import os
import re
import shlex
import signal
import socket
import subprocess
import time

import pytest
from harness import ACU, DOUBLES, cuda_script, finish, opencl_script
from holding import ALICE, BOB, METRICS, THREE, hold, inputs
from replay_checks import DURATION, INPUT, THROUGHPUT
from service import ACUD, GREETING, frame, process_status, public, read_to_end, wait_until

STAFF = 61100


def test_an_ordinary_user_profiles_through_the_service(double, serve):
    service = serve(double)
    run = service.user(ALICE).acu(METRICS, *THREE)
    assert (run.said, inputs(run)) == (["a = 3"], [0, 1, 2])
    assert f"uid {ALICE}, session 1: granted the lease" in service.log


def test_a_worker_counts_on_the_cpu_for_its_user(pocl, serve):
    script = opencl_script("launch:increment:64:64:2 sync")
    run = serve(pocl).user(ALICE).acu("--section=CpuCounters", *script)
    assert len(run.kernels) == 2 and run.kernels[1]["CPU Time"] > 0, run.out + run.err


def test_a_worker_is_its_caller_and_no_more(double, serve):
    service = serve(double)
    alice = service.user(ALICE, [STAFF, STAFF + 1])
    process, _ = hold(alice)
    (worker,) = service.workers(ALICE)
    status = process_status(worker)
    assert status["Uid"].split() == status["Gid"].split() == [str(ALICE)] * 4
    assert status["Groups"] == f"{STAFF} {STAFF + 1}"
    assert {int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")} == {0}
    assert status["NoNewPrivs"] == "1"
    for secret in "environ", "mem", "fd/4":
        assert "Permission denied" in alice.run("cat", f"/proc/{worker}/{secret}").err
    assert inputs(finish(process, "\n")) == [0, 1]


def test_a_users_environment_chooses_no_library_for_the_service(double, serve):
    named = {"ACU_CUPTI_LIBRARY": public(DOUBLES / "libcupti-without-counters.so")}
    assert inputs(serve(double).user(ALICE).acu(METRICS, *THREE, env=named)) == [0, 1, 2]


def test_rights_go_by_user_and_group_and_are_logged(double, serve):
    service = serve(double, f"[access]\nprofile = {ALICE}, @{STAFF}\nclocks = {BOB}")
    refused = service.user(BOB).acu(METRICS, *THREE)
    assert "does not let this user profile" in refused.error and not refused.said
    assert "profile no" in service.user(BOB).acu("--status").out
    for user in service.user(ALICE), service.user(BOB, [STAFF]):
        assert inputs(user.acu(METRICS, *THREE)) == [0, 1, 2]
    assert re.findall(r"uid (\d+).* profile (\w+), .* clocks (\w+)", service.log)[1:] == [
        (str(BOB), "refused", "refused"),
        (str(ALICE), "granted", "refused"),
        (str(BOB), "granted", "granted"),
    ]


def test_a_reload_spares_running_sessions_and_survives_a_typo(double, serve):
    service = serve(double)
    process, _ = hold(service.user(ALICE))
    for text, line in ("[acess]", "acud.conf:1: "), ("[access]\nprofile = none", "reloaded"):
        service.reload(text)
        wait_until(lambda: line in service.log)
    assert "does not let" in service.user(ALICE).acu(METRICS, *THREE).error
    assert inputs(finish(process, "\n")) == [0, 1]


def test_limits_on_sessions(double, serve):
    service = serve(double, "[limits]\nsessions = 3\nsessions-per-user = 2")
    held = [hold(service.user(ALICE))[0] for _ in range(2)]
    assert "sessions-per-user" in service.user(ALICE).acu(METRICS, *THREE).error
    held.append(hold(service.user(BOB))[0])
    assert "there are 3 sessions" in service.user(BOB).acu(METRICS, *THREE).error
    assert service.user(ALICE).acu("--status").out.count("running") == 3
    assert [inputs(finish(process, "\n")) for process in held] == [[0, 1]] * 3
    service.wait_until_idle()
    assert inputs(service.user(ALICE).acu(METRICS, *THREE)) == [0, 1, 2]
    assert f"uid {ALICE}, session 3: refused a session" in service.log


def test_connections_that_have_said_nothing_hold_up_only_their_own_user(double, serve):
    service = serve(double, "[limits]\nsessions-per-user = 2")
    with service.connect(ALICE), service.connect(ALICE):
        waiting = service.user(ALICE).start(ACU, METRICS, *THREE)
        assert inputs(service.user(BOB).acu(METRICS, *THREE)) == [0, 1, 2]
        assert len(service.workers(ALICE)) == 2 and waiting.poll() is None
    assert inputs(finish(waiting)) == [0, 1, 2]


def test_a_session_that_takes_too_much_memory_is_ended_and_told(double, serve):
    service = serve(double, "[limits]\nmemory-mib-per-user = 1")
    script = cuda_script("alloc:a launch:increment:a sync wait print:a")
    process = service.user(ALICE).start(ACU, METRICS, *script)
    wait_until(lambda: "session 1: ended" in service.log)
    assert "memory-mib-per-user" in finish(process, "\n").err


def test_a_waiter_is_told_and_listed_and_a_stopped_holder_loses_its_lease(double, serve):
    service = serve(double, "[limits]\nlease-seconds = 1")
    alice, bob = service.user_with_own_counters(ALICE), service.user(BOB)
    holder, target = hold(alice, "say:secret\x1b")
    os.kill(target, signal.SIGSTOP)
    waiter = bob.start(ACU, METRICS, *THREE)
    assert any("waits for the counters" in line for line in waiter.stderr)

    own, others, roots = (user.acu("--status").out for user in (alice, bob, service.user(0)))
    assert "say:secret\\x1b" in own and "say:secret" in roots
    assert "secret" not in others and str(holder.pid) not in others.split()
    assert re.search(rf"^1 +{ALICE} .* \(private\)$", others, re.M)

    assert inputs(finish(waiter)) == [0, 1, 2]
    assert f"uid {ALICE}, session 1: lost the lease" in service.log
    os.kill(target, signal.SIGCONT)
    run = finish(holder, "\n")
    assert run.said[0] == "a = 2" and "lost its lease" in run.err
    assert inputs(run) == [0, 1] and "refused a request" not in service.log


def test_status_lists_the_holder_and_then_the_waiters(double, serve):
    service = serve(double)
    in_a_range = "alloc:a profiler:start launch:increment:a wait profiler:stop"
    holder = service.user(ALICE).start(
        ACU, METRICS, "--replay-mode=range", *cuda_script(in_a_range)
    )
    holder.stdout.readline()
    waiter = service.user(BOB).start(ACU, METRICS, *THREE)
    assert any("waits for the counters" in line for line in waiter.stderr)
    rows = re.findall(r"^GPU-\S+ +(\w+) +(\d+) +(\d+)", service.user(BOB).acu("--status").out, re.M)
    assert rows == [("holds", "1", str(ALICE)), ("waits", "2", str(BOB))]
    assert (inputs(finish(holder, "\n")), inputs(finish(waiter))) == ([0], [0, 1, 2])


def test_status_without_a_service(double):
    run = double.acu("--status")
    assert run.status == 0 and "starts an acud of its own" in run.out


@pytest.mark.parametrize(
    "message, answer",
    [
        (b"\x0a\x02\x08\x63", b"acu speaks protocol 99 and acud speaks"),
        (b"\x3a\x02\x08\x63", b"acu speaks protocol 99 and acud speaks"),
        (b"\xfa\x07\x00", b"lacks this request"),
    ],
)
def test_another_protocol_version_is_named(double, serve, message, answer):
    with serve(double).connect(ALICE) as connection:
        connection.sendall(GREETING + frame(message))
        received = b""
        while b"together." not in received:
            received += connection.recv(1) or pytest.fail(str(received))
    assert answer in received


def test_a_socket_that_leads_nowhere_or_to_something_else(double, serve):
    path = serve(double).folder / "other"
    elsewhere = {"ACU_SOCKET": str(path)}
    assert f"Cannot reach acud at {path}" in double.acu(*THREE, env=elsewhere).error
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        process = double.start(ACU, *THREE, env=elsewhere)
        connection, _ = listener.accept()
        connection.sendall(b"HTTP/1.1 400 Bad Request\r\n")
        read_to_end(connection)
    assert "does not speak its protocol" in finish(process).error


def test_an_ordinary_users_service_serves_only_that_user(double, serve):
    service = serve(double)
    alice = service.user(ALICE)
    own = {"ACU_SOCKET": str(alice.folder / "s")}
    daemon = alice.start(ACUD, "--socket", own["ACU_SOCKET"], "--config", service.configuration)
    assert any("is listening" in line for line in daemon.stderr)
    assert inputs(alice.acu(METRICS, *THREE, env=own)) == [0, 1, 2]
    assert "neither root nor you" in service.user(BOB).acu(METRICS, *THREE, env=own).error
    assert b"not permitted" in read_to_end(service.connect(BOB, own["ACU_SOCKET"]))
    daemon.terminate()
    assert finish(daemon).status == 0


def test_stopping_tells_sessions_why_and_leaves_nothing(double, serve):
    service = serve(double)
    process, _ = hold(service.user(ALICE))
    assert service.stop() == 0
    run = finish(process, "\n")
    assert run.said == ["a = 2"] and "acud was told to stop" in run.err
    assert not service.socket.exists() and not service.sessions.exists()


def test_the_next_service_may_start_as_soon_as_the_last_is_told_to_stop(double, serve):
    service = serve(double)
    old = service.process
    old.send_signal(signal.SIGSTOP)
    old.terminate()
    new = subprocess.Popen(service.command(), env=service.environment, stderr=subprocess.PIPE)
    time.sleep(0.3)  # It finds the old one's socket.
    old.send_signal(signal.SIGCONT)
    service.process = new
    assert old.wait(30) == 0 and any(b"is listening on" in line for line in new.stderr)
    assert new.poll() is None and service.user(ALICE).acu("--status").status == 0


def test_a_killed_service_starts_again_and_sweeps_up(double, serve):
    service = serve(double)
    process, _ = hold(service.user(ALICE))
    assert "another daemon is listening" in double.run(*service.command()).err
    service.process.kill()
    service.process.wait()
    assert finish(process, "\n").said == ["a = 2"]
    assert os.listdir(service.sessions)
    service.start()
    assert not os.listdir(service.sessions)
    assert inputs(service.user(ALICE).acu(METRICS, *THREE)) == [0, 1, 2]


def test_places_that_the_service_will_not_listen_in(double, serve):
    service = serve(double)
    (service.folder / "file").write_text("precious")
    (service.folder / "linked.d").symlink_to(service.user(ALICE).folder)
    for path, why in [
        ("file", "is not a socket"),
        ("linked", "is not a folder"),
        (f"{ALICE}/s", "can be changed by other users"),
        ("shared/s", "can be changed by other users"),
        ("s" * 80, "longer than 80 bytes"),
    ]:
        run = double.run(*service.command("--socket", service.folder / path))
        assert run.status == 1 and why in run.err
    assert (service.folder / "file").read_text() == "precious"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_runs_so_far_outlast_the_service(double, serve, number):
    service = serve(double)
    script = shlex.join(map(public, THREE))
    second_run_waits = f"[ -e ran ] && echo again && read line; touch ran; {script} >/dev/null"
    options = ["--replay-mode=application", f"--metrics={DURATION},{INPUT},{THROUGHPUT}"]
    process = service.user(ALICE).start(ACU, *options, "sh", "-c", second_run_waits)
    assert process.stdout.readline() == "again\n"
    service.process.send_signal(number)
    loss = next(line for line in process.stderr if "goes on unprofiled" in line)
    assert ("unexpectedly" in loss) == (number == signal.SIGKILL)
    run = finish(process, "\n")
    assert [kernel[DURATION] > 0 for kernel in run.kernels] == [True] * 3
    assert all(kernel.absences for kernel in run.kernels)
    service.process.wait()
