"""Ranks that share the GPU, and wait for each other between kernels."""

import json

import pytest
from harness import ACU
from jobs import Ring, has_open_mpi
from profiles import COUNTERS, INSTRUCTIONS, METRICS, THREADS, instructions_until_exit

BLOCK_THREADS = 256
BLOCK_WARPS = 8


@pytest.mark.parametrize("form, size, rounds", [("merged", 3, 2), ("separate", 2, 2)])
def test_alone_each_rank_gets_its_own_counts(cuda, form, size, rounds):
    ring = Ring(size, rounds, has_open_mpi())
    acu = [ACU, "-o", "r_%p", METRICS]
    start = [*acu, *ring.launcher] if form == "merged" else [*ring.launcher, *acu]
    run = cuda.run(*start, *ring.program)
    print(*start, *ring.program, run.err, sep="\n")
    assert run.status == 0 and sorted(run.said) == ring.output

    reports = list(cuda.folder.glob("r_*.acurep"))
    assert len(reports) == (1 if form == "merged" else size)
    imported = json.loads(cuda.acu("--json", "-i", *reports).out)["reports"]
    kernels = [kernel for report in imported for kernel in report["kernels"]]
    assert sorted(kernel["rank"] for kernel in kernels) == sorted([*range(size)] * rounds)

    working = instructions_until_exit(cuda, "increment")
    idle = instructions_until_exit(cuda, "increment", "@P0 EXIT")
    for kernel in kernels:
        print(kernel["rank"], {name: kernel["metrics"][name] for name in COUNTERS})
        values = {name: kernel["metrics"][name]["value"] for name in COUNTERS}
        busy = kernel["rank"] + 1
        assert kernel["passes"] > 1 and values[THREADS] == size * BLOCK_THREADS
        assert values[INSTRUCTIONS] == BLOCK_WARPS * (busy * working + (size - busy) * idle)

    summary = cuda.acu("--json", "--print-summary=ranks", "-i", *reports)
    (entry,) = json.loads(summary.out)["spread"]
    spread = entry["metrics"][INSTRUCTIONS]
    assert (spread["minimum_rank"], spread["maximum_rank"]) == (0, size - 1)
    assert spread["maximum"] == BLOCK_WARPS * size * working
