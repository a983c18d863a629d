"""Source counters against arithmetic and against the hardware's own counters."""

import json

import pytest
from harness import WORKLOADS, cuda_script
from profiles import HARD_CASES, INSTRUCTIONS, run_acu

ONE_PASS = "--section=LaunchStats"
ELEMENTS = 1 << 24
SECTOR_FLOATS = 8


def kernels_of(machine, *arguments):
    run = run_acu(machine, *arguments)
    assert run.status == 0, run.err
    (report,) = json.loads(machine.acu("-i", "r", "--json").out)["reports"]
    for kernel in report["kernels"]:
        shown = {
            k: v for k, v in kernel["source_counters"].items() if k not in ("opcodes", "lines")
        }
        print(kernel["name"], shown)
    return run, report["kernels"]


def test_counts_equal_the_hardware_counter(cuda):
    cycles = "sm__cycles_active.sum"
    options = [
        ONE_PASS,
        "--metrics",
        f"{INSTRUCTIONS},{cycles}",
        "-k",
        "accumulate",
        "--source-launches=3",
    ]
    _, kernels = kernels_of(cuda, *options, WORKLOADS / "accumulate", 3, 0)
    assert len(kernels) == 3
    for kernel in kernels:
        found, metrics = kernel["source_counters"], kernel["metrics"]
        assert found["executed"] == metrics[INSTRUCTIONS]["value"]
        assert found["thread_executed"] == 32 * found["executed"]
        assert found["global_sectors"] == 3 * ELEMENTS // SECTOR_FLOATS
        assert found["ideal_global_sectors"] == found["global_sectors"]
        # Each compute unit gives one sample in each interval.
        taken = found["samples"] + found["dropped_samples"]
        assert taken * found["interval_cycles"] == pytest.approx(metrics[cycles]["value"], rel=0.15)
        assert next(iter(found["stalls"])) == "long_scoreboard"
        assert all(every >= not_issued for every, not_issued in found["stalls"].values())


@pytest.mark.parametrize("interval", ["auto", "0"])
def test_alone_a_long_kernel_is_sampled_without_an_overflow(cuda, interval):
    script = cuda_script(f"alloc:a:device:{3 << 30} launch:increment:a")
    _, (kernel,) = kernels_of(cuda, ONE_PASS, f"--warp-sampling-interval={interval}", *script)
    found = kernel["source_counters"]
    assert found["samples"] > 500_000
    assert (found["interval_cycles"] > 128) == (interval == "auto")


@pytest.mark.parametrize("case", ["cooperative", "cluster", "tma"])
def test_special_kernels_keep_their_results(cuda, case):
    run, kernels = kernels_of(cuda, ONE_PASS, "--source-launches=0", HARD_CASES, case, "plain")
    assert "right" in run.out.splitlines()
    assert all(kernel["source_counters"]["samples"] for kernel in kernels)


@pytest.mark.parametrize("case, mode", [("two-streams", "range"), ("host-flag", "app-range")])
def test_waiting_kernels_still_finish_in_a_range(cuda, case, mode):
    run, _ = kernels_of(cuda, ONE_PASS, "--watchdog=4", "--replay-mode", mode, HARD_CASES, case)
    assert "right" in run.out.splitlines()
