"""What the advice must say about workloads/faults.cu, whether recorded or live."""

import json
import re
from collections import defaultdict

from harness import TESTS

# For each kernel: the rule that names its fault, and the others that may be true of it.
FAULTS = {
    "memory_bound": ("MemoryBound", []),
    "compute_bound": ("ComputeBound", []),
    "small_grid": ("SmallGrid", []),
    "many_registers": ("RegisterOccupancy", ["LatencyBound", "MainStall"]),
    "much_shared_memory": ("SharedMemoryOccupancy", ["LatencyBound", "MainStall"]),
    "uncoalesced": ("UncoalescedAccess", ["MemoryBound"]),
    "bank_conflicts": ("BankConflicts", ["MemoryBound"]),
    "divergence": ("Divergence", ["ComputeBound"]),
    "spills": ("Spills", ["MemoryBound"]),
    "barrier_stall": ("MainStall", ["LatencyBound"]),
}
STALLS = {"many_registers": "long_scoreboard", "barrier_stall": "barrier"}


def advice_by_kernel(run):
    """From a run that printed JSON: {kernel: {rule: advice}}."""
    assert run.status == 0, run.err
    (report,) = json.loads(run.out)["reports"]
    return {k["name"]: {one["rule"]: one for one in k["advice"]} for k in report["kernels"]}


def marked_lines():
    lines = defaultdict(set)
    for number, line in enumerate((TESTS / "workloads/faults.cu").read_text().splitlines(), 1):
        if mark := re.search(r"// fault: (\w+)$", line):
            lines[mark[1]].add(number)
    return lines


def check_rules(advice):
    assert set(advice) == {*FAULTS, "clean"}
    for kernel, (rule, others) in FAULTS.items():
        assert {rule} <= set(advice[kernel]) <= {rule, *others}, (kernel, advice[kernel])
    assert "DRAM" in advice["memory_bound"]["MemoryBound"]["title"]
    for kernel, reason in STALLS.items():
        assert f"({reason})" in advice[kernel]["MainStall"]["evidence"], kernel
    assert [one for one in advice["clean"].values() if one["type"] != "INF"] == []


def check_lines(advice):
    marked = marked_lines()
    assert len(marked) == 6
    for kernel, lines in marked.items():
        place = advice[kernel]["MainStall" if kernel in STALLS else FAULTS[kernel][0]]["place"]
        assert place and place["line"] in lines, (kernel, place)
        assert place["file"].endswith("/faults.cu")
