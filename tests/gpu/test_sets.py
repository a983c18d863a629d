"""The shipped sections on a real GPU."""

import json
import re
import sys

import pytest
from harness import TESTS, WORKLOADS, cuda_script

# As in workloads/rooflines.py.
SIDE = 4096
COPY_BYTES = 2 << 30
THIN_ROWS, THIN_SIDE = 1 << 24, 32


def profile(machine, *arguments):
    run = machine.acu("-o", "r", *arguments)
    assert run.status == 0, run.err
    return json.loads(machine.acu("-i", "r", "--json").out)["reports"][0]["kernels"]


def test_the_full_set_has_a_value_or_a_reason_for_every_row(cuda):
    kernel = profile(cuda, "--set=full", WORKLOADS / "accumulate", 2, 0)[-1]
    absent = {name: row["absent"] for name, row in kernel["metrics"].items() if "absent" in row}
    print(kernel["passes"], "passes;", len(kernel["metrics"]), "metrics; absent:", absent)
    unexpected = {name: why for name, why in absent.items() if not why.startswith("this hardware")}
    assert [name for name in unexpected if not name.startswith("icnl")] == [], unexpected


def test_the_warp_states_add_up(cuda):
    kernel = cuda.acu("--section=WarpStateStats", WORKLOADS / "accumulate", 3, 0).kernels[-1]
    print(kernel.values)
    states = [value for label, value in kernel.values.items() if "Warp" not in label]
    assert sum(states) == pytest.approx(kernel["Warp Cycles Per Issued Instruction"], rel=0.05)


def test_alone_rooflines_agree_with_arithmetic(cuda):
    program = [sys.executable, TESTS / "workloads/rooflines.py"]
    kernels = profile(cuda, "--section=regex:Roofline", "--hgtx-include=measured/+", *program)

    def total(part, metric):
        chosen = [kernel for kernel in kernels if kernel["ranges"][-1]["name"] == part]
        value = sum(kernel["metrics"][metric]["value"] for kernel in chosen)
        print(part, metric, value)
        return value

    assert total("fp32", "roofline__fp32_flops") == pytest.approx(2 * SIDE**3, rel=0.03)
    assert total("bf16", "roofline__tensor_ops") == pytest.approx(2 * SIDE**3, rel=0.03)
    assert total("copy", "dram__bytes.sum") == pytest.approx(2 * COPY_BYTES, rel=0.03)
    # Each input is read once and the result is written once.
    least = 4 * (2 * THIN_ROWS * THIN_SIDE + THIN_SIDE**2)
    assert total("thin", "dram__bytes.sum") == pytest.approx(least, rel=0.03)


def test_a_pushed_range_can_cover_the_backward_pass(cuda):
    program = [sys.executable, TESTS / "workloads/rooflines.py"]
    options = ["--metrics=launch__grid_size", "--hgtx-include=backward/", "--hgtx-scope=process"]
    assert any(
        "tanh_backward" in kernel["demangled"] for kernel in profile(cuda, *options, *program)
    )


def test_counters_of_the_whole_device_work_by_themselves(cuda):
    kernel = profile(cuda, "--metrics=pcie__read_bytes.sum", WORKLOADS / "accumulate", 1, 0)[-1]
    assert kernel["metrics"]["pcie__read_bytes.sum"]["value"] >= 0


def test_listings_find_the_chip(cuda):
    assert "Passes (G" in cuda.acu("--list-sets").out


@pytest.mark.parametrize("counter", ["", ",dram__bytes_read.sum"], ids=["timed", "one pass"])
def test_the_size_of_shared_memory_holds_the_blocks_that_fit(cuda, counter):
    size, each = "launch__shared_mem_config_size", "launch__shared_mem_per_block_static"
    blocks = "launch__occupancy_limit_shared_mem"
    options = f"--metrics={size},{each},{blocks}{counter}", "-k", "much_shared_memory"
    (kernel,) = profile(cuda, *options, WORKLOADS / "faults")
    size, each, blocks = (kernel["metrics"][name]["value"] for name in (size, each, blocks))
    print(size, each, blocks)
    assert 0 < blocks * each <= size <= 256 << 10


def test_the_topology_agrees_with_nvidia_smi(cuda):
    kernel = cuda.acu("--section=Icnlink_Topology", WORKLOADS / "accumulate", 0, 0).kernels[0]
    query = "--query-gpu=pcie.link.gen.max,pcie.link.width.max", "--format=csv,noheader"
    pcie = cuda.run("nvidia-smi", "--id=0", *query).out
    links = cuda.run("nvidia-smi", "nvlink", "--id=0", "--status").out
    print(kernel.values, kernel.absences, pcie, links)
    assert f"{kernel['PCIe Generation']:.0f}, {kernel['PCIe Lanes']:.0f}" == pcie.strip()
    speeds = [1e9 * float(x) for x in re.findall(r"([\d.]+) GB/s", links)]
    assert kernel.values.get("Active Links", 0) == len(speeds)
    if speeds:
        assert kernel["Bandwidth Of All Links"] == pytest.approx(sum(speeds), rel=0.01)


def test_a_range_with_a_collective_gets_the_live_counters(cuda):
    work = "profiler:start launch:ncclDevKernel_Sum:a profiler:stop"
    script = cuda_script(f"alloc:a:device:{COPY_BYTES} sync {work}")
    (whole,) = profile(cuda, "--replay-mode=range", "--set=full", *script)
    values = {name: row["value"] for name, row in whole["metrics"].items() if "value" in row}
    print(values)
    assert whole["passes"] == 1 and values["cu__inst_executed.sum"] > COPY_BYTES / 4 / 32
    assert values["dram__bytes_read.sum"] > 0.97 * COPY_BYTES
