"""Source lines of a kernel that Triton compiles while the program runs."""

import json
import sys

from harness import TESTS
from profiles import run_acu

PROGRAM = TESTS / "workloads/frameworks.py"


def test_the_stalls_of_a_triton_kernel_are_at_its_python_line(cuda):
    options = ["--section=LaunchStats", "-k", "scale_and_add", "-c1"]
    assert run_acu(cuda, *options, sys.executable, PROGRAM, "triton").status == 0
    (report,) = json.loads(cuda.acu("-i", "r", "--json").out)["reports"]
    counters = report["kernels"][0]["source_counters"]
    print(counters)
    assert counters["absent"] == {}
    worst = max(counters["lines"], key=lambda x: x.get("stalls", {}).get("long_scoreboard", [0]))
    assert report["sources"][worst["source"]]["path"] == str(PROGRAM)
    assert "tl.load" in PROGRAM.read_text().splitlines()[worst["line"] - 1]
