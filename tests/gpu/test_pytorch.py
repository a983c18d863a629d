"""PyTorch's allocator, its profiler, and a model that fills the GPU."""

import sys
from collections import Counter

import pytest
from harness import TESTS
from monitored import LISTEN
from profiles import METRICS, TORCH_CASES, lines_of, profile, profile_case, run_acu

DECODER = [sys.executable, TESTS / "workloads/decoder.py"]
DURATION = "ppu__time_duration.sum"
OFFLINE = {"HF_HUB_OFFLINE": "1"}


def test_expandable_segments_get_all_passes(cuda):
    env = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    records = profile_case(cuda, [METRICS], *TORCH_CASES, "expandable-segments", env=env).records
    assert len(records) == 3
    assert all(record.is_complete for record in records)


def test_torch_profiler_that_comes_second_is_reported(cuda):
    result = profile_case(cuda, [METRICS], *TORCH_CASES, "profiler-after-cuda")
    assert any("Another profiler" in line for line in lines_of(result.run, "PROF"))
    assert result.records
    assert all(record.is_complete_or_explained for record in result.records)


def test_a_profiler_that_comes_first_is_reported(cuda):
    run = run_acu(cuda, METRICS, *TORCH_CASES, "profiler-before-cuda")
    assert (run.status, run.out.splitlines()[-1]) == (3, "right")
    assert any("Another profiler" in line for line in lines_of(run, "WARNING"))


def figures_of(run):
    return dict(line.split() for line in run.out.splitlines() if len(line.split()) == 2)


@pytest.mark.parametrize("saved, steps", [("all", 3), ("reached", 1)])
def test_alone_a_decoder_that_fills_the_gpu_gets_the_default_set(cuda, saved, steps):
    bare = cuda.run(*DECODER, steps, env=OFFLINE)
    assert bare.status == 0, bare.err
    options = ["--profile-from-start=off", f"--replay-memory={saved}"]
    result = profile(cuda, *options, *DECODER, steps, env=OFFLINE, print_records=False)
    figures = figures_of(result.run)
    print(len(result.records), "launches in", figures["seconds"], "s")
    print("launches by passes:", Counter(record.passes for record in result.records))
    assert figures["digest"] == figures_of(bare)["digest"]
    assert float(figures["fullness"]) > 0.88
    assert len(result.records) > 20 * int(figures["layers"]) * steps
    lacking = [record for record in result.records if not record.has_all_passes]
    assert all(saved == "all" and record.absences for record in lacking)
    share = sum(x[DURATION] for x in lacking) / sum(x[DURATION] for x in result.records)
    print(f"{share:.1%} of the time lacks passes")
    assert share <= 0.05


def test_torch_profiler_survives_in_a_monitored_program(cuda, serve):
    service = serve(cuda, LISTEN)
    run = service.user(0).acu("--monitor", *TORCH_CASES, "profiler-after-cuda")
    assert run.status == 0 and "right" in run.out.splitlines(), run.err
    assert service.metrics().find("acu_kernel_dispatches_total", card="0")
