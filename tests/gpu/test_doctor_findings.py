"""acu --doctor on the real driver."""

import time

from checkups import checkup
from harness import ACU, BUILD, cuda_script, finish
from profiles import METRICS, THREADS

LAUNCH_AND_WAIT = cuda_script("alloc:a launch:increment:a print:a wait")
STOCK_PROFILER = {
    "CUDA_INJECTION64_PATH": str(BUILD / "tests/bench/libstock-replay.so"),
    "STOCK_METRICS": THREADS,
}


def checkup_beside(machine, process):
    """Also returns the pid of the program, which has had the counters for its launch."""
    try:
        waiting = next(line for line in process.stdout if line.startswith("waiting"))
        return checkup(machine), waiting.split()[1]
    finally:
        assert finish(process, "\n").status == 0


def test_alone_an_idle_gpu_has_no_problem(cuda):
    start = time.monotonic()
    findings = checkup(cuda)
    print(f"--doctor took {time.monotonic() - start:.2f} s")
    assert not findings.problems and "they are free" in findings.fine["counters"]

    (problem,) = checkup(cuda, env={"CUDA_VISIBLE_DEVICES": ""}).problems
    assert "no GPU" in problem.text and "CUDA_VISIBLE_DEVICES" in problem.fix


def test_alone_another_acu_is_left_in_peace(cuda):
    holder = cuda.start(ACU, METRICS, "--replay-mode=rotate", *LAUNCH_AND_WAIT)
    findings, _ = checkup_beside(cuda, holder)
    assert not findings.problems and "another acu has them" in findings.notes["counters"]


def test_alone_another_profiler_is_found(cuda):
    findings, pid = checkup_beside(cuda, cuda.start(*LAUNCH_AND_WAIT, env=STOCK_PROFILER))
    (problem,) = findings.problems
    assert "another profiler or monitor holds them" in problem.text
    assert f"scripted ({pid})" in findings.notes["neighbours"]
