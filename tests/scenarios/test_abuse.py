"""Whatever one user of the service does, the others' results are whole."""

import contextlib
import fcntl
import os
import random
import re
import signal
import socket
import time

import pytest
from crowd import crowd_losses
from harness import ACU, TESTS, cuda_script, finish
from service import DEVICE_NODE, GREETING, frame, read_to_end, wait_until, with_device_node

INPUT = "smsp__inst_executed.sum"
METRICS = f"--metrics={INPUT}"
BYSTANDER, ROGUE = 62000, 62001
VERSION = re.search(r"PROTOCOL_VERSION (\d+)", (TESTS / "../proto/protocol.h").read_text())[1]
PROTOCOL = bytes([8, int(VERSION)])


@contextlib.contextmanager
def bystander(service):
    """A session that lasts through the abuse, and must lose nothing."""
    script = "alloc:a launch:increment:a:2 sync wait launch:increment:a:2 print:a"
    process = service.user(BYSTANDER).start(ACU, METRICS, *cuda_script(script))
    try:
        process.stdout.readline()
        yield process
    finally:
        run = finish(process, "\n")
    assert (run.status, run.said) == (0, ["a = 4"]), run.err
    assert [kernel[INPUT] for kernel in run.kernels] == [0, 1, 2, 3]


def test_64_users_at_once_lose_nothing(double, serve):
    # Loading the real catalogue is slow. The benchmark gives counters to all.
    assert crowd_losses(serve(double), 64, counted=8) == []


def test_sessions_leave_no_descriptor_or_folder_behind(double, serve):
    service = serve(double)
    user = service.user(ROGUE)

    def come_and_go():
        assert user.acu(METRICS, *cuda_script("alloc:a launch:increment:a")).status == 0
        for _ in range(10):
            service.connect(ROGUE).close()
        assert user.acu("--status").status == 0

    come_and_go()
    descriptors = service.footprint()[0]
    come_and_go()
    wait_until(lambda: service.footprint()[0] <= descriptors)


