"""Further sessions for a scripted program that is running: session:end and session:begin:NAME."""

import json
import os

from harness import ACU, finish


class LaterSession:
    """An acu that waits for a program to join it with session:begin:NAME.socket."""

    def __init__(self, machine, name, *options):
        self.machine, self.name = machine, name
        self.begin = f"session:begin:{name}.socket"
        script = f'echo "$ACU_AGENT_SOCKET" > {name}.socket; echo; read line'
        self.process = machine.start(ACU, "-o", name, *options, "sh", "-c", script)
        assert self.process.stdout.readline() == "\n", self.process.stderr.read()

    def finish(self):
        """Returns its report, which must be whole."""
        run = finish(self.process, "\n")
        assert run.status == 0, run.err
        return whole_report(self.machine, self.name)


def whole_report(machine, name):
    (report,) = json.loads(machine.acu("--json", "-i", name).out)["reports"]
    assert report["partial"] is None
    return report


def traced(machine, name, kind):
    events = json.loads(machine.acu("-i", name, "--page=trace", "--json").out)["events"]
    return [event for event in events if event["kind"] == kind]


def await_program(process):
    """Returns the pid, and what the program has said, once it has reached its next `wait`."""
    said = []
    while not (line := process.stdout.readline()).startswith("waiting "):
        assert line, process.stderr.read()
        said.append(line.rstrip("\n"))
    return int(line.split()[1]), said


def resume(process):
    process.stdin.write("\n")
    process.stdin.flush()


def footprint(pid):
    """The number of threads, and the descriptors in all their tables."""
    threads = os.listdir(f"/proc/{pid}/task")
    try:
        tables = [f"/proc/{pid}/task/{thread}/fd" for thread in threads]
        return len(threads), {(x, os.readlink(f"{t}/{x}")) for t in tables for x in os.listdir(t)}
    except (FileNotFoundError, ProcessLookupError):
        # A thread that has been joined stays listed for a moment.
        return footprint(pid) if os.path.exists(f"/proc/{pid}") else None
