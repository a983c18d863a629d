"""Describes and ends what a command that hung has started."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

DEBUGGER_SECONDS = 20


def family_of(pid):
    members = [pid]
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            members += (x for child in path.read_text().split() for x in family_of(int(child)))
    return members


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
