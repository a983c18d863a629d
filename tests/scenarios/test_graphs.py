"""Graphs, whole and node by node. Most run on the driver double and on a real GPU."""

import json

import pytest
from driver_programs import profile_source
from harness import cuda_script, needs_plain_build
from replay_checks import (
    DURATION,
    INPUT,
    METRICS,
    THREADS,
    assert_built_from_repeats,
    assert_first_pass_only,
    assert_replayed,
    profile,
)

NODES = "--graph-profiling=node"
# Three launches, of 1,024, 2,048 and 1,024 threads.
CHAIN = "launch:increment:a launch:advance:b fill:a:10 launch:increment:a"


def with_graph(nodes, rest):
    return f"alloc:a alloc:b:device:8192 alloc:c stream:1 graph:begin {nodes} graph:end {rest}"


def threads(run):
    return [kernel[THREADS] for kernel in run.kernels]


def test_a_graph_is_measured_as_one(cuda):
    rest = "launch:increment:c graph:launch:3 launch:increment:c print:a print:b print:c"
    run = profile(cuda, with_graph(CHAIN, rest))
    assert run.said == ["a = 11", "b = 3", "c = 2"]
    assert_replayed(run, 5)
    assert [kernel.name for kernel in run.kernels] == ["increment", *["graph"] * 3, "increment"]
    # A GPU may fill with a kernel of its own.
    assert all(4096 <= count < 8192 for count in threads(run)[1:4])


def test_what_needs_patched_code_is_absent_from_a_whole_graph(cuda):
    script = cuda_script(with_graph(CHAIN, "launch:increment:c graph:launch"))
    patched = [
        "smsp__sass_thread_inst_executed_op_integer_pred_on.sum",
        "roofline__fp32_flops",
        "roofline__fp32_achieved",
    ]
    metrics = "--metrics=" + ",".join([*patched, "roofline__fp32_peak"])

    def launches(*options):
        assert cuda.acu("-fo", "r", metrics, *options, *script).status == 0
        (report,) = json.loads(cuda.acu("-i", "r", "--json").out)["reports"]
        return [kernel["metrics"] for kernel in report["kernels"]]

    kernel, graph = launches()
    assert all("--graph-profiling node" in graph[name]["absent"] for name in patched)
    assert graph["roofline__fp32_peak"]["value"] > 0
    assert all(alone[patched[0]]["value"] > 0 for alone in [kernel, *launches(NODES)])


@pytest.mark.parametrize("window", [1, 2, 256])
def test_nodes_are_measured_at_every_launch(cuda, window):
    script = with_graph(CHAIN, "graph:launch:2 print:a print:b")
    run = profile(cuda, script, NODES, f"--replay-window={window}")
    assert run.said == ["a = 11", "b = 2"]
    assert_replayed(run, 6)
    assert threads(run) == [1024, 2048, 1024] * 2


@pytest.mark.parametrize("window", [1, 256])
def test_each_node_sees_what_it_saw_in_the_graph(double, window):
    run = profile(double, with_graph(CHAIN, "graph:launch:2"), NODES, f"--replay-window={window}")
    assert [kernel[INPUT] for kernel in run.kernels] == [0, 0, 10, 11, 1, 10]


def test_filters_choose_among_nodes(cuda):
    script = with_graph(CHAIN, "graph:launch:2 print:a print:b")
    run = profile(cuda, script, NODES, "-k", "increment", "-s1", "-c2", "--kill=no")
    assert run.said == ["a = 11", "b = 2"]
    assert threads(run) == [1024, 1024]


def test_graphs_can_be_left_out(cuda):
    script = with_graph(CHAIN, "graph:launch print:a")
    run = cuda.acu("--graph-profiling=none", *cuda_script(script))
    assert (run.status, run.said) == (3, ["a = 11"])
    assert "graph" in run.err and "No device work" not in run.err


@pytest.mark.parametrize("mode", ["graph", "node"])
def test_changes_to_an_executable_graph_are_followed(cuda, mode):
    rest = (
        "graph:launch graph:retarget:c graph:launch graph:enable:0 graph:launch graph:enable:1"
        " graph:begin launch:increment:b graph:update graph:launch print:a print:b print:c"
    )
    run = profile(cuda, with_graph("launch:increment:a", rest), f"--graph-profiling={mode}")
    assert run.said == ["a = 1", "b = 1", "c = 1"]
    assert [count for count in threads(run) if count] == [1024, 1024, 2048]


@needs_plain_build
@pytest.mark.parametrize("mode", ["graph", "node"])
def test_a_new_child_of_an_executable_graph_is_followed(cuda, mode):
    """JAX gives its graphs a newly captured child whenever a library's arguments have moved."""
    source = """
        stream = gpu.new_stream()

        def capture(blocks):
            graph = c_void_p()
            call("cuStreamBeginCapture_v2", stream, 0)
            launch("increment", gpu.array, stream, blocks=blocks)
            call("cuStreamEndCapture", stream, byref(graph))
            return graph

        parent = new("cuGraphCreate", 0)
        node = new("cuGraphAddChildGraphNode", parent, None, c_size_t(0), capture(1))
        executable = new("cuGraphInstantiateWithFlags", parent, c_uint64(0))
        call("cuGraphLaunch", executable, stream)
        for blocks in 2, 3:
            child = capture(blocks)
            call("cuGraphExecChildGraphNodeSetParams", executable, node, child)
            call("cuGraphDestroy", child)
            call("cuGraphLaunch", executable, stream)
        call("cuCtxSynchronize")
    """
    run = profile_source(cuda, source, f"--metrics={METRICS}", f"--graph-profiling={mode}")
    assert_replayed(run, 3)
    assert threads(run) == [64, 128, 192]


