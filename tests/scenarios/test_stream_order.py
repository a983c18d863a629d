"""Replay waits for what it needs, in whatever order the double runs the work of its streams."""

import pytest
from harness import cuda_script
from replay_checks import INPUT, assert_replayed, profile

MIB = 1 << 20


@pytest.fixture(params=["DOUBLE_SEED=1", "DOUBLE_SEED=2", "DOUBLE_SEED=3", "DOUBLE_EAGER=1"])
def ordered(request, double):
    double.environment.update([request.param.split("=")])
    return double


def inputs(run):
    return [kernel[INPUT] for kernel in run.kernels]


def said(machine, script, **environment):
    return machine.run(*cuda_script(script), env=environment).said


def test_the_double_runs_nothing_until_it_is_waited_for(double):
    script = "alloc:a launch:shout:a say:launched sync say:waited"
    assert said(double, script) == ["launched", "shout", "waited"]
    assert said(double, script, DOUBLE_EAGER="1") == ["shout", "launched", "waited"]


@pytest.mark.parametrize(
    "move, outcomes",
    [("stream:2", {"a = 5", "a = 6"}), ("hand-over:2", {"a = 6"}), ("stream:0", {"a = 6"})],
)
def test_the_seed_orders_only_streams_that_do_not_wait_for_each_other(double, move, outcomes):
    script = f"alloc:a stream:1 fill:a:5 {move} launch:increment:a print:a"
    assert {said(double, script, DOUBLE_SEED=str(seed))[0] for seed in range(12)} == outcomes


def test_work_on_several_streams(ordered):
    run = profile(
        ordered,
        "alloc:a alloc:b upload:a:3 stream:1 launch:increment:a:2 hand-over:2 copy:b:a fill:a:10"
        " hand-over:3 launch:increment:a stream:0 launch:increment:b print:a print:b",
    )
    assert run.said == ["a = 11", "b = 6"]
    assert sorted(inputs(run)) == [3, 4, 5, 10]


def test_work_that_is_queued_between_windows(ordered):
    script = "alloc:a launch:increment:a sync fill:a:10 launch:increment:a print:a"
    run = profile(ordered, script)
    assert (run.said, inputs(run)) == (["a = 11"], [0, 10])


def test_threads(ordered):
    run = profile(ordered, "alloc:a alloc:b alloc:c threads:abc print:a print:b print:c")
    assert run.said == ["a = 10", "b = 10", "c = 10"]
    assert_replayed(run, 30)


@pytest.mark.parametrize("kind", ["pinned", "managed"])
def test_host_memory(ordered, kind):
    run = profile(ordered, f"alloc:a:{kind} fill:a:5 stream:1 launch:increment:a:2 print:a")
    assert (run.said, inputs(run)) == (["a = 7"], [5, 6])


def test_memory_that_is_allocated_during_a_window(ordered):
    later = "".join(f" alloc:{name} launch:increment:{name}" for name in "bcde")
    run = profile(ordered, f"alloc:a launch:increment:a{later} print:b print:e")
    assert (run.said, inputs(run)) == (["b = 1", "e = 1"], [0] * 5)


def test_memory_that_is_saved_during_a_window(ordered):
    ordered.environment["DOUBLE_MEMORY_MIB"] = "100"
    arrays = "".join(f" alloc:{name}" for name in "abcde")
    launches = "".join(f" stream:{i} launch:increment:{x}" for i, x in zip("11231", "abcde"))
    run = profile(ordered, f"alloc:z:device:{60 * MIB}{arrays}{launches} print:b print:e")
    assert (run.said, inputs(run)) == (["b = 1", "e = 1"], [0] * 5)


def test_a_graph_between_launches(ordered):
    run = profile(
        ordered,
        "alloc:a stream:1 graph:begin launch:increment:a:2 graph:end launch:increment:a"
        " graph:launch:2 launch:increment:a print:a",
    )
    assert (run.said, inputs(run)) == (["a = 6"], [0, 1 + 2, 3 + 4, 5])
