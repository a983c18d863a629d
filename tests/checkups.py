"""Reads what acu --doctor prints."""

import re
from collections import namedtuple

FINDING = re.compile(r"^(ok|note|PROBLEM) +(\S+) +(.*)\n(?: +Fix: (.*)\n)?", re.M)

Problem = namedtuple("Problem", "subject text fix")
# The first two hold texts by subject.
Findings = namedtuple("Findings", "fine notes problems")


def read_findings(run):
    print(run.out, run.err)
    rows = FINDING.findall(run.out)
    fine, notes = ({row[1]: row[2] for row in rows if row[0] == x} for x in ("ok", "note"))
    problems = [Problem(*row[1:]) for row in rows if row[0] == "PROBLEM"]
    assert re.fullmatch(rf"\n{len(problems) or 'No'} problems? found.\n", FINDING.sub("", run.out))
    assert run.status == bool(problems) and all(problem.fix for problem in problems)
    return Findings(fine, notes, problems)


def checkup(machine, **options):
    return read_findings(machine.acu("--doctor", **options))
