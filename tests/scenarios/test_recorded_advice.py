"""The installed rules on workloads/faults.cu, as recorded on an H100."""

import csv
import io
import re

import pytest
from advice_checks import FAULTS, advice_by_kernel, check_lines, check_rules, marked_lines
from harness import Machine
from recordings import REPORTS, rename_kernels


@pytest.fixture
def read(tmp_path):
    """The folder makes acu take the installed rules instead of the report's."""

    def run(*options, report="faults", rules=""):
        (tmp_path / "own.rules").write_text(rules)
        result = Machine(tmp_path).acu("-i", REPORTS / report, "--section-folder=.", *options)
        assert (result.status, result.err) == (0, "")
        return result

    return run


@pytest.mark.parametrize("report", ["faults", "faults-default"])
def test_each_planted_fault_is_named_at_its_line(read, report):
    advice = advice_by_kernel(read("--json", report=report))
    check_rules(advice)
    check_lines(advice)


def test_the_evidence_agrees_with_arithmetic(read):
    advice = advice_by_kernel(read("--json"))
    cells = 2048 * 4096
    # Each load has a sector to itself, and eight stores share one.
    sectors = f"{cells + cells // 8} sectors, 4.5 times the {2 * cells // 8} "
    for kernel, rule, words in [
        ("uncoalesced", "UncoalescedAccess", sectors),
        ("small_grid", "SmallGrid", "124 of the 132 CUs"),
        ("much_shared_memory", "SharedMemoryOccupancy", f"{192 * 64 * 4} bytes"),
        ("many_registers", "RegisterOccupancy", "8 warps, which is 12.5%"),
        ("divergence", "Divergence", "2.2 of a warp's 32"),
    ]:
        assert words in advice[kernel][rule]["evidence"]
    assert "chip-wide" in advice["uncoalesced"]["MemoryBound"]["title"]
    assert "L1" in advice["bank_conflicts"]["MemoryBound"]["title"]


def test_text_and_csv_name_the_line(read):
    (line,) = marked_lines()["bank_conflicts"]
    where = f"Where: faults.cu:{line}, with 100% of the excess transactions."
    page = read("-k", "bank_conflicts").out
    assert f"\n      {where}\n" in page
    assert max(map(len, page.partition("Advice: ")[2].splitlines())) <= 100
    rows = csv.DictReader(io.StringIO(read("-k", "bank_conflicts", "--csv").out))
    (row,) = [row for row in rows if row["Rule Name"] == "BankConflicts"]
    assert where in row["Rule Description"]


def test_without_ideal_counts_the_counters_of_the_launch_find_the_same_faults(read):
    absent = ["sector_factor", "wavefront_factor"]
    rules = "".join('Values { Name: "%s" Expression: "1 / 0" }' % name for name in absent)
    rules += 'Values { Name: "lacks_ideal_counts" Expression: "1" }'
    advice = advice_by_kernel(read("--json", rules=rules))
    check_rules(advice)
    assert advice["uncoalesced"]["UncoalescedAccess"]["place"] is None
    assert advice["bank_conflicts"]["BankConflicts"]["place"] is None


def test_a_rule_reads_opcodes_and_stalls_through_values_line_by_line(read):
    rules = """Values { Name: "loads" Expression: "source__executed.LDS" }
        Rules { Identifier: "Mine" When: "loads" Title: "{loads} {source__samples.never}"
                Place { Weight: "loads" Label: "the loads" } }"""
    mine = advice_by_kernel(read("--json", rules=rules))["bank_conflicts"]["Mine"]
    assert mine["title"] == f"{2112 * 8 * 32} 0"
    assert {mine["place"]["line"]} == marked_lines()["bank_conflicts"]


@pytest.mark.parametrize("share", [4, 6])
def test_a_place_with_a_small_share_is_left_out(read, share):
    # No line has both, so each weighs `share` and the launch 100.
    both = "(source__executed.LDS > 0) * (source__executed.EXIT > 0)"
    rules = 'Rules { Identifier: "Mine" When: "1" Title: "T" Place { Weight: "%s" Label: "it" } }'
    advice = advice_by_kernel(read("--json", rules=rules % f"{share} + {100 - share} * {both}"))
    place = advice["bank_conflicts"]["Mine"]["place"]
    assert place["share_pct"] == pytest.approx(6) if share == 6 else place is None


@pytest.mark.parametrize("prefix", ["nvjet_", "cudnn_", "at::native::"])
def test_advice_on_a_library_s_kernel_asks_for_no_change_to_its_code(read, tmp_path, prefix):
    path = tmp_path / "library.acurep"
    rename_kernels(REPORTS / "faults.acurep", path, {name: prefix + name for name in FAULTS})
    own, advice = (advice_by_kernel(read("--json", report=x)) for x in ("faults", path))
    for kernel in FAULTS:
        theirs = advice[prefix + kernel]
        assert set(theirs) == set(own[kernel]) - {"MainStall"}
        for one in theirs.values():
            assert re.search("batch|tensor|type|layout|fuse", one["next_step"]), one
            assert not re.search("launch_bounds|maxrreg|shared memory|blocks", one["next_step"])
