"""--cache-control all flushes on every route, or the report says that it did not."""

import json

import pytest
from harness import cuda_script, opencl_script

MIB = 1 << 20


def flushed(machine, *arguments, env=None):
    run = machine.acu("--cache-control=all", "--json", *arguments, env=env)
    assert run.status == 0, run.err
    (report,) = json.loads(run.out)["reports"]
    assert report["settings"]["flush_caches"] == ("Caches are not flushed" not in run.err)
    return report["settings"]["flush_caches"]


@pytest.mark.parametrize("mode", ["kernel", "range"])
def test_without_counters_each_launch_follows_a_flush(double, mode):
    script = "alloc:a" + " profiler:start launch:increment:a profiler:stop" * 3
    options = ["--counter-access=none", f"--replay-mode={mode}"]
    assert flushed(double, *options, *cuda_script(script), env={"DOUBLE_WORK_LOG": "log"})
    work = (double.folder / "log").read_text().split()
    assert work[-6:] == ["fill", "increment"] * 3


def test_a_device_with_no_memory_for_it(double):
    program = cuda_script(f"alloc:a:device:{7 * MIB} launch:increment:a")
    assert not flushed(double, "--counter-access=none", *program, env={"DOUBLE_MEMORY_MIB": "8"})


def test_nodes_that_are_only_timed(double):
    script = "alloc:a stream:1 graph:begin launch:increment:a:2 graph:end graph:launch sync"
    options = ["--counter-access=none", "--graph-profiling=node"]
    assert not flushed(double, *options, *cuda_script(script))


def test_opencl(pocl):
    assert not flushed(pocl, *opencl_script("launch:increment sync"))
