"""The source page and the tables of source counters, from reports with chosen counts."""

import csv
import json
import re
import subprocess

import pytest
from harness import ACU, TESTS, Machine, cuda_script, finish
from made_up import CODE, END, SOURCE, STALL_REASON, Launch, record, write_report

REASONS = b"".join(
    record(STALL_REASON, {1: i, 2: x}) for i, x in enumerate(["long_scoreboard", "lg", "selected"])
)
TEXT = "".join(f"\tline {number}\n" for number in range(1, 31))
# Five instructions, on lines 10, 10, 12, 25 and none. The last two are a subroutine.
ASSEMBLY = ["LDG.E R0", "@P0 FADD R1", "FADD.FTZ R2", "MUFU.RCP R3", "RET"]
LISTED = {1: 7, 3: 16, 4: ASSEMBLY, 6: [1, 1, 1, 1, 0], 7: [10, 10, 12, 25, 0]}
LISTED[9] = {1: 48, 2: "helper(float)"}
EXECUTIONS = {3: [0, 16, 32, 64], 4: [10, 10, 70, 10], 5: [320, 320, 70, 290]}
SAMPLES = {11: [0, 16, 16, 32, 64], 12: [0, 0, 1, 2, 1], 13: [20, 40, 10, 25, 5]}
SAMPLES[14] = [2, 4, 9, 0, 5]
COUNTERS = {1: {1: 7, **EXECUTIONS, **SAMPLES}, 4: 256, 5: 3}
KINDS = {"sampling": 0, "stalls": 3, "not_issued_stalls": 1, "executions": 2}
KINDS |= {"thread_executions": 1, "opcodes": 0, "from_the_future": 0}
SECTION = {1: "Code", 7: {1: [{5: {1: x, 2: x, 3: rows}} for x, rows in KINDS.items()]}}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def write(machine, counters=COUNTERS, code=LISTED, text=TEXT, path="/gone/k.cu", launch_count=1):
    """The code comes after the kernels, as in a real report."""
    report = machine.folder / "r.acurep"
    launches = [Launch("k(int)", source_counters=counters)] * launch_count
    write_report(report, launches, more=REASONS, ended=False, sections=SECTION)
    with report.open("ab") as file:
        file.write(record(SOURCE, {1: 1, 2: path, 5: text}))
        file.write((record(CODE, code) if code else b"") + record(END, {}))


def show(machine, *options):
    run = machine.acu("-i", "r", *options)
    assert run.status == 0, run.err
    return run.out


def tables(page):
    """The rows of each table by the line above it, as lists of their cells that are not empty."""
    pattern = r"^    (\S.*)\n    -[- ]*\n.*\n    -[- ]*\n((?:.*\n)*?)    -[- ]*$"
    return {
        caption: [re.split(r"  +", row.strip()) for row in rows.splitlines()]
        for caption, rows in re.findall(pattern, page, re.M)
    }


def test_a_section_ranks_stalls_lines_and_opcodes(machine):
    write(machine)
    page = show(machine)
    assert "Not measured" not in page and tables(page) == {
        "Table: sampling": [
            ["Sampling Interval", "cycle", "256"],
            ["Samples", "sample", "100"],
            ["Not Issued Samples", "sample", "20"],
            ["Dropped Samples", "sample", "3"],
        ],
        "Table: stalls": [
            ["k.cu:10", "long_scoreboard", "60", "60.00"],
            ["k.cu:12", "selected", "25", "25.00"],
            ["k.cu:10", "lg", "10", "10.00"],
        ],
        "Table: not_issued_stalls": [["k.cu:10", "lg", "9", "45.00"]],
        "Table: executions": [["k.cu:12", "70", "70.00"], ["k.cu:10", "20", "20.00"]],
        "Table: thread_executions": [["k.cu:10", "640", "64.00"]],
        "Table: opcodes": [["FADD", "80", "80.00"], ["LDG", "10", "10.00"], ["RET", "10", "10.00"]],
    }
    rows = csv.DictReader(show(machine, "--csv").splitlines())
    values = {x["Metric Name"]: (x["Metric Value"], x["Metric Unit"]) for x in rows}
    assert values["stalls: long_scoreboard at k.cu:10"] == ("60", "sample")
    assert values["opcodes: FADD (share)"] == ("80.00", "%")


