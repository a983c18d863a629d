"""The file that --html writes. tests/page has what a browser makes of it."""

import base64
import json
import re
import zlib

import pytest
from harness import TESTS, Machine, cuda_script
from made_up import Launch, write_report

SCRIPT = cuda_script("alloc:a launch:increment:a:2")
RECORDED = TESTS / "data/reports/faults.acurep"


@pytest.fixture
def machine(tmp_path):
    write_report(tmp_path / "r.acurep", [Launch("k")], ended=False)
    return Machine(tmp_path)


def read_record(path, name):
    packed = re.search(f'id="{name}">(.*)</script>', path.read_text())[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def launch_names(path):
    index = read_record(path, "index-0")
    return [index["texts"][kernel["name"]] for kernel in index["kernels"]]


def test_profiling_prints_a_page_beside_it_only_if_asked(double):
    run = double.acu("--html=%i.html", *SCRIPT)
    assert (run.status, run.kernels) == (0, []) and "Page: 1.html" in run.err
    assert len(double.acu("--html=%i.html", "-o", "r", "--page=raw", *SCRIPT).kernels) == 2
    for name in "1.html", "2.html":
        assert launch_names(double.folder / name) == ["increment"] * 2


def test_it_holds_the_values_advice_and_source_counters_of_the_json(machine):
    page = machine.folder / "p"
    run = machine.acu("-i", RECORDED, "-k", "regex:spills|clean", "--json", "--html", page)
    assert launch_names(page) == ["spills", "clean"]
    spills = json.loads(run.out)["reports"][0]["kernels"][0]
    record, layout = read_record(page, "kernel-0"), read_record(page, "layout-0")
    texts = read_record(page, "index-0")["texts"]
    for column, value in zip(layout["columns"], record["values"], strict=True):
        absent = isinstance(value, list) and {"absent": texts[value[0]]}
        assert spills["metrics"][column["name"]] == (
            absent or {"value": value, "unit": column["unit"]}
        )
    assert [x["rule"] for x in record["advice"]] == [x["rule"] for x in spills["advice"]] != []
    assert record["advice"][1]["evidence"] == spills["advice"][1]["evidence"]
    assert record["source_counters"]["lines"] == spills["source_counters"]["lines"] != []


def test_sections_narrow_it(machine):
    machine.acu("-i", RECORDED, "--section=Occupancy", "--html=p")
    layout = read_record(machine.folder / "p", "layout-0")
    assert [section["identifier"] for section in layout["sections"]] == ["Occupancy"]
    assert "dram__bytes.sum" not in [column["name"] for column in layout["columns"]]


def test_several_reports_keep_their_own_conditions_and_warn_once(machine):
    run = machine.acu("-i", "r", RECORDED, "--html=p", "--page=raw")
    assert run.err.count("is partial") == 1
    index = read_record(machine.folder / "p", "index-0")
    assert [bool(one["partial"]) for one in index["runs"]] == [True, False]
    assert [kernel["run"] for kernel in index["kernels"][:2]] == [0, 1]


@pytest.mark.parametrize("job", ["-i r", "--diff r r"])
def test_the_rules_of_other_outputs_hold(machine, job):
    def acu(words):
        return machine.acu(*job.split(), *words.split())

    (machine.folder / "p").write_text("mine")
    assert "already exists" in acu("--html p").error
    assert "same file" in acu("-f --html p --log-file ./p").error
    assert "is a report" in acu("-f --html r.acurep").error
    assert (machine.folder / "p").read_text() == "mine"
    assert "Cannot write /dev/full" in acu("--html /dev/full").error
    run = acu("-f --html p")
    assert (run.status, run.out) == (0, "") and read_record(machine.folder / "p", "kernel-0")


def test_a_job_that_does_not_start_leaves_no_file(double):
    assert "same file" in double.acu("-f", "-o", "r", "--html=r.acurep", *SCRIPT).error
    for words in "./missing", "-i missing", "--diff missing missing":
        assert double.acu("--html=p", *words.split()).status != 0
    assert not (double.folder / "p").exists() and not (double.folder / "r.acurep").exists()


def test_a_comparison_labels_the_metrics_that_only_its_first_report_has(machine):
    assert machine.acu("--diff", RECORDED, "r", "--html=p").status == 0
    labels = read_record(machine.folder / "p", "index-0")["labels"]
    assert labels["ppu__time_duration.sum"] == "Duration"
