"""Who launched it, against torch.profiler."""

import json
import sys
from collections import Counter

import pytest
from callers import counts, groups, record
from harness import TESTS, WORKLOADS

PROGRAM = TESTS / "workloads/torch_callers.py"
TRACE = ["--trace", "--callers=yes"]
# A kernel of 1.6 µs takes up to 6% more or less time, under either tool, once another kernel has
# been loaded before it. So both tools measure generation with and without that.
LAYOUTS = {"train": [{}], "generate": [{}, {"LOADS_FIRST": "erf"}]}


def run_case(cuda, options, case, env=None):
    run = record(cuda, "--profile-from-start=no", *options, sys.executable, PROGRAM, case, env=env)
    assert "acu cannot read" not in run.err and "no Python line" not in run.err
    return json.loads(run.out.splitlines()[-1])


def under_torch_profiler(cuda, case, env):
    run = cuda.run(sys.executable, PROGRAM, case, "profile", env=env)
    assert run.status == 0, run.err
    return json.loads(run.out.splitlines()[-1])


@pytest.mark.parametrize("case", ["train", "generate"])
@pytest.mark.parametrize("options", [[], TRACE], ids=["profile", "trace"])
def test_nearly_all_time_has_an_operator_and_a_line(cuda, options, case):
    run_case(cuda, options, case)
    for grouping in "operator", "line":
        assert sum(row["share_pct"] for name, row in groups(cuda, grouping).items() if name) >= 99
    assert all(name.startswith(f"{PROGRAM}:") for name in groups(cuda, "line") if name)
    assert any(".layers.3." in name for name in groups(cuda, "module") if name)


@pytest.mark.parametrize("case", LAYOUTS)
def test_alone_time_by_operator_agrees_with_torch_profiler(cuda, case):
    times, launches, their_times, their_launches = (Counter() for _ in range(4))
    for env in LAYOUTS[case]:
        theirs = under_torch_profiler(cuda, case, env)
        their_times.update(theirs["operators"])
        their_launches.update(theirs["launches"])
        seconds = run_case(cuda, TRACE, case, env)["seconds"]
        print(f"{seconds:.4f} s with callers, {theirs['seconds']:.4f} s under torch.profiler")
        for name, row in groups(cuda, "operator").items():
            operator = (name or "").split(" (backward of ")[0]
            times[operator] += row["total_ns"]
            launches[operator] += row["launches"]
        print("so far:", {name: f"{times[name]} {ns:.0f}" for name, ns in their_times.items()})
    whole = sum(their_times.values())
    large = {name: ns for name, ns in their_times.items() if ns > whole / 100}
    print(*(f"{name} {times[name] / ns - 1:+.1%}" for name, ns in large.items()), sep="\n")
    assert large and all(launches[name] == their_launches[name] for name in large), launches
    assert {name: times[name] for name in large} == pytest.approx(large, rel=0.05)
    assert sum(abs(times[name] - ns) for name, ns in their_times.items()) < 0.03 * whole


@pytest.mark.parametrize("options", [["--graph-profiling=node"], TRACE], ids=["profile", "trace"])
def test_a_graph_keeps_the_names_of_its_capture(cuda, options):
    run_case(cuda, options, "graph")
    assert set(counts(cuda, "operator")) == {"aten::addmm", "aten::gelu"}
    assert set(counts(cuda, "module")) == {"Sequential.0", "Sequential.1"}


def test_nvccs_stubs_are_not_the_caller(cuda):
    record(cuda, WORKLOADS / "accumulate", 1, 0)
    assert list(counts(cuda, "line")) == [f"main ({WORKLOADS / 'accumulate'})"]