def test_the_page_has_lines_with_their_context_and_then_instructions(machine):
    write(machine)
    found = tables(show(machine, "--page=source"))
    assert found["Warp samples: 100, every 256 cycles, and 3 dropped"] == [
        ["L", "long_scoreboard", "60", "6", "60.00"],
        ["S", "selected", "25", "0", "25.00"],
        ["G", "lg", "15", "14", "15.00"],
    ]
    lines = {row[0]: row[1:] for row in found["File: /gone/k.cu"]}
    assert list(lines) == "8 9 10 11 12 13 14 ... 23 24 25 26 27".split()
    assert lines["10"] == ["20", "640", "70", "L" * 14 + "GG", "line 10"]
    assert (lines["11"], lines["25"]) == (["line 11"], ["0", "0", "0", "line 25"])
    assert found["Function: k(int)"] == [
        ["0x0000", "10", "320", "20", "L" * 6, "LDG.E R0", "k.cu:10", "line 10"],
        ["0x0010", "10", "320", "50", "L" * 13 + "GGG", "@P0 FADD R1"],
        ["0x0020", "70", "70", "25", "S" * 8, "FADD.FTZ R2", "k.cu:12", "line 12"],
    ]
    assert found["Function: helper(float)"][1][-2:] == ["RET", "(no line)"]


def test_csv_has_a_row_for_each_instruction_and_no_zero_for_what_is_absent(machine):
    write(machine)
    rows = list(csv.DictReader(show(machine, "--page=source", "--csv").splitlines()))
    assert [x["Offset"] for x in rows] == ["0", "16", "32", "48", "64"]
    assert list(rows[1].values()) == [
        *("0", "4711", "k", "16", "'@P0 FADD R1", "/gone/k.cu", "10", "    line 10", "10", "320"),
        *("", "", "", "", "50", "13", "long_scoreboard=40 lg=10", "long_scoreboard=4 lg=9", ""),
    ]


def test_json_has_code_and_sources_once_a_report(machine):
    write(machine, launch_count=3)
    (report,) = json.loads(show(machine, "--page=source", "--json"))["reports"]
    (code,), (source,) = report["code"], report["sources"]
    assert [x["assembly"] for x in code["instructions"]] == ASSEMBLY
    assert source["lines"] == TEXT.splitlines()
    for kernel in report["kernels"]:
        (function,) = kernel["source_counters"]["functions"]
        assert function["code"] == 0 and len(function["instructions"]) == 4
    (report,) = json.loads(show(machine, "--json"))["reports"]
    assert "code" not in report and report["sources"] == [{"path": "/gone/k.cu"}]
    assert report["kernels"][2]["source_counters"]["lines"][0] == {
        **{"source": 0, "line": 10, "executed": 20, "thread_executed": 640},
        **{"samples": 70, "not_issued_samples": 15},
        "stalls": {"long_scoreboard": [60, 6], "lg": [10, 9]},
    }


@pytest.mark.parametrize(
    "changes, reason, kept, lost",
    [
        ({"code": None}, "before its binary was decoded", "long_scoreboard", "FADD"),
        ({"code": {**LISTED, 4: [], 5: "add a tool"}}, "add a tool", "k.cu:12", "FADD"),
        ({"code": {**LISTED, 6: [], 7: [], 8: "add a flag"}}, "add a flag", "FADD", "k.cu"),
        ({"counters": {1: {1: 7, **SAMPLES}, 2: "no way"}}, "no way", "selected", "Executed"),
        ({"counters": {1: {1: 7, **EXECUTIONS}, 3: "no way"}}, "no way", "FADD", "Samples"),
        ({"counters": {1: {1: 7, **EXECUTIONS}, 4: 256}}, "first sample", "FADD", "Stall"),
    ],
)
def test_one_line_says_what_is_missing_and_the_rest_appears(machine, changes, reason, kept, lost):
    write(machine, **changes)
    for page in show(machine), show(machine, "--page=source"):
        (line,) = re.findall("Not measured: .*", page)
        assert reason in line and kept in page and lost not in page
    assert reason in show(machine, "--csv") and reason in show(machine, "--csv", "--page=source")


