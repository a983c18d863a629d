"""Profiles a program that must succeed, and reads the report."""

import json
import re
import sys
from dataclasses import dataclass

from harness import TESTS, WORKLOADS, Run

INSTRUCTIONS = "smsp__inst_executed.sum"
THREADS = "sm__threads_launched.sum"
# The first two are exact. The third takes several passes.
COUNTERS = [INSTRUCTIONS, THREADS, "cu__throughput.avg.pct_of_peak_sustained_elapsed"]
METRICS = "--metrics=" + ",".join(COUNTERS)
HARD_CASES = WORKLOADS / "hard-cases"
TORCH_CASES = [sys.executable, TESTS / "workloads/torch_cases.py"]


class Record:
    """A kernel, a graph or a range."""

    def __init__(self, fields, planned_passes):
        self.name, self.demangled = fields["name"], fields["demangled"]
        self.grid, self.block = fields["grid"], fields["block"]
        self.passes, self.planned_passes = fields["passes"], planned_passes
        self.is_repeat = "identical_launch" in fields
        self.identical_launch = fields.get("identical_launch")
        self.undisturbed_ns = fields.get("undisturbed_ns")
        rows = fields["metrics"].items()
        self.values = {name: row["value"] for name, row in rows if "value" in row}
        self.absences = {name: row["absent"] for name, row in rows if "absent" in row}

    def __getitem__(self, metric):
        assert metric in self.values, self
        return self.values[metric]

    def __repr__(self):
        counts = [self.values.get(metric) for metric in (INSTRUCTIONS, THREADS)]
        reasons = sorted(set(self.absences.values()))
        return f"{self.demangled[:80]}: {self.passes}/{self.planned_passes} {counts} {reasons}"

    @property
    def has_all_passes(self):
        """Its own, or those of a launch that did the same work."""
        return self.is_repeat or self.passes == self.planned_passes > 1

    @property
    def has_all_values(self):
        return all(self.values.get(metric) is not None for metric in COUNTERS)

    @property
    def is_complete(self):
        return self.has_all_passes and self.has_all_values

    @property
    def is_complete_or_explained(self):
        return all(self.values.get(x) is not None or self.absences.get(x) for x in COUNTERS)


@dataclass(repr=False)
class Profile:
    run: Run
    records: list

    @property
    def names(self):
        return [record.name for record in self.records]


def run_acu(machine, *arguments, env=None):
    """Pytest shows what this prints when a test fails, and with -rP."""
    run = machine.acu("-f", "-o", "r", *arguments, env=env)
    print("acu", *arguments, "ended with", run.status)
    remarks = [line for line in run.err.splitlines() if not line.startswith("==PROF== Profiling")]
    print(run.out, *remarks, sep="\n")
    return run


def instructions_until_exit(machine, kernel, exit="EXIT"):
    listing = machine.run("cuobjdump", "-sass", "-fun", kernel, WORKLOADS / "kernels.cubin").out
    opcodes = re.findall(r"/\*[0-9a-f]{4}\*/\s+([^;]+);", listing)
    return [" ".join(opcode.split()) for opcode in opcodes].index(exit) + 1


def lines_of(run, level):
    return [line for line in run.err.splitlines() if line.startswith(f"=={level}== ")]


def read_records(machine, print_records=True):
    """Of the report that run_acu() left, and whether it is partial."""
    imported = machine.acu("-i", "r", "--json")
    assert imported.status == 0, imported.err
    (report,) = json.loads(imported.out)["reports"]
    planned = {device["index"]: device["passes"] for device in report["devices"]}
    records = [Record(fields, planned[fields["device"]]) for fields in report["kernels"]]
    if print_records:
        print(*records, sep="\n")
    return records, "is partial" in imported.err


def profile(machine, *arguments, env=None, print_records=True):
    run = run_acu(machine, *arguments, env=env)
    assert run.status == 0, run.err
    return Profile(run, read_records(machine, print_records)[0])


def profile_case(machine, options, *command, env=None):
    """For programs that check themselves. A failure without acu is the program's own."""
    if command[0] == HARD_CASES:
        bare = machine.run(*command)
        assert bare.status == 0, f"without acu: {bare.err}"
    result = profile(machine, *options, *command, env=env)
    assert "right" in result.run.out.splitlines()
    return result
