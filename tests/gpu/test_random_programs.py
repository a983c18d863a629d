"""Random work of several threads on memory of every kind, against a model on the host."""

import pytest
from harness import WORKLOADS
from profiles import METRICS, THREADS, profile

KINDS = ["plain", "pooled", "vmm", "global", "pinned"]
LAUNCH_THREADS = 4096


@pytest.mark.parametrize(
    "form, seed, graphs",
    [
        ("without-managed", 1, "graph"),
        ("without-managed", 2, "node"),
        ("with-managed", 3, "graph"),
        ("with-managed", 4, "node"),
    ],
)
def test_a_random_program_keeps_its_results(cuda, form, seed, graphs):
    command = [WORKLOADS / "random-program", form, seed]
    bare = cuda.run(*command)
    assert bare.status == 0, f"without acu: {bare.err}"

    result = profile(cuda, METRICS, f"--graph-profiling={graphs}", *command)
    complete = [record for record in result.records if record.is_complete]
    print(len(complete), "of", len(result.records), "records are complete")
    assert result.run.out == bare.out
    assert all(record.is_complete_or_explained for record in result.records)
    for record in complete:
        assert record[THREADS] == LAUNCH_THREADS * (2 if record.name == "graph" else 1), record
    for kind in KINDS + ["managed"] * (form == "with-managed"):
        assert any(f"<{kind}, direct>" in record.demangled for record in complete), kind