def nested(field, body):
    """A protobuf field of less than 2 MiB."""
    size = len(body)
    return bytes([field << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + body


def garbage():
    generator = random.Random(1)
    yield b"GET / HTTP/1.1\r\n\r\n"
    yield GREETING + b"\2" + bytes(8)
    yield GREETING + b"\1\x80" + bytes(7)
    yield GREETING + b"\1" + (16 << 20 | 1).to_bytes(8, "big")
    yield GREETING + frame(b"\x0a\x00" * (1 << 20))
    for _ in range(4):
        yield generator.randbytes(4096)
        yield GREETING + frame(generator.randbytes(generator.randrange(1, 64)))


def send_and_see_it_closed(connection, data):
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
    read_to_end(connection)


def test_garbage_ends_only_its_own_connection(double, serve):
    service = serve(double)
    with bystander(service):
        for data in garbage():
            send_and_see_it_closed(service.connect(ROGUE), data)

        script = cuda_script("wait alloc:a launch:increment:a")
        process = service.user(ROGUE).start(ACU, METRICS, *script)
        process.stdout.readline()
        wait_until(lambda: len(os.listdir(service.sessions)) == 2)
        (own,) = [x for x in service.sessions.glob("*/agent.sock") if x.stat().st_uid == ROGUE]
        for data in garbage():
            send_and_see_it_closed(service.connect(ROGUE, own), data)
        assert finish(process, "\n").kernels[0][INPUT] == 0
    assert not re.search("worker (failed|died of signal [^9])", service.log)


def test_a_flood_of_questions_does_not_reach_the_monitor(double, serve):
    service = serve(double)
    question = frame(nested(7, PROTOCOL))
    with bystander(service):
        connection = service.connect(ROGUE)
        connection.sendall(GREETING + question * 1000)
        assert read_to_end(connection).count(b"BPF") <= 1


def test_a_huge_command_line_does_not_reach_the_monitors_memory(double, serve):
    service = serve(double)
    empty_filter = nested(2, nested(4, b""))
    request = nested(1, PROTOCOL + empty_filter + nested(15, b"x" * (1 << 20)))
    with bystander(service):
        connection = service.connect(ROGUE)
        connection.sendall(GREETING + frame(request))
        read_to_end(connection)
        wait_until(lambda: "request of the worker: Message too long" in service.log)


def test_idle_connections_are_closed_even_if_their_workers_are_stopped(double, serve):
    service = serve(double)
    with bystander(service):
        stopped = service.connect(ROGUE)
        (worker,) = wait_until(lambda: service.workers(ROGUE))
        os.kill(worker, signal.SIGSTOP)
        silent, slow = service.connect(ROGUE), service.connect(ROGUE)
        slow.sendall(GREETING + frame(bytes(100))[:50])
        wait_until(lambda: len(service.workers(ROGUE)) == 3)
        service.reload("[limits]\nidle-seconds = 1")
        assert b"idle-seconds" in read_to_end(silent) and b"idle-seconds" in read_to_end(slow)
        read_to_end(stopped)
        wait_until(lambda: "session 2: ended; the worker died of signal 9" in service.log)


def test_a_lock_on_the_devices_node_delays_others_only_for_lease_seconds(double, serve):
    service = serve(double, "[limits]\nlease-seconds = 1")
    service.stop()
    service.start(prefix=with_device_node(0o666, minor=3))
    with open(f"/proc/{service.process.pid}/root{DEVICE_NODE}") as node:
        fcntl.flock(node, fcntl.LOCK_EX)
        with bystander(service):
            assert service.log.count("leases no longer wait for it") == 1


def signal_at_some_point(service, rogue, victim, number):
    """Returns acu and the victim's pid. The point lies anywhere in a run of many windows."""
    script = "wait alloc:a " + "launch:increment:a:2 sync " * 40 + "wait"
    process = rogue.start(ACU, METRICS, "-fo", "r", *cuda_script(script))
    target = int(process.stdout.readline().split()[1])
    (worker,) = service.workers(ROGUE)
    process.stdin.write("\n")
    process.stdin.flush()
    time.sleep(random.uniform(0, 0.5))
    pid = {"client": process.pid, "worker": worker, "target": target}[victim]
    os.kill(pid, number)
    return process, pid


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("victim", ["client", "worker", "target"])
def test_a_death_or_a_stop_harms_no_other_session(double, serve, victim, number):
    # The driver leaves a stopped process its counters, which acud cannot mend.
    is_stop = number == signal.SIGSTOP
    service = serve(double, "[limits]\nlease-seconds = 1" if is_stop else "")
    rogue = service.user_with_own_counters(ROGUE) if is_stop else service.user(ROGUE)
    with bystander(service):
        process, pid = signal_at_some_point(service, rogue, victim, number)
    if is_stop:
        os.kill(pid, signal.SIGCONT)
    finish(process, "\n")
    service.wait_until_idle()


def test_no_user_can_read_join_or_signal_anothers_session(double, serve):
    service = serve(double)
    rogue = service.user(ROGUE)
    with bystander(service):
        (folder,) = service.sessions.iterdir()
        (worker,) = service.workers(BYSTANDER)
        for command in [
            ["ls", service.sessions],
            ["cat", f"/proc/{worker}/environ"],
            ["rm", "-f", folder / "agent.sock"],
        ]:
            assert "Permission denied" in rogue.run(*command).err
        assert "not permitted" in rogue.run("sh", "-c", f"kill {worker}").err
        for name in "agent.sock", "counts":
            with pytest.raises(PermissionError):
                service.connect(ROGUE, folder / name)


def test_a_user_can_plant_nothing_in_their_own_session_folder(double, serve):
    service = serve(double)
    attempts = 'cd "${ACU_AGENT_SOCKET%/*}"; ln -sf ../../acud.conf counts; mkdir x; mv "$PWD" ../y'
    run = service.user(ROGUE).acu("sh", "-c", attempts)
    assert run.err.count("Permission denied") == 3
    service.wait_until_idle()
    assert service.configuration.stat().st_uid == 0


def test_a_user_can_neither_fill_the_services_folder_nor_resize_their_counts(double, serve):
    service = serve(double)
    script = cuda_script("wait alloc:a launch:increment:a:3")
    process = service.user(ROGUE).start(ACU, METRICS, "--launch-skip=1", *script)
    process.stdout.readline()
    (folder,) = service.sessions.iterdir()
    assert all(file.is_socket() for file in folder.iterdir())
    with service.connect(ROGUE, folder / "counts") as connection:
        (counts,) = socket.recv_fds(connection, 1, 1)[1]
    for size in 0, 1 << 30:
        with pytest.raises(PermissionError):
            os.ftruncate(counts, size)
    os.close(counts)
    assert [kernel[INPUT] for kernel in finish(process, "\n").kernels] == [1, 2]
