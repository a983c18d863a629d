"""Reports of format 1 that earlier builds wrote go on printing what they did.

    cpu             a profile on PoCL
    faults-default  a profile of workloads/faults.cu on an H100, with the default set
    faults          the same with every section, and its source
    trace           a trace of workloads/scripted.c on the doubles, with gauges

Never record them again. If a page is meant to change, ACU_UPDATE_EXPECTED=1 rewrites its file.
"""

import json
import os

import pytest
from harness import TESTS, Machine

REPORTS = TESTS / "data/reports"
LAUNCHES = {"cpu": 2, "faults-default": 11, "faults": 11, "trace": 3}
OUTPUTS = {
    "cpu.txt": "cpu",
    "cpu.csv": "cpu --csv",
    "cpu.json": "cpu --json",
    "profile.txt": "faults-default -k uncoalesced",
    "profile.csv": "faults-default -k uncoalesced --csv",
    "profile.json": "faults-default -k uncoalesced --json",
    "profile-raw.txt": "faults-default -k uncoalesced --page raw",
    "profile-raw.csv": "faults-default -k uncoalesced --page raw --csv",
    "source.txt": "faults -k uncoalesced --page source",
    "source.csv": "faults -k uncoalesced --page source --csv",
    "source.json": "faults -k uncoalesced --page source --json",
    "trace-summary.txt": "trace",
    "trace-summary.csv": "trace --csv",
    "trace-summary.json": "trace --json",
    "trace-events.txt": "trace --page trace",
    "trace-events.csv": "trace --page trace --csv",
    "trace-events.json": "trace --page trace --json",
    "trace-timeline.json": "trace --timeline timeline.json",
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_the_output_is_unchanged(tmp_path, name):
    report, *options = OUTPUTS[name].split()
    (tmp_path / report).symlink_to(REPORTS / f"{report}.acurep")
    run = Machine(tmp_path).acu("--import", report, *options)
    assert run.status == 0 and "==WARNING==" not in run.err, run.err
    output = (tmp_path / options[-1]).read_text() if "--timeline" in options else run.out

    expected = REPORTS / "expected" / name
    if os.environ.get("ACU_UPDATE_EXPECTED"):
        expected.write_text(output)
    assert output.splitlines() == expected.read_text().splitlines()


@pytest.mark.parametrize("report", LAUNCHES)
def test_the_report_opens_whole(tmp_path, report):
    run = Machine(tmp_path).acu("--import", REPORTS / report, "--json")
    assert run.status == 0 and "==WARNING==" not in run.err, run.err
    (read,) = json.loads(run.out)["reports"]
    launches = read["recorded_kernels"] if report == "trace" else len(read["kernels"])
    assert (read["partial"], launches) == (None, LAUNCHES[report])
