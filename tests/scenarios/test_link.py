"""Nothing that the program, a reader or a busy acud does loses a launch in silence."""

import json
import os
import pty
import re
import shlex
import signal
import socket
import subprocess
import termios
import time

import pytest
from harness import ACU, WORKLOADS, cuda_script, finish
from monitored import LISTEN
from processes import worker_of
from service import GREETING, process_status, wait_until

DURATION = "ppu__time_duration.sum"
TIMED = f"--metrics={DURATION}"
COUNTED = f"{TIMED},smsp__inst_executed.sum"
DESCRIPTORS = WORKLOADS / "descriptors"
LINK_USER = WORKLOADS / "link-user"
# Longer than nanomsg waits for a greeting.
STALL_SECONDS = 1.5


def report_of(machine, name="r"):
    (report,) = json.loads(machine.acu("--json", "-i", name).out)["reports"]
    return report


def launches_in_whole_report(machine):
    report = report_of(machine)
    assert report["partial"] is None
    return len(report["kernels"])


def foreign_lines(run):
    return [line for line in run.err.splitlines() if not line.startswith("==PROF==")]


@pytest.mark.parametrize(
    "habits, metric",
    [
        ("close", DURATION),
        ("close", "cpu__time.sum"),
        ("replace", DURATION),
        ("replace", "cpu__time.sum"),
        ("close no-close-range", DURATION),
        ("no-close-range no-unshare", DURATION),
        ("nanomsg-first", DURATION),
        ("nanomsg-later", DURATION),
    ],
)
def test_the_programs_descriptors_and_the_agents_are_apart(pocl, habits, metric):
    run = pocl.acu("-o", "r", f"--metrics={metric}", DESCRIPTORS, *habits.split())
    assert (run.status, run.out, foreign_lines(run)) == (0, "count = 53\n", [])
    assert launches_in_whole_report(pocl) == 53


def test_a_trace_and_a_count_outlive_closed_descriptors_too(pocl, serve):
    run = pocl.acu("-o", "r", "--trace-kinds=kernel", DESCRIPTORS, "replace")
    report = report_of(pocl)
    assert (run.status, report["recorded_kernels"], report["partial"]) == (0, 53, None)

    service = serve(pocl, LISTEN)
    run = service.user(1001).acu("--monitor", DESCRIPTORS, "replace")
    assert (run.status, run.out, run.err) == (0, "count = 53\n", "")
    metrics = service.metrics()
    assert metrics.value("acu_kernel_dispatches_total", kernel="count") == 53
    assert metrics.value("acud_sessions_started_total") == 1


def stopped_terminal():
    reader, writer = pty.openpty()
    termios.tcflow(writer, termios.TCOOFF)
    return reader, writer


@pytest.mark.parametrize("kind", ["pipe", "terminal"])
def test_the_report_is_finished_before_anything_is_read(double, kind):
    reader, writer = os.pipe() if kind == "pipe" else stopped_terminal()
    script = cuda_script("alloc:a launch:increment:a:3000 print:a")
    # On a stopped terminal, the program's own output would wait without acu too.
    out = writer if kind == "pipe" else subprocess.DEVNULL
    process = double.start(ACU, "-o", "r", TIMED, *script, stdout=out, stderr=writer)
    wait_until(lambda: '"partial":null' in double.acu("--json", "-i", "r").out.replace(" ", ""))
    assert launches_in_whole_report(double) == 3000

    if kind == "terminal":
        termios.tcflow(writer, termios.TCOON)
    text = ""
    while "Report: " not in text:
        text += os.read(reader, 1 << 16).decode()
    assert re.findall(r'"increment" - (\d+)', text) == [*map(str, range(3000))]
    assert finish(process).status == 0
    os.close(reader)
    os.close(writer)


def test_a_reader_that_has_left_costs_nothing(double):
    reader, writer = os.pipe()
    script = cuda_script("alloc:a launch:increment:a:1000 sync wait launch:increment:a:1000")
    process = double.start(ACU, "-o", "r", TIMED, *script, stderr=writer)
    process.stdout.readline()
    os.close(reader)
    os.close(writer)
    assert finish(process, "\n").status == 0 and launches_in_whole_report(double) == 2000


def test_a_worker_that_dies_as_it_greets_does_not_hang_the_program(double):
    script = cuda_script("alloc:a launch:increment:a print:a")
    start = "sh", "-c", 'echo $$; ACU_AGENT_SOCKET=$PWD/worker exec "$@"', "-"
    with socket.socket(socket.AF_UNIX) as worker:
        worker.bind(str(double.folder / "worker"))
        worker.listen()
        acu = double.start(ACU, *start, *script)
        target = int(acu.stdout.readline())
        with worker.accept()[0], worker.accept()[0] as link:
            assert link.recv(len(GREETING)) == GREETING
            # So it learns of the greeting and of the end at once.
            os.kill(target, signal.SIGSTOP)
            wait_until(lambda: process_status(target)["State"].startswith("T"))
            link.sendall(GREETING)
            link.close()
            os.kill(target, signal.SIGCONT)
            time.sleep(0.5)
    assert finish(acu).said == ["a = 1"]


