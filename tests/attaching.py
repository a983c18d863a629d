"""A running server, and acu's attachments to it."""

import contextlib
import json
import sys

from harness import TESTS, finish
from python_programs import environment

SERVER = [sys.executable, TESTS / "workloads/server.py"]
TORCH_SERVER = [sys.executable, TESTS / "workloads/torch_server.py"]


@contextlib.contextmanager
def serving(machine, *command, **variables):
    variables = environment(machine, DOUBLE_THREAD="1", **variables)
    process = machine.start(*(command or SERVER), env=variables)
    try:
        assert process.stdout.readline() == "up\n", process.stderr.read()
        yield process
    finally:
        run = finish(process)
        # A server that has died explains any other failure.
        assert (run.status, run.out, run.err) == (0, "", ""), run.err


def attach(machine, process, *options, seconds=0.3):
    return machine.acu("-f", "-o", "r", f"--pid={process.pid}", f"--duration={seconds}", *options)


def kernels_of(machine):
    trace = json.loads(machine.acu("-i", "r", "--page=trace", "--json").out)
    assert trace["reports"][0]["partial"] is None
    return [event for event in trace["events"] if event["kind"] == "kernel"]


def ask(process):
    """A server whose results are wrong ends instead."""
    print(file=process.stdin, flush=True)
    answer = process.stdout.readline()
    assert answer, process.stderr.read()
    return answer
