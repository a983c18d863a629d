"""Who launched it, for plain Python and native programs. tests/torch has PyTorch."""

import os
import sys

import pytest
from callers import counts, groups, launches, line_of, read, record
from harness import DOUBLES, TESTS, WORKLOADS, cuda_script, needs_plain_build, opencl_script

PROGRAM = TESTS / "workloads/python_on_double.py"
PYTHONS = [sys.executable, *os.environ.get("ACU_TEST_PYTHONS", "").split()]
ONE_LAUNCH = "alloc:a:64 launch:increment:a sync"
with_each_python = pytest.mark.parametrize("python", PYTHONS)
MODES = pytest.mark.parametrize(
    "mode", [[], ["--trace", "--callers=yes"]], ids=["profile", "trace"]
)


def program(case, python=sys.executable):
    return [python, PROGRAM, WORKLOADS / "liblauncher.so", WORKLOADS / "kernels.cubin", case]


def place(comment, function):
    return f"{PROGRAM}:{line_of(PROGRAM, comment)} ({function})"


@needs_plain_build
@with_each_python
@MODES
def test_a_launch_has_the_innermost_line_that_is_the_users(double, python, mode):
    record(double, *mode, *program("lines", python))
    assert counts(double, "line") == {
        place("plain", "lines"): 1,
        place("in a generator", "generator"): 1,
        place("in a constructor", "__init__"): 40,
        place("in a thread", "in_thread"): 1,
        place("through a framework", "lines"): 1,
        place("through a package", "lines"): 1,
        "/home/zoë/模型/🚀.py:2 (launch)": 1,
        place("holding the lock", "lines"): 1,
        "/env/site-packages/server/loop.py:2 (launch)": 1,
    }


@needs_plain_build
@with_each_python
def test_modules_go_by_the_names_that_they_have_at_the_launch(double, python):
    record(double, *program("modules", python))
    assert [(x["grid"][0], x["caller"]["module"]) for x in launches(double)] == [
        (1, "Net.layers.0.q"),
        (2, "Net.layers.0.größe"),
        (3, "Net.layers.1"),
        (4, "Net.Module"),
        (6, "Net.layers.0.q"),
        (5, "Net.layers.0.größe"),
        (3, "Net.layers.1"),
        (4, "Net.Module"),
    ]


@needs_plain_build
@with_each_python
def test_another_thread_may_change_a_module_meanwhile(double, python):
    record(double, "--trace", "--callers=yes", *program("changing", python))
    found = counts(double, "module")
    assert sum(found.values()) == 1000 and found["Layer.q"] > 400
    assert set(found) <= {"Layer.q", "Layer.Module"}


@needs_plain_build
@pytest.mark.parametrize(
    "wanted, blocks",
    [("layers.0", [1, 2, 6, 5]), ("q", [1, 6]), ("Net.layers.1", [3, 3]), (r"regex:\d$", [3, 3])],
)
def test_the_module_filter_works_in_the_program_and_on_a_report(double, wanted, blocks):
    record(double, "--module", wanted, *program("modules"))
    assert [x["grid"][0] for x in launches(double)] == blocks
    record(double, *program("modules"))
    assert [x["grid"][0] for x in launches(double, "--module", wanted)] == blocks
    record(double, "--trace", "--callers=yes", *program("modules"))
    assert read(double, "--page=overview", "--module", wanted)["launches"] == len(blocks)


@needs_plain_build
def test_a_part_of_a_name_matches_no_module_and_the_cause_is_named(double):
    run = double.acu("--module=layer", *program("modules"))
    assert not run.kernels and "rejected by --operator or --module" in run.err
    assert "--group-by module" in run.err


@needs_plain_build
@pytest.mark.parametrize("mode", [["--graph-profiling=node"], ["--trace", "--callers=yes"]])
def test_the_kernels_of_a_graph_keep_the_lines_of_their_capture(double, mode):
    record(double, *mode, *program("graph"))
    assert counts(double, "line") == {
        place("first captured", "graph"): 1,
        place("second captured", "graph"): 1,
    }