def test_without_lines_a_place_is_an_offset(machine):
    write(machine, code=None)
    assert tables(show(machine))["Table: stalls"][0] == ["k+0x10", "long_scoreboard", "40", "40.00"]


def test_a_report_from_a_pipe_finds_its_code(machine):
    write(machine)
    with subprocess.Popen(["cat", machine.folder / "r.acurep"], stdout=subprocess.PIPE) as cat:
        acu = machine.start(ACU, "-i", "/dev/stdin", "--page=source", stdin=cat.stdout)
        assert finish(acu, None).out == show(machine, "--page=source")


@pytest.mark.parametrize("form", [[], ["--csv"], ["--json"]])
def test_sources_stay_text(machine, form):
    trap = "=\x1b]0;title\x07\u202e\x9b"
    code = {**LISTED, 4: [trap] * 5, 9: {1: 48, 2: trap}}
    write(machine, code=code, text=(trap.encode() + b"\xff" + b"x" * 999 + b"\n") * 30, path=trap)
    for page in "source", "details":
        out = show(machine, f"--page={page}", *form)
        assert "title" in out and out.replace("\n", "").isprintable()
        assert '"=' not in out or form != ["--csv"]


def test_columns_that_disagree_are_printed_without_harm(machine):
    functions = [{1: 7, 3: [64, 5, 2**32 - 1], 4: [2**64 - 1], 11: [9, 0], 12: [99]}, {2: 9}]
    code = {1: 7, 3: 16, 4: ["@", ""], 6: [5, 1], 7: [1, 2**32 - 1, 3], 9: [{1: 99}, {1: 0}]}
    write(machine, counters={1: functions}, code=code)
    assert str(2**64 - 1) in show(machine) and "4294967295" in show(machine, "--page=source")
    assert json.loads(show(machine, "--json", "--page=source"))["reports"][0]["partial"] is None
    assert (
        len({len(x) for x in csv.reader(show(machine, "--csv", "--page=source").split("\n")[:-1])})
        == 1
    )


def test_a_summary_has_no_source_page(machine):
    run = machine.acu("-i", "r", "--page=source", "--print-summary=per-kernel")
    assert "--print-summary cannot be used with --page source" in run.error


def test_the_sections_declare_their_tables(double):
    env = {"PATH": f"{TESTS}/doubles/bin:/usr/bin:/bin"}
    sections = "--section=SourceCounters,InstructionStats"
    found = tables(double.acu(sections, *cuda_script("alloc:a launch:increment:a"), env=env).out)
    assert found["Table: Executed Instruction Mix"][0] == ["LDG", "64", "66.67"]
    assert found["Table: Warp Stall Sampling (All Samples)"][0][1::2] == [
        "long_scoreboard",
        "75.00",
    ]
    assert found["Table: Warp Stall Sampling (Not Issued)"][0][1::2] == [
        "long_scoreboard",
        "100.00",
    ]
    assert found["Table: Most Instructions Executed"][0][0].startswith("kernels.cu:")
    assert sum(int(x[1]) for x in found["Table: Most Thread Instructions Executed"]) == 3072


def test_an_unknown_kind_of_table_is_named(machine):
    section = 'Identifier: "Mine" Body { Items { CodeTable { Kind: "stall" } } }'
    (machine.folder / "Mine.section").write_text(section)
    run = machine.acu("--section-folder=.", "--list-sections")
    assert "Mine.section:1:53: a code table's kind is one of sampling, stalls," in run.err


def test_missing_samples_name_what_would_give_them(double):
    script = cuda_script("alloc:a launch:increment:a")
    options = "-o", "r", "--metrics=launch__grid_size", "--warp-sampling-interval=auto"
    run = double.acu(*options, *script, env={"ASIGHT_FEATURE_PC_SAMPLING": "0"})
    assert "has no effect, as ASIGHT_FEATURE_PC_SAMPLING is 0." in run.err
    page = double.acu("-i", "r", "--page=source").out
    assert "executions (not asked for; add --page source" in page
    assert "samples (not asked for; add --warp-sampling-interval auto)" in page
