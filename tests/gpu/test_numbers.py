"""Counters against arithmetic. The GPU must have no other work."""

import pytest
from harness import BUILD, WORKLOADS, cuda_script
from profiles import instructions_until_exit

GIB = 1 << 30


def test_alone_counts_follow_from_arithmetic(cuda):
    metrics = [
        "pu__inst_executed.sum",
        "pu__thread_inst_executed.sum",
        "sm__threads_launched.sum",
        "dram__bytes_read.sum",
        "dram__bytes_write.sum",
        "cu__throughput.avg.pct_of_peak_sustained_elapsed",
    ]
    script = f"alloc:a:device:{2 * GIB} alloc:b:device:{GIB} launch:read_once:a launch:read_once:b"
    run = cuda.acu("--metrics", ",".join(metrics), *cuda_script(script))
    length = instructions_until_exit(cuda, "read_once")
    assert len(run.kernels) == 2
    for kernel, size in zip(run.kernels, [2 * GIB, GIB]):
        threads = size // 4
        print(f"read_once, {size} bytes, {length} instructions: {kernel.values}")
        assert kernel["sm__threads_launched.sum"] == threads
        assert kernel["pu__inst_executed.sum"] == threads // 32 * length
        assert kernel["pu__thread_inst_executed.sum"] == threads * length
        assert kernel["dram__bytes_read.sum"] == pytest.approx(size, rel=0.02)
        assert kernel["dram__bytes_write.sum"] < size / 100


def test_the_default_set_has_every_value(cuda):
    run = cuda.acu(WORKLOADS / "accumulate", 2, 0)
    print(run.out, run.err)
    assert run.status == 0
    kernel = run.kernels[-1]
    assert kernel.absences == ""
    assert kernel["FP32 Operations"] == 1 << 24
    assert kernel["Theoretical Occupancy"] == 100
    assert 50 < kernel["DRAM Throughput"] < 100


def test_the_example_that_needs_no_nvcc_runs(cuda):
    run = cuda.acu(BUILD / "docs/examples/saxpy-cuda")
    (kernel,) = run.kernels
    assert (run.status, kernel.name, kernel["FP32 Operations"]) == (0, "saxpy", 2 << 24)


def test_our_occupancy_limits_agree_with_the_driver(cuda):
    sizes = [0, 30000, 46000, 57345, 100000, 200000]
    script = "alloc:a " + " ".join(f"shared:{size} launch:increment:a" for size in sizes)
    run = cuda.acu("--metrics=launch__occupancy_pct", "--page=raw", *cuda_script(script))
    assert len(run.kernels) == len(sizes)
    for kernel in run.kernels:
        limits = [v for k, v in kernel.values.items() if k.startswith("launch__occupancy_limit")]
        assert min(limits) == kernel["launch__occupancy_blocks_per_cu"]


def test_alone_a_full_gpu_still_replays(cuda):
    run = cuda.acu(
        "--metrics=cu__throughput.avg.pct_of_peak_sustained_elapsed",
        WORKLOADS / "accumulate",
        4,
        60,
    )
    assert run.status == 0
    assert [kernel.absences for kernel in run.kernels] == [""] * 5