@needs_plain_build
def test_a_whole_graph_has_the_line_that_launches_it(double):
    record(double, *program("graph"))
    assert counts(double, "line") == {place("replay", "graph"): 1}


@needs_plain_build
def test_application_replay_keeps_the_callers(double):
    run = double.acu("-o", "r", "--replay-mode=application", *program("modules"))
    assert run.status == 0 and max(run.passes) > 1, run.err
    assert counts(double, "module")["Net.layers.0.q"] == 2


@MODES
def test_an_unknown_python_and_pytorch_get_a_note_and_every_launch(double, mode):
    preload = f"{os.environ.get('LD_PRELOAD', '')} {DOUBLES / 'libtorch_cpu.so'}"
    run = record(double, *mode, "env", f"LD_PRELOAD={preload}", *cuda_script(ONE_LAUNCH))
    assert "no Python line or module" in run.err and "(3.99.0)" in run.err
    assert "cannot read this release of PyTorch" in run.err
    assert counts(double, "operator") == {None: 1}


@needs_plain_build
@MODES
def test_pyopencl_has_its_line(pocl, mode):
    script = pocl.folder / "add.py"
    script.write_text(
        "import numpy, pyopencl, pyopencl.array\n"
        "queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))\n"
        "a = pyopencl.array.to_device(queue, numpy.ones(64, numpy.float32))\n"
        "b = a + a\n"
        "source = '__kernel void clear(__global float *x) { x[get_global_id(0)] = 0; }'\n"
        "pyopencl.Program(queue.context, source).build().clear(queue, (64,), None, a.data)\n"
        "print(b.get().sum())\n"
    )
    assert record(pocl, *mode, sys.executable, script).said == ["128.0"]
    assert counts(pocl, "line") == {f"{script}:4 (<module>)": 1, f"{script}:6 (<module>)": 1}


@MODES
def test_a_native_program_has_the_function_above_the_stubs(double, mode):
    binary = WORKLOADS / "call-sites"
    record(double, *mode, binary, WORKLOADS / "kernels.cubin")
    assert counts(double, "line") == {f"first ({binary})": 5, f"second ({binary})": 10}


def test_a_stripped_program_has_only_its_name(double):
    assert double.run("strip", "-o", "bare", WORKLOADS / "call-sites").status == 0
    record(double, "./bare", WORKLOADS / "kernels.cubin")
    assert counts(double, "line") == {str(double.folder / "bare"): 15}


@MODES
def test_a_native_opencl_program_has_its_function(pocl, mode):
    command = opencl_script("launch:increment sync")
    record(pocl, *mode, *command)
    ((name, row),) = groups(pocl, "line").items()
    function = row["label"].split()[0]
    assert name == f"{function} ({command[0]})"
    assert f" {function}\n" in pocl.run("nm", command[0]).out


def test_the_details_page_names_the_caller_only_when_asked(double):
    record(double, *cuda_script(ONE_LAUNCH))
    assert "Launched by" not in double.acu("-i", "r").out
    assert "    Launched by: " in double.acu("-i", "r", "--callers=yes").out
    assert "Launched by" in double.acu("-i", "r", "--page=overview").out


@pytest.mark.parametrize("options", [["--trace"], ["--callers=no"]])
def test_a_report_without_callers_says_how_to_get_them(double, options):
    record(double, *options, *cuda_script(ONE_LAUNCH))
    assert counts(double, "line") == {None: 1}
    assert "--callers yes" in double.acu("-i", "r", "--group-by=line").out


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--callers=no", "--module=a"], "--module needs the callers"),
        (["--callers=no", "--group-by=line"], "--group-by needs the callers"),
        (["--operator=regex:("], "expression of --operator is malformed"),
        (["--top=1", "--operator=mm"], "--operator cannot be used with --top"),
    ],
)
def test_options_that_cannot_work_are_refused(double, options, cause):
    assert cause in double.acu(*options, "true").error
