"""Replay of kernels that write to memory which the host can reach."""

import pytest
from profiles import HARD_CASES, METRICS, profile_case


@pytest.mark.parametrize("kind", ["managed", "pinned"])
def test_a_result_that_depends_on_the_order_of_atomics_stays_valid(cuda, kind):
    result = profile_case(cuda, [METRICS], HARD_CASES, "compaction", kind)
    assert result.names == ["keep_even"] * 3
    assert all(record.is_complete for record in result.records)


def test_a_host_thread_in_the_same_allocation_loses_no_count(cuda):
    result = profile_case(cuda, [METRICS], HARD_CASES, "neighbour")
    assert result.names == ["increment"] * 3
    assert all(record.is_complete_or_explained for record in result.records)


def test_alone_a_write_to_pinned_memory_that_only_a_replay_makes_is_undone(cuda):
    """A process that waits for the counters would bring the replay on while the program runs."""
    stores = "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"
    result = profile_case(cuda, [f"{METRICS},{stores}"], HARD_CASES, "late-write")
    assert [record[stores] for record in result.records] == [0, 1, 1]
