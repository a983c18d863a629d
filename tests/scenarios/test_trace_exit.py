"""However a traced program ends, it does end, and the report says whether the trace is whole."""

import pytest
from harness import cuda_script, opencl_script

CUT_SHORT = "ended without finishing its trace"


def trace(machine, program, **options):
    run = machine.acu("--trace", "-o", "r", *program, **options)
    assert "==ERROR==" not in run.err and "r.acurep" in run.err, run.err
    return run


def test_a_signal_handler_may_exit_while_cupti_has_its_lock(double):
    script = "alloc:a exit-on-alarm launch:increment:a say:missed"
    run = trace(double, cuda_script(script), env={"DOUBLE_ALARM": "1"})
    assert "missed" not in run.out and CUT_SHORT in run.err


@pytest.mark.parametrize("milliseconds", [50, 70, 90])
def test_a_signal_handler_may_exit_from_an_opencl_call(pocl, milliseconds):
    assert "Using" in trace(pocl, opencl_script(f"until-alarm:{milliseconds}")).err


@pytest.mark.parametrize("unfinished", ["hold", "stream:1 graph:begin"])
def test_a_trace_that_cannot_be_flushed_is_cut_short(double, unfinished):
    assert CUT_SHORT in trace(double, cuda_script(f"alloc:a launch:increment:a {unfinished}")).err


@pytest.mark.parametrize("ending", ["host-function", "hold release", "host-function reset"])
def test_foreign_work_that_has_finished_costs_no_events(double, ending):
    run = trace(double, cuda_script(f"alloc:a launch:increment:a {ending} sleep:300"))
    assert "missing" not in run.err