def test_a_worker_that_is_slow_to_greet_is_waited_for(double):
    program = shlex.join(map(str, cuda_script("alloc:a launch:increment:a:2")))
    process = double.start(ACU, "-o", "r", COUNTED, "sh", "-c", f"echo; read x; exec {program}")
    process.stdout.readline()
    worker = worker_of(process)
    os.kill(worker, signal.SIGSTOP)
    try:
        process.stdin.write("\n")
        process.stdin.flush()
        time.sleep(STALL_SECONDS)
    finally:
        os.kill(worker, signal.SIGCONT)
    assert finish(process).status == 0 and launches_in_whole_report(double) == 2


def check_partial_because(machine, cause):
    assert cause in report_of(machine)["partial"]
    assert re.search(f"is partial: .*{cause}", machine.acu("-i", "r").err)
    assert machine.acu("--diff", "r", "r", f"--fail-if={DURATION}>+5%").status == 5


def in_a_shell(*scripts):
    return ["sh", "-c", "".join(f"{x}; " for x in scripts) + "true"]


def command(script):
    return shlex.join(map(str, cuda_script(script)))


@pytest.mark.parametrize("metrics", [TIMED, COUNTED])
@pytest.mark.parametrize("end", ["vanish:0", "raise:9"])
def test_an_end_without_a_goodbye_makes_the_report_partial(double, metrics, end):
    scripts = "alloc:a launch:increment:a", f"alloc:a launch:increment:a {end}"
    assert double.acu("-o", "r", metrics, *in_a_shell(*map(command, scripts))).status == 0
    check_partial_because(double, "ended before its last launches were measured")


def test_an_agent_that_cannot_connect_makes_the_report_partial(double):
    (double.folder / "libnanomsg.so.5").write_text("no library")
    program = command("alloc:a launch:increment:a")
    job = in_a_shell(program, f"LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH {program}")
    assert double.acu("-o", "r", TIMED, *job).status == 0
    check_partial_because(double, "is not profiled: libnanomsg.so.5 cannot be loaded")


def test_a_process_that_launched_nothing_needs_no_goodbye(double):
    scripts = "alloc:a vanish:0", "alloc:a launch:increment:a"
    assert double.acu("-o", "r", COUNTED, *in_a_shell(*map(command, scripts))).status == 0
    assert launches_in_whole_report(double) == 1


@pytest.mark.parametrize("metrics", [TIMED, COUNTED])
def test_an_end_at_the_launch_count_is_whole(double, metrics):
    script = cuda_script("alloc:a launch:increment:a:5 sync sleep:600000")
    run = double.acu("-o", "r", "-c", 2, metrics, *script)
    assert run.status == 0 and "terminated by acu" in run.err
    assert launches_in_whole_report(double) == 2


@pytest.mark.parametrize(
    "steps, cause",
    [
        ("expect:cuda goodbye:cuda expect:cuda goodbye:cuda", None),
        ("expect:cuda goodbye:cuda expect:cuda", "ended before its last launches"),
        ("expect:cuda expect:opencl goodbye:cuda", "ended before its last launches"),
        ("too-much goodbye:cuda", "lost its connection to acud"),
        ("nonsense goodbye:cuda", "is no longer profiled: Protocol error"),
    ],
)
def test_every_sender_must_say_goodbye_on_a_link_that_is_up(double, steps, cause):
    job = in_a_shell(f"{LINK_USER} {steps}", command("alloc:a launch:increment:a"))
    assert double.acu("-o", "r", TIMED, *job).status == 0
    if cause:
        check_partial_because(double, cause)
    else:
        assert launches_in_whole_report(double) == 1


@pytest.mark.parametrize(
    "options", ["", "--check-exit-code=no", "--replay-mode=application", "-c1 --kill=no"]
)
def test_a_program_whose_memory_is_lost_is_stopped(double, options):
    job = in_a_shell(command("alloc:a launch:increment:a"), f"{LINK_USER} abandon settings")
    run = double.acu("-o", "r", COUNTED, *options.split(), *job)
    assert (run.status, run.out) == (1, "")
    assert run.error.endswith("was stopped: its memory could not be put back.")
    check_partial_because(double, "its memory could not be put back")


@pytest.mark.parametrize(
    "options, settings",
    [
        ("", "0 0"),
        ("--replay-memory=reached --replay-host-memory=0", "1 -1"),
        ("--replay-memory=all --replay-host-memory=4096", f"0 {4 << 30}"),
    ],
)
def test_the_limits_on_replays_memory_reach_the_agent(double, options, settings):
    assert double.acu("-o", "r", TIMED, *options.split(), LINK_USER, "settings").said == [settings]
