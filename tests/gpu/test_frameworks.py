"""Real frameworks give the same bytes with acu as without."""

import re
import sys

import pytest
from harness import TESTS, finish


@pytest.mark.parametrize("framework", ["torch", "triton", "cupy", "jax"])
def test_slow_results_are_those_of_a_bare_run(cuda, framework):
    command = [sys.executable, TESTS / "workloads/frameworks.py", framework]
    bare = finish(cuda.start(*command))
    assert bare.status == 0, bare.err

    run = cuda.acu("-o", "r", *command)
    print(framework, run.passes, [x for x in run.err.splitlines() if "Profiling" not in x])
    assert (run.status, run.out) == (0, bare.out), run.err
    kernels = cuda.acu("--import", "r.acurep").kernels
    assert kernels
    # A small kernel can run from the cache alone, and then has no arithmetic intensity.
    reasons = set(re.findall(r"\(([^()]*)\)(?:;|\s*Not measured|$)", kernels[-1].absences))
    assert reasons <= {"its formula divides by zero"}
    for kernel in kernels:
        # JAX times its candidates behind a kernel that waits for the host.
        excused = framework == "jax" and re.search(
            "waiting|seems to wait|earlier work|XLA's tuning", kernel.absences
        )
        assert (
            excused or kernel["Compute (CU) Throughput"] >= 0 < kernel["Duration"]
        ), kernel.absences
