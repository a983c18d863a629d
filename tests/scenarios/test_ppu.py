"""The PPU back end, against a double of its SDK."""

import json

import pytest
from checkups import checkup
from harness import DOUBLES, Machine, cuda_script

FACADES = "CUDA_SDK/targets/x86_64-linux/lib"
LIBRARIES = {
    f"{FACADES}/libcuda.so.1": "libppu-cuda.so",
    f"{FACADES}/libcupti.so": "libppu-cupti.so",
    "lib/libhgml.so": "libppu-hgml.so",
}
SCRIPT = cuda_script("alloc:a launch:increment:a reload launch:advance:a:2 print:a")


@pytest.fixture
def ppu(tmp_path):
    sdk = tmp_path / "PPU_SDK"
    for place, name in LIBRARIES.items():
        (sdk / place).parent.mkdir(parents=True, exist_ok=True)
        (sdk / place).write_bytes((DOUBLES / name).read_bytes())
    return Machine(tmp_path, PPU_SDK=sdk, LD_LIBRARY_PATH=sdk / FACADES, DOUBLE_LINKS=7)


def test_duration_launch_statistics_and_occupancy(ppu):
    run = ppu.acu("--page=raw", *SCRIPT)
    assert run.said == ["a = 3"] and run.passes == [1, 1, 1]
    kernel = run.kernels[0]
    assert (kernel.device, kernel["ppu__time_duration.sum"]) == (1, 2024)
    # 40 registers take 1,280 of 131,072 for each warp, and a block has 8 warps.
    assert kernel["launch__occupancy_limit_registers"] == 12
    assert kernel["launch__occupancy_pct"] == 100
    assert kernel["device__attribute_link_count"] == 7
    assert "(ppu)" in run.err and "this SDK exposes no counters" in kernel.absences


def test_profiler_start_and_stop(ppu):
    script = "alloc:a launch:increment:a profiler:start launch:advance:a profiler:stop"
    assert len(ppu.acu("--profile-from-start=off", *cuda_script(script)).kernels) == 1


def test_the_sdk_is_found_by_ppu_home_and_every_variable_is_set(ppu):
    ppu.environment["PPU_HOME"] = ppu.environment.pop("PPU_SDK")
    variables = [f"{name}_INJECTION64_PATH" for name in ("CUDA", "HGGC", "HGTX")]
    paths = ppu.acu("printenv", *variables).said
    assert len(paths) == 3 and all(path.endswith("libacu-agent.so") for path in paths)


def test_an_sdk_without_its_cupti_facade(ppu):
    (ppu.folder / "PPU_SDK" / FACADES / "libcupti.so").unlink()
    assert "CUDA_SDK has no libcupti.so" in ppu.acu("true").error


def test_an_sdk_with_no_device_does_not_displace_nvidia(double, ppu):
    (ppu.folder / "PPU_SDK/lib/libhgml.so").unlink()
    run = double.acu(*SCRIPT, env={"PPU_SDK": ppu.environment["PPU_SDK"]})
    assert "(cuda)" in run.err and min(run.passes) > 1


def test_an_sdk_that_has_the_counter_interface_is_asked_for_counters(ppu):
    facade = ppu.folder / "PPU_SDK" / FACADES / "libcupti.so"
    facade.write_bytes((DOUBLES / "libcupti-double.so").read_bytes())
    run = ppu.acu("--metrics=sm__threads_launched.sum", *SCRIPT, env={"DOUBLE_COUNTER_LOCK": "c"})
    assert run.said == ["a = 3"]
    assert run.kernels[0]["sm__threads_launched.sum"] == 1024


def test_clocks_are_locked_through_hgml(ppu):
    allowed = {"ACU_CONFIG": "", "DOUBLE_COUNTER_LOCK": str(ppu.folder / "counters")}
    assert "locked to their base" in ppu.acu("--clock-control=base", *SCRIPT, env=allowed).err
    assert (ppu.folder / "clocks").read_text() == "lock 1\nreset 1\n"


def test_the_doctor_finds_the_sdk(ppu):
    findings = checkup(ppu)
    assert not findings.problems and "no public SDK has counters" in findings.fine["ppu"]
    (ppu.folder / "PPU_SDK" / FACADES / "libcupti.so").write_text("damaged")
    (problem,) = checkup(ppu).problems
    assert "cannot load its SDK" in problem.text


def test_a_trace_goes_on_after_a_host_function(ppu):
    run = ppu.acu("--trace", "-o", "r", *cuda_script("alloc:a host-function launch:increment:a"))
    assert run.status == 0 and "missing" not in run.err


def test_a_trace_has_kernels_and_calls(ppu):
    run = ppu.acu("--trace", *SCRIPT)
    assert (run.status, run.said[0]) == (0, "a = 3") and "(ppu)" in run.err
    assert "increment" in run.out and "hgLaunchKernel" in run.out


def test_a_kernel_says_that_there_are_no_warp_samples(ppu):
    run = ppu.acu("-o", "r", *SCRIPT)
    assert (run.status, run.said[-1]) == (0, "a = 3"), run.err
    kernel = json.loads(ppu.acu("-i", "r", "--json").out)["reports"][0]["kernels"][0]
    assert kernel["source_counters"]["absent"]["samples"] == "this back end cannot sample warps"


def test_the_listings_answer_for_the_ppu(ppu):
    assert "Passes (ppu)" in ppu.acu("--list-sets").out
    page = json.loads(ppu.acu("--query-metrics", "--json").out)
    remarks = {row["name"]: row["remark"] for row in page["catalogue"]}
    assert {row["chip"] for row in page["catalogue"]} == {"ppu"}
    assert remarks["ppu__time_duration.sum"] is remarks["launch__occupancy_pct"] is None
    assert "no public interface" in remarks["ce__cycles_elapsed.max"]


def test_a_machine_with_both_kinds_numbers_its_devices_once(double, ppu):
    both = {"PPU_SDK": str(ppu.environment["PPU_SDK"])}
    for device, native in (1, 1), (2, 0):
        assert double.acu("--clock-control=reset", f"--devices={device}", env=both).status == 0
        assert (double.folder / "clocks").read_text() == f"reset {native}\n"
        (double.folder / "clocks").unlink()
