"""Cooperative, cluster and TMA kernels replay, launched plainly and in a graph."""

import pytest
from profiles import HARD_CASES, METRICS, THREADS, profile_case

KERNELS = {
    "cooperative": "exchange_in_grid",
    "cluster": "exchange_in_cluster",
    "tma": "increment_tiles",
}
# As in workloads/cases/launch_kinds.h.
LAUNCHES, LAUNCH_THREADS = 3, 64 * 128


@pytest.mark.parametrize("case", KERNELS)
@pytest.mark.parametrize("form", ["plain", "captured"])
def test_special_kernels_replay(cuda, case, form):
    result = profile_case(cuda, [METRICS, "--graph-profiling=node"], HARD_CASES, case, form)
    assert result.names == [KERNELS[case]] * LAUNCHES
    assert all(record.is_complete for record in result.records)
    assert [record[THREADS] for record in result.records] == [LAUNCH_THREADS] * LAUNCHES


@pytest.mark.parametrize("case", KERNELS)
def test_special_kernels_replay_in_a_whole_graph(cuda, case):
    result = profile_case(cuda, [METRICS], HARD_CASES, case, "captured")
    assert result.names == ["graph"]
    assert result.records[0].is_complete
    assert result.records[0][THREADS] == LAUNCHES * LAUNCH_THREADS
