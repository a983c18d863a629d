"""Finds what a command has started, and describes and ends that if it hangs."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

DEBUGGER_SECONDS = 20


def children_of(pid):
    children = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, path.read_text().split())
    return children


def family_of(pid):
    return [pid, *(member for child in children_of(pid) for member in family_of(child))]


def worker_of(acu):
    """Of its private acud."""

    def daemons_below(pid):
        names = {x: Path(f"/proc/{x}/comm").read_text() for x in children_of(pid)}
        return [x for x, name in names.items() if name.startswith(("acud", "exe"))]

    (worker,) = [x for supervisor in daemons_below(acu.pid) for x in daemons_below(supervisor)]
    return worker


def describe(pids):
    listed = ",".join(map(str, pids))
    commands = [["ps", "-L", "-o", "pid,tid,stat,time,wchan:24,comm", "-p", listed]]
    if shutil.which("gdb"):
        commands += (["gdb", "-batch", "-ex", "thread apply all bt", "-p", str(x)] for x in pids)
    limit = ["timeout", "-sKILL", str(DEBUGGER_SECONDS)]
    options = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    return "".join(subprocess.run([*limit, *x], **options).stdout for x in commands)


def describe_and_kill(pid):
    """A program that was left behind could keep the counters from every later test."""
    pids = family_of(pid)
    description = describe(pids)
    for member in pids:
        with contextlib.suppress(OSError):
            os.kill(member, signal.SIGKILL)
    return description
