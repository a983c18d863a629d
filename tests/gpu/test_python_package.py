"""Blocks and sweeps in a process that has run PyTorch, Triton and a CUDA graph."""

import pytest
from profiles import INSTRUCTIONS, THREADS
from python_programs import misranked_pairs, run_with_torch

pytestmark = pytest.mark.parametrize("start", ["early", "late"])


def test_slow_a_hundred_blocks_count_right_and_leave_nothing(cuda, start):
    result = run_with_torch(cuda, start, "blocks")
    print("growth in MB, on the host and on the device:", result["growth_mb"])
    assert result["added"] == [400] and result["graph_is_right"]
    for block in result["seen"]:
        assert block[INSTRUCTIONS] and 0 < block["lts__t_sector_hit_rate.pct"] <= 100, block
        assert (block["launches"], block[THREADS]) == (4, result["threads"])
        assert (block["sources"] == 1) == (start == "early")
    assert len({block[INSTRUCTIONS] for block in result["seen"]}) == 1
    # Over 90 blocks, on the host and on the device. Allocators work in pieces of a few megabytes.
    assert max(result["growth_mb"]) < 8


def test_alone_a_sweep_counts_each_configuration_and_ranks_like_do_bench(cuda, start):
    result = run_with_torch(cuda, start, "counted-sweep")
    print("do_bench:", result["do_bench_ns"], "acu:", result["ns"], "in", result["seconds"], "s")
    assert result["threads"] == result["expected_threads"]
    assert misranked_pairs(result) == []
