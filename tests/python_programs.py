"""Runs Python programs that use the built package."""

import json
import sys
import textwrap

from harness import BUILD, TESTS, WORKLOADS

PACKAGE = BUILD / "client/python"
PRELUDE = f"""
import json, os, sys, warnings
import devices, pytest
REPORTS = {str(TESTS / "data/reports")!r}
DURATION, THREADS = "ppu__time_duration.sum", "sm__threads_launched.sum"
THROUGHPUT = "cu__throughput.avg.pct_of_peak_sustained_elapsed"
PASSES = [DURATION, THREADS, "smsp__inst_executed.sum", THROUGHPUT]
warnings.filterwarnings("error", module="__main__")
# Other tests may share a real GPU.
warnings.filterwarnings("ignore", " *(Applications running|Running application|More applications)")
"""


def environment(machine, **more):
    (machine.folder / "tmp %p").mkdir(exist_ok=True)
    is_pocl = machine.environment.get("POCL_CACHE_DIR") == str(BUILD / "pocl-cache")
    return {
        "PYTHONPATH": f"{PACKAGE}:{TESTS / 'workloads'}:{TESTS}",
        "WORKLOADS": str(WORKLOADS),
        "RUNTIME": "opencl" if is_pocl else "cuda",
        "TMPDIR": str(machine.folder / "tmp %p"),
        **more,
    }


def write_program(machine, source):
    (machine.folder / "program.py").write_text(PRELUDE + textwrap.dedent(source))
    return sys.executable, "program.py"


def run_python(machine, source, **variables):
    """The program makes its own assertions. Returns what it printed last, as JSON, if anything."""
    run = machine.run(*write_program(machine, source), env=environment(machine, **variables))
    assert run.status == 0, run.out + run.err
    return json.loads(run.out.splitlines()[-1]) if run.out else None


def run_with_torch(machine, start, case):
    program = sys.executable, TESTS / "workloads/python_blocks.py"
    run = machine.run(*program, start, case, env=environment(machine))
    assert run.status == 0, run.out + run.err
    return json.loads(run.out.splitlines()[-1])


def misranked_pairs(sweep):
    """Of the configurations that do_bench tells apart by over 10%, by their places."""
    times = list(enumerate(zip(sweep["do_bench_ns"], sweep["ns"])))
    return [(i, j) for i, a in times for j, b in times if 1.1 * a[0] < b[0] and a[1] >= b[1]]
