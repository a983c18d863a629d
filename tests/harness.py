"""Runs the real binaries and reads what they print."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from processes import describe_and_kill

TESTS = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("ACU_BUILD", TESTS.parent / "build")).resolve()
ACU = BUILD / "client/acu"
WORKLOADS = BUILD / "tests/workloads"
DOUBLES = BUILD / "tests/doubles"
TIMEOUT = int(os.environ.get("ACU_TEST_TIMEOUT", 200))

# No test reaches this machine's own service, and none may touch the clocks of a real device.
HERMETIC = {"ACU_SOCKET": "none", "ACU_CONFIG": TESTS / "no-clocks.conf"}

HEADING = re.compile(r"  (\S.*) \(([\d?,]+)\)x\(([\d?,]+)\), Device (\d+)")
ROW = re.compile(r" {4}(\S.*?) {2,}(?:(\S+) {2,})?(-?\d+(?:\.\d+)?)")
PROGRESS = re.compile(r'==PROF== Profiling "(.*)" - (\d+): (\d+) pass')


@dataclass
class Kernel:
    name: str
    grid: tuple
    block: tuple
    device: int
    values: dict = field(default_factory=dict)
    units: dict = field(default_factory=dict)
    sections: list = field(default_factory=list)
    absences: str = ""
    workload: str = ""
    built_from: str = ""

    def __getitem__(self, metric):
        return self.values[metric]


def parse_shape(text):
    return None if "?" in text else tuple(map(int, text.split(",")))


def parse_page(text):
    kernels = []
    for line in text.splitlines():
        if heading := HEADING.fullmatch(line):
            grid, block = (parse_shape(heading[i]) for i in (2, 3))
            kernels.append(Kernel(heading[1], grid, block, int(heading[4])))
        elif line.startswith("    Not measured: "):
            kernels[-1].absences += line
        elif line.startswith("    Workload: "):
            kernels[-1].workload = line.split(": ", 1)[1]
        elif line.startswith("    Built from: "):
            kernels[-1].built_from = line.split(": ", 1)[1]
        elif line.startswith("    Section: "):
            kernels[-1].sections.append(line.split(": ", 1)[1])
        elif kernels and (row := ROW.fullmatch(line)):
            kernels[-1].values[row[1]] = float(row[3])
            kernels[-1].units[row[1]] = row[2] or ""
    return kernels


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def kernels(self):
        return parse_page(self.out)

    @property
    def passes(self):
        return [int(match[3]) for match in PROGRESS.finditer(self.err)]

    @property
    def said(self):
        """The target's own lines, which come before the page."""
        return re.split(r"^\[\d+\] ", self.out, maxsplit=1, flags=re.M)[0].splitlines()

    @property
    def error(self):
        """The one line that a refusal consists of."""
        assert self.status != 0
        (line,) = [x for x in self.err.splitlines() if x.startswith("==ERROR== ")]
        return line


class Machine:
    """A folder to work in, and the environment that picks the devices."""

    def __init__(self, folder, **environment):
        self.folder = Path(folder)
        hermetic = {**HERMETIC, "XDG_STATE_HOME": f"{folder}.state", **environment}
        self.environment = {**os.environ, **{k: str(v) for k, v in hermetic.items()}}

    def start(self, *command, env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env={**self.environment, **(env or {})},
            text=True,
            errors="backslashreplace",
            **{**pipes, **options},
        )

    def run(self, *command, input="", **options):
        return finish(self.start(*command, **options), input)

    def acu(self, *arguments, **options):
        return self.run(ACU, *arguments, **options)


def double_machine(folder):
    """Its NVML is the double, so here alone acud may set clocks."""
    return Machine(
        folder,
        LD_LIBRARY_PATH=DOUBLES,
        ACU_CUPTI_LIBRARY=DOUBLES / "libcupti-double.so",
        ACU_CONFIG="",
        DOUBLE_COUNTER_LOCK=folder / "counters",
    )


def finish(process, input=""):
    try:
        out, err = process.communicate(input, timeout=TIMEOUT)
    except subprocess.TimeoutExpired as hang:
        print("It had written:", hang.stdout, hang.stderr, describe_and_kill(process.pid), sep="\n")
        raise
    finally:
        process.kill()
    assert not re.search("Sanitizer|runtime error:|CRITICAL", err or ""), err
    return Run(process.returncode, out, err)


def cuda_script(script):
    return [WORKLOADS / "scripted", WORKLOADS / "kernels.cubin", *script.split()]


def opencl_script(script):
    return [WORKLOADS / "scripted-opencl", *script.split()]


needs_plain_build = pytest.mark.skipif(
    b"libasan" in ACU.read_bytes(), reason="a sanitized agent loads only into sanitized programs"
)
