"""A graph as a whole against its nodes, and both against arithmetic."""

from math import prod

import pytest
from harness import WORKLOADS
from profiles import HARD_CASES, INSTRUCTIONS, METRICS, THREADS, TORCH_CASES, profile_case

# As in workloads/cases/diamond.h: two launches, one with a changed node, one after an update.
WIDE, NARROW = 1 << 22, 1024
DIAMONDS = [
    {"diamond_top": top, "diamond_left": NARROW, "diamond_right": right, "diamond_bottom": WIDE}
    for top, right in [(WIDE, WIDE), (WIDE, WIDE), (WIDE // 2, WIDE), (WIDE // 4, WIDE // 2)]
]


def profile_both_ways(machine, options, *command):
    records = [
        profile_case(machine, [METRICS, f"--graph-profiling={mode}", *options], *command).records
        for mode in ("graph", "node")
    ]
    assert all(record.is_complete for record in records[0] + records[1])
    return records


def assert_nodes_add_up(graph, nodes, allowed_excess=0):
    for metric in THREADS, INSTRUCTIONS:
        total = sum(node[metric] for node in nodes)
        print(f"{metric}: the graph has {graph[metric]}, its nodes {total}")
        assert total <= graph[metric] <= total * (1 + allowed_excess)


# The driver may fill and copy with kernels of its own, which count only in the whole graph.
@pytest.mark.parametrize("form, allowed_excess", [("kernels-only", 0), ("with-transfers", 0.01)])
def test_a_hand_built_graph_and_its_updates(cuda, form, allowed_excess):
    graphs, nodes = profile_both_ways(cuda, [], HARD_CASES, "diamond", form)
    assert [graph.name for graph in graphs] == ["graph"] * len(DIAMONDS)
    assert len(nodes) == 4 * len(DIAMONDS)
    for i, (graph, threads) in enumerate(zip(graphs, DIAMONDS)):
        own_nodes = nodes[4 * i : 4 * i + 4]
        assert {node.name: node[THREADS] for node in own_nodes} == threads
        assert_nodes_add_up(graph, own_nodes, allowed_excess)


def test_alone_a_whole_graph_has_no_count_that_needs_patched_code(cuda):
    integers = "smsp__sass_thread_inst_executed_op_integer_pred_on.sum"
    options = [f"--metrics={integers},roofline__fp32_flops,roofline__fp32_peak"]
    graphs, nodes = (
        profile_case(
            cuda, [*options, f"--graph-profiling={mode}"], HARD_CASES, "diamond", "kernels-only"
        ).records
        for mode in ("graph", "node")
    )
    assert len(graphs) == len(DIAMONDS) and all(node[integers] > 0 for node in nodes)
    for graph in graphs:
        assert "patched code" in graph.absences[integers]
        assert "patched code" in graph.absences["roofline__fp32_flops"]
        assert graph["roofline__fp32_peak"] == pytest.approx(nodes[0]["roofline__fp32_peak"], 0.3)


def test_a_graph_captured_by_torch(cuda):
    # Before a replay, PyTorch may launch fills for the state of its random numbers.
    graphs, nodes = (
        [record for record in records if "FillFunctor" not in record.demangled]
        for records in profile_both_ways(cuda, ["--profile-from-start=off"], *TORCH_CASES, "graph")
    )
    assert [graph.name for graph in graphs] == ["graph"] * 2
    assert len(nodes) == 6
    for node in nodes:
        assert node[THREADS] == prod(node.grid + node.block)
    assert_nodes_add_up(graphs[0], nodes[:3])
    assert_nodes_add_up(graphs[1], nodes[3:])


@pytest.mark.parametrize("options", [[], ["--metrics=ppu__time_duration.sum"]], ids=str)
@pytest.mark.parametrize("kind", ["allocation", "loop"])
def test_alone_a_graph_that_cannot_be_read_is_timed(cuda, kind, options):
    rounds = [20, 5, 40]
    graphs = profile_case(cuda, options, WORKLOADS / "unread_graphs", kind, *rounds).records
    assert [graph.name for graph in graphs] == ["graph"] * len(rounds)
    for graph, count in zip(graphs, rounds):
        print(count, "rounds:", graph["ppu__time_duration.sum"])
        assert 0.99 * count <= graph["ppu__time_duration.sum"] / 1e6 < 1.1 * count
