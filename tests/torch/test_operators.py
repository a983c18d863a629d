"""Callers with real CPU builds of PyTorch, whose interpreters ACU_TEST_TORCHES lists. See `run`."""

import collections
import json
import os

import pytest
from callers import counts, launches, line_of, read, record
from harness import TESTS, WORKLOADS
from python_programs import environment
from timelines import trace_timeline

PROGRAM = TESTS / "workloads/torch_on_double.py"
pytestmark = pytest.mark.parametrize("python", os.environ["ACU_TEST_TORCHES"].split())


def program(python, case):
    preload = f"LD_PRELOAD={WORKLOADS / 'liblauncher.so'}"
    return ["env", preload, python, PROGRAM, WORKLOADS / "kernels.cubin", case]


def callers_of(machine, *options):
    return [launch["caller"] for launch in launches(machine, *options)]


def find(callers, *operators):
    return [caller for caller in callers if caller["operators"] == list(operators)]


def check_backward_pass(callers):
    products = find(callers, "AddmmBackward0", "aten::mm")[:8]
    modules = [f"Net.blocks.{block}.mlp.{layer}" for block in (1, 0) for layer in (2, 2, 0, 0)]
    assert [x["module"] for x in products] == modules
    assert products[0]["shapes"] == "f32[32,16] f32[16,48]"
    assert products[0]["forward_shapes"] == "f32[16] f32[32,48] f32[48,16]"
    for caller in products:
        assert caller["forward_operators"] == ["aten::linear", "aten::addmm"]
        assert caller["line"] == line_of(PROGRAM, "mlp")


def test_a_training_step_agrees_with_torch_profiler_and_keeps_its_result(double, python):
    run = record(double, *program(python, "train"))
    assert "WARNING" not in run.err
    assert run.said == double.run(*program(python, "train")).said

    ours = collections.Counter()
    for launch in launches(double):
        ours[["", *launch["caller"]["operators"]][-1]] += launch["grid"][0]
    theirs = json.loads(double.run(*program(python, "train"), "profile").out.splitlines()[-1])
    assert len(ours) > 10 and ours == theirs

    callers = callers_of(double)
    assert {x["file"] for x in callers} == {str(PROGRAM)}
    assert find(callers, "aten::linear", "aten::addmm")[0] == {
        "operators": ["aten::linear", "aten::addmm"],
        "shapes": "f32[48] f32[32,16] f32[16,48]",
        "forward_operators": [],
        "forward_shapes": None,
        "module": "Net.blocks.0.mlp.0",
        "file": str(PROGRAM),
        "line": line_of(PROGRAM, "mlp"),
        "function": "forward",
    }
    check_backward_pass(callers)
    # Two steps of four layers, each with one tensor forward and three backward.
    for wanted in "aten::linear", "addmm", "regex:^aten::lin":
        assert len(launches(double, "--operator", wanted)) == 32


def test_the_engines_own_thread_leads_back_to_the_forward_call(double, python):
    record(double, "--operator=linear", "--module=blocks", *program(python, "engine"))
    assert len(launches(double)) == 32
    check_backward_pass(callers_of(double))


def test_a_trace_has_a_layer_of_operators_with_arrows_to_the_backward_pass(double, python):
    record(double, "--trace", "--callers=yes", *program(python, "engine"))
    assert counts(double, "operator")["aten::mm (backward of aten::addmm)"] == 16
    assert counts(double, "module")["Net.blocks.1.mlp.2"] == 8
    assert read(double, "--page=trace")["reports"][0]["partial"] is None

    arrows = trace_timeline(double, "-i", "r").arrows
    backward = [(a, b) for a, b in arrows if b.name == "AddmmBackward0"]
    assert len(backward) == 8
    for forward, node in backward:
        assert forward.name == "aten::addmm" and forward.args["module"] == node.args["module"]
        assert forward.track.endswith(" operators") and forward.track != node.track
    assert ("aten::gelu", "cuLaunchKernel") in [(a.name, b.name) for a, b in arrows]


def test_a_graph_keeps_operators_and_modules(double, python):
    record(double, "--trace", "--callers=yes", *program(python, "graph"))
    assert counts(double, "operator")["aten::addmm"] == 4
    assert counts(double, "module", "--operator=gelu") == {
        "Net.blocks.0.mlp.1": 1,
        "Net.blocks.1.mlp.1": 1,
    }


def test_custom_functions_and_checkpoints_have_their_own_lines(double, python):
    record(double, *program(python, "custom"))
    callers = callers_of(double)
    forward, backward = find(callers, "Twice", "aten::mul"), find(
        callers, "TwiceBackward", "aten::mul"
    )
    assert forward[-1]["line"] == line_of(PROGRAM, "own forward")
    assert forward[-1]["shapes"].startswith("bf16[2,1,1,1,1,3,16] ")
    assert backward[-1]["line"] == line_of(PROGRAM, "own backward")
    assert backward[-1]["forward_operators"] == ["Twice"]

    first, again = [x for x in callers if x["operators"][-1:] == ["aten::gelu"]]
    assert first["module"] == again["module"] == "Block.mlp.1"
    assert again["forward_operators"] and not first["forward_operators"]


def test_each_block_of_a_program_has_its_callers(double, python):
    run = double.run(*program(python, "blocks"), env=environment(double))
    assert run.out.splitlines()[:4] == ["2 None"] * 4, run.err
    assert run.status == 0, run.err


def test_replicas_on_several_threads_keep_their_forward_calls(double, python):
    record(double, *program(python, "replicas"))
    products = find(callers_of(double), "AddmmBackward0", "aten::mm")
    assert len(products) == 16 and all(x["module"] for x in products)
