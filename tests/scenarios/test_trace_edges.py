"""The beginning and the end of a trace: nothing is lost without a word, and nothing hangs."""

import csv

import pytest
from harness import cuda_script, opencl_script

CUT_SHORT = "ended without finishing its trace"
NOTHING_SEEN = 3


def trace(machine, program, **options):
    run = machine.acu("--trace", "-o", "r", *program, **options)
    assert run.status in (0, NOTHING_SEEN), run.err
    return run


def events(machine, kind):
    page = machine.acu("-i", "r", "--page=trace", "--csv").out
    return [row for row in csv.DictReader(page.splitlines()) if row["Kind"] == kind]


def test_ranges_from_before_the_first_device_call_are_kept(pocl):
    trace(pocl, opencl_script("push:load sleep:20 pop sleep:200 push:run launch:increment print"))
    load, run = events(pocl, "range")
    assert (load["Name"], run["Name"]) == ("load", "run")
    assert 20e6 <= int(load["Duration (ns)"]) <= int(run["Start (ns)"]) - 200e6


@pytest.mark.parametrize("form", ["embedded", "pointer", "attached"])
@pytest.mark.parametrize("domain", ["", "own"])
def test_ranges_with_payloads_have_their_names_and_ends(pocl, form, domain):
    opening = f"push:outer:{domain} push:inner:{domain}:{form} start:free:{domain}:{form}"
    closing = f"pop:{domain}:pointer end:0:pointer launch:fixed:64:32 pop:{domain}"
    program = opencl_script(f"{opening} launch:increment {closing} launch:spin:8:8 sync")
    trace(pocl, program)
    assert [row["Name"].split("@")[-1] for row in events(pocl, "range")] == [
        "outer",
        "inner",
        "free",
    ]
    for name, kernels in ("outer/", 2), ("inner/", 1), ("free", 1):
        include = f"{domain}@{name}" if domain else name
        run = pocl.acu("--nvtx", f"--nvtx-include={include}", *program)
        assert [x.name for x in run.kernels] == ["increment", "fixed"][:kernels], run.err


def test_early_ranges_beyond_the_limit_are_counted(pocl):
    run = trace(pocl, opencl_script("push:a pop " * 16391 + "launch:increment print"))
    assert len(events(pocl, "range")) == 16384 and "Other events dropped: 7." in run.err


def test_a_child_has_its_own_ranges_and_thread(pocl):
    work = "launch:increment print pop"
    trace(pocl, opencl_script(f"push:early pop fork push:child {work} join push:parent {work}"))
    early, child, parent = events(pocl, "range")
    assert child["Thread"] == child["Process ID"] != parent["Process ID"] == early["Process ID"]


def test_a_signal_handler_may_exit_while_cupti_has_its_lock(double):
    script = "alloc:a exit-on-alarm launch:increment:a say:missed"
    run = trace(double, cuda_script(script), env={"DOUBLE_ALARM": "1"})
    assert "missed" not in run.out and CUT_SHORT in run.err


@pytest.mark.parametrize("milliseconds", [50, 70, 90])
def test_a_signal_handler_may_exit_from_an_opencl_call(pocl, milliseconds):
    run = trace(pocl, opencl_script(f"until-alarm:{milliseconds}"))
    assert CUT_SHORT in run.err or events(pocl, "kernel")


@pytest.mark.parametrize("unfinished", ["hold", "stream:1 graph:begin"])
def test_a_trace_that_cannot_be_flushed_is_cut_short(double, unfinished):
    assert CUT_SHORT in trace(double, cuda_script(f"alloc:a launch:increment:a {unfinished}")).err


@pytest.mark.parametrize("ending", ["host-function", "hold release", "host-function reset"])
def test_foreign_work_that_has_finished_costs_no_events(double, ending):
    run = trace(double, cuda_script(f"alloc:a launch:increment:a {ending} sleep:300"))
    assert "missing" not in run.err and len(events(double, "kernel")) == 1