@pytest.mark.parametrize("mode", ["graph", "node"])
@pytest.mark.parametrize("kind", ["pinned", "managed"])
def test_a_graph_on_host_memory_replays(cuda, kind, mode):
    script = f"alloc:p:{kind} " + with_graph("launch:increment:p:2", "graph:launch:2 print:p")
    run = profile(cuda, script, f"--graph-profiling={mode}")
    assert run.said == ["p = 4"]
    assert_replayed(run, 2 if mode == "graph" else 4)


@pytest.mark.parametrize("mode", ["graph", "node"])
@pytest.mark.parametrize(
    "node, reason",
    [("launch:ncclDevKernel_Sum:b", "communicates"), ("host-function", "host function")],
)
def test_a_graph_that_may_wait_for_others_is_only_timed(cuda, node, reason, mode):
    script = with_graph(f"launch:increment:a {node} launch:increment:a", "graph:launch print:a")
    run = profile(cuda, script, f"--graph-profiling={mode}")
    assert run.said == ["a = 2"]
    assert len(run.kernels) == (1 if mode == "graph" else 2 + node.startswith("launch"))
    for kernel in run.kernels:
        assert_first_pass_only(kernel, reason)


def test_a_graph_that_prints_gets_its_passes_from_later_launches(cuda):
    run = profile(cuda, with_graph("launch:shout:a", "graph:launch:9 print:a"))
    assert run.said == ["shout"] * 9 + ["a = 9"]
    assert_built_from_repeats(run, "printf")


@pytest.mark.parametrize("mode, count", [("graph", 1), ("node", 3)])
def test_graphs_are_timed_without_counters(double, mode, count):
    command = cuda_script(with_graph(CHAIN, "graph:launch sync"))
    options = f"--metrics={METRICS}", f"--graph-profiling={mode}"
    run = double.acu(*options, *command, env={"DOUBLE_FAULT": "privilege"})
    assert [kernel[DURATION] for kernel in run.kernels] == (
        [3048] if count == 1 else [2024, 3048, 2024]
    )


def test_a_capture_is_not_disturbed(cuda):
    run = profile(
        cuda,
        "alloc:a stream:1 launch:increment:a graph:begin launch:increment:a:2 sleep:700"
        " graph:end graph:launch launch:increment:a print:a",
    )
    assert run.said == ["a = 4"]
    assert_replayed(run, 3)


@pytest.mark.parametrize("before", ["", "launch:increment:b"])
def test_launches_beside_a_capture_are_in_the_report(cuda, before):
    beside = "stream:2 launch:increment:b:2 stream:1"
    script = f"alloc:a alloc:b sync {before} stream:1 graph:begin launch:increment:a {beside}"
    run = profile(cuda, f"{script} graph:end graph:launch sync print:a print:b")
    assert run.said == ["a = 1", f"b = {2 + bool(before)}"]
    first, second, graph = run.kernels[bool(before) :]
    assert (first.name, second.name, graph.name) == ("increment", "increment", "graph")
    assert "being captured" in first.absences and graph.absences == ""
    assert "is partial" not in run.err


@needs_plain_build
def test_a_node_that_was_disabled_between_updates_is_no_launch(double):
    source = """
        stream, result, nodes = new("cuStreamCreate", 1), (c_void_p * 8)(), (c_void_p * 2)()

        def capture():
            graph = c_void_p()
            call("cuStreamBeginCapture_v2", stream, 0)
            launch("increment", gpu.array, stream)
            launch("increment_global", gpu.array, stream)
            call("cuStreamEndCapture", stream, byref(graph))
            return graph

        first = capture()
        executable = new("cuGraphInstantiateWithFlags", first, c_uint64())
        call("cuGraphGetNodes", first, nodes, byref(c_size_t(2)))
        call("cuGraphExecUpdate_v2", executable, capture(), result)
        call("cuGraphNodeSetEnabled", executable, c_void_p(nodes[0]), 0)
        call("cuGraphExecUpdate_v2", executable, capture(), result)
        call("cuGraphLaunch", executable, stream)
        call("cuCtxSynchronize")
        assert gpu.count() + gpu.global_count() == 1
    """
    run = profile_source(double, source, "--graph-profiling=node")
    assert not run.kernels and "nodes of a graph launch are not profiled" in run.err


# acu cannot tell which of a new graph's nodes stay disabled, so it stops reading this one.
UNREAD = with_graph(
    "launch:increment:a launch:advance:b",
    "graph:enable:0 graph:begin launch:increment:a launch:advance:b graph:update",
)


@pytest.mark.parametrize(
    "after",
    ["", "sync", "launch:increment:c", "sync reset", "graph:begin sleep:300 graph:end"],
    ids=["exit", "wait", "window", "reset", "capture"],
)
def test_a_graph_that_cannot_be_read_is_timed(cuda, after):
    run = profile(cuda, f"{UNREAD} graph:launch:3 {after}")
    assert [kernel.name for kernel in run.kernels[:3]] == ["graph"] * 3
    for graph in run.kernels[:3]:
        assert_first_pass_only(graph, "could not be read")


def test_an_unread_graph_keeps_its_place_among_timed_kernels(cuda):
    """The long kernel holds back the record of the first."""
    script = f"{UNREAD} load:linger launch:increment:c graph:launch launch:linger:c sync"
    run = cuda.acu(f"--metrics={DURATION}", *cuda_script(script), env={"DOUBLE_LATE_RECORDS": "1"})
    assert [kernel.name for kernel in run.kernels] == ["increment", "graph", "linger"]
    assert all(kernel[DURATION] > 0 for kernel in run.kernels)
