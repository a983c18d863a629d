"""Random work of several threads and contexts on memory of every kind, against a model on the host.

ACU_RANDOM_SEEDS=FIRST-LAST chooses the brief programs, which run with default options.
"""

import os
import re

import pytest
from harness import WORKLOADS
from profiles import METRICS, THREADS, read_records, run_acu

KINDS = ["plain", "pooled", "vmm", "global", "pinned"]
LAUNCH_THREADS = 4096
EXIT_AT_ONCE, ENDING_COUNT = 5, 9
FIRST_SEED, LAST_SEED = map(int, os.environ.get("ACU_RANDOM_SEEDS", "1-9").split("-"))


def profile_random(machine, form, seed, *options):
    """The program checks itself, and says at its end what its status will be."""
    command = [WORKLOADS / "random-program", form, seed]
    run = run_acu(machine, *options, *command)
    ending = re.fullmatch(r"launches (\d+) status (\d+)\n", run.out)
    assert ending and run.status == int(ending[2]), f"without acu: {machine.run(*command)}"
    return int(ending[1]), *read_records(machine)


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_a_brief_random_program_loses_no_launch_with_default_options(cuda, seed):
    launches, records, is_partial = profile_random(cuda, "brief", seed)
    unread = any("the process ended" in why for x in records for why in x.absences.values())
    assert (len(records), is_partial) == (launches, unread)
    # _exit() leaves no time to measure the last window.
    assert not unread or seed % ENDING_COUNT == EXIT_AT_ONCE
    assert all(record.has_all_passes or record.absences for record in records)
    assert not any("failed" in why for record in records for why in record.absences.values())


@pytest.mark.parametrize(
    "form, seed, graphs",
    [
        ("without-managed", 1, "graph"),
        ("without-managed", 2, "node"),
        ("with-managed", 3, "graph"),
        ("with-managed", 4, "node"),
    ],
)
def test_slow_a_random_program_keeps_its_results(cuda, form, seed, graphs):
    _, records, _ = profile_random(cuda, form, seed, METRICS, f"--graph-profiling={graphs}")
    complete = [record for record in records if record.is_complete]
    print(len(complete), "of", len(records), "records are complete")
    assert all(record.is_complete_or_explained for record in records)
    for record in complete:
        assert record[THREADS] == LAUNCH_THREADS * (2 if record.name == "graph" else 1), record
    for kind in KINDS + ["managed"] * (form == "with-managed"):
        assert any(f"<{kind}, direct>" in record.demangled for record in complete), kind
