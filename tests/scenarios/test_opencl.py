"""The OpenCL back end, on PoCL."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, DOUBLES, Machine, cuda_script, needs_plain_build, opencl_script

DURATION = "ppu__time_duration.sum"
CPU_TIME = "cpu__time.sum"


def raw(machine, script, *options, **keywords):
    run = machine.acu("--page=raw", *options, *opencl_script(script), **keywords)
    assert run.status == 0, run.err
    return run


def test_shapes_and_memory(pocl):
    script = "launch:stage square launch:fixed:4096:32 launch:increment:4096:0 print task"
    run = raw(pocl, script)
    assert run.said == ["data = 4"]
    assert [(kernel.name, kernel.grid, kernel.block) for kernel in run.kernels] == [
        ("stage", (64, 1, 1), (64, 1, 1)),
        ("increment", (8, 4, 1), (16, 8, 1)),
        ("fixed", (128, 1, 1), (32, 1, 1)),
        ("increment", None, None),
        ("increment", (1, 1, 1), (1, 1, 1)),
    ]
    stage, unshaped = run.kernels[0], run.kernels[3]
    assert stage["launch__shared_mem_per_block_static"] == 256
    assert stage["launch__shared_mem_per_block_dynamic"] == 1024
    assert stage["device__attribute_cu_count"] >= 1
    assert unshaped["launch__thread_count"] == 4096
    assert "launch__block_size" not in unshaped.values


def test_a_section_shows_what_the_device_has_and_one_line_for_the_rest(pocl):
    run = pocl.acu(*opencl_script("launch:increment"))
    assert {"Duration", "CPU Time", "Grid Size"} <= set(run.kernels[0].values)
    assert "n/a" not in run.out and "==WARNING==" not in run.err
    for section in run.out.split("Section: ")[1:]:
        assert section.count("Not measured") <= 1


def test_the_program_sees_the_queues_and_events_that_it_asked_for(pocl):
    script = " launch:increment inspect ".join(["", "queue", "queue:0", "queue:1", "queue:2", ""])
    run = raw(pocl, script)
    assert run.said == pocl.run(*opencl_script(script)).said
    assert [kernel[DURATION] > 0 for kernel in run.kernels] == [True] * 5


def test_the_duration_is_the_runtimes_own(pocl):
    run = raw(pocl, "queue:2 launch:spin:64:8 time", f"--metrics={DURATION}")
    assert run.kernels[0][DURATION] == int(run.said[0])


def assert_cpu_counts_are_true(run):
    spin, touch = run.kernels[0], run.kernels[-1]
    assert 0 < spin[CPU_TIME] < 1.5 * spin[DURATION] * os.cpu_count() + 5e6
    # Compiling the kernel for its shape takes thousands of faults, and is not part of it.
    assert spin["cpu__page_faults.sum"] < 200
    assert 2000 <= touch["cpu__page_faults.sum"] < 2600
    assert touch["cpu__context_switches.sum"] >= 1


def test_cpu_counters(pocl):
    cold_cache = {"POCL_CACHE_DIR": str(pocl.folder)}
    assert_cpu_counts_are_true(raw(pocl, "launch:spin:64:8 touch:2000", env=cold_cache))


def test_tiny_kernels_keep_no_more_cores_busy_than_there_are(pocl):
    kernels = raw(pocl, "task " * 20 + "launch:spin:64:8").kernels
    for kernel in kernels:
        busy = kernel["cpu__cores_busy.ratio"]
        assert busy == pytest.approx(kernel[CPU_TIME] / kernel["cpu__time_elapsed.sum"], abs=0.01)
        assert busy <= kernel["device__attribute_cu_count"]
    assert len(kernels) == 21 and busy > 0


@pytest.mark.parametrize("metric", [DURATION, CPU_TIME])
def test_the_kernels_of_a_command_buffer_are_listed_without_times(pocl, metric):
    script = "record record:increment record:fixed:64 play:2 record:increment:32 play task print"
    run = raw(pocl, script, f"--metrics={metric},launch__thread_count")
    assert run.said == pocl.run(*opencl_script(script)).said == ["data = 8 to 11"]
    *recorded, direct = run.kernels
    assert [(x.name, x.grid[0], x["launch__thread_count"]) for x in recorded] == [
        *[("increment", 128, 4096), ("fixed", 2, 64)] * 2,
        ("increment", 1, 32),
    ]
    assert all(metric not in x.values and "command buffer" in x.absences for x in recorded)
    assert direct[metric] > 0


def test_filters_choose_among_the_kernels_of_a_command_buffer(pocl):
    run = raw(pocl, "record:increment record:fixed play:3", "-k", "fixed", "-s", "1")
    assert [kernel.name for kernel in run.kernels] == ["fixed"] * 2


def test_a_native_kernel_is_timed(pocl):
    run = raw(pocl, "native sync")
    (kernel,) = run.kernels
    assert run.said == ["native"] and kernel.name == "native kernel" and kernel[DURATION] > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs another user")
def test_cpu_counters_without_the_right_to_perf_events():
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        for part in "client/acu", "daemon/acud", "agent/libacu-agent.so":
            Path(folder, part).parent.mkdir()
            shutil.copy(BUILD / part, Path(folder, part))
        shutil.copytree(BUILD / "sections", Path(folder, "sections"))
        program = shutil.copy(opencl_script("")[0], folder)
        machine = Machine(folder, OCL_ICD_VENDORS="pocl.icd", POCL_CACHE_DIR=folder)
        machine.environment["ACU_CONFIG"] = shutil.copy(machine.environment["ACU_CONFIG"], folder)
        machine.environment["LSAN_OPTIONS"] = "detect_leaks=0"
        command = ["client/acu", "--page=raw", program, "launch:spin:64:8", "touch:2000"]
        assert_cpu_counts_are_true(machine.run(*command, user="nobody"))


def test_a_filtered_out_kernel_on_another_queue_is_not_counted(pocl):
    run = raw(pocl, "task beside status task status", "-k", "increment")
    assert run.said == ["running", "ended"]
    assert [kernel[CPU_TIME] < 20e6 for kernel in run.kernels] == [True, True]


def test_launches_that_wait_for_the_program_are_only_timed(pocl):
    run = raw(pocl, "hold launch:increment:::2 release launch:increment print")
    assert run.said == ["data = 3"]
    assert [CPU_TIME in kernel.values for kernel in run.kernels] == [False, False, True]
    assert run.kernels[0][DURATION] > 0 and "waiting for the program" in run.kernels[0].absences


def test_a_user_event_that_is_never_set_costs_no_counters_once_it_is_gone(pocl):
    run = raw(pocl, "hold abandon launch:increment hold launch:increment release print")
    assert run.said == ["data = 2"]
    assert [CPU_TIME in kernel.values for kernel in run.kernels] == [True, False]


def test_a_kernel_that_polls_host_memory_is_waited_for_once(pocl):
    raw(pocl, "poll task print", f"--metrics={DURATION}")  # Fills the compiler's cache.
    run = raw(pocl, "poll poll task", env={"ACU_OPENCL_WAIT_SECONDS": "2"})
    first, second, _ = run.kernels
    assert [CPU_TIME in kernel.values for kernel in run.kernels] == [False, False, True]
    assert second[DURATION] < 1e9 < first[DURATION]
    assert "ACU_OPENCL_WAIT_SECONDS" in first.absences


def test_a_launch_from_a_callback_does_not_hang(pocl):
    run = raw(pocl, "launch:increment callback print", f"--metrics={CPU_TIME}")
    assert run.said == ["data = 2"] and len(run.kernels) == 2


def test_a_refused_launch_keeps_its_error_and_is_not_reported(pocl):
    run = raw(pocl, "launch:fixed:4096:64 launch:increment print")
    assert run.said == ["refused -54", "data = 1"] and len(run.kernels) == 1


@pytest.mark.parametrize("metric", [DURATION, CPU_TIME])
def test_finished_launches_survive_a_crash(pocl, metric):
    pocl.acu("-o", "r", "--metrics", metric, *opencl_script("launch:increment:::300 sync raise:9"))
    report = pocl.acu("-i", "r")
    assert [kernel[metric] > 0 for kernel in report.kernels] == [True] * 300
    assert "is partial" in report.err


@pytest.mark.parametrize("milliseconds", [50, 70, 90, 110])
def test_exit_from_a_signal_handler_does_not_hang(pocl, milliseconds):
    run = raw(pocl, f"until-alarm:{milliseconds}", f"--metrics={DURATION}")
    assert run.kernels[0][DURATION] > 0


def test_forks_before_and_after_the_first_launch(pocl):
    script = "fork launch:increment print join launch:increment:::2 fork say:child join print"
    run = raw(pocl, script)
    assert run.said == ["data = 1", "child", "data = 2"] and len(run.kernels) == 3


def test_the_users_own_layer_stays_and_sees_the_programs_calls(pocl):
    run = raw(pocl, "launch:increment", env={"OPENCL_LAYERS": str(DOUBLES / "liblayer.so")})
    assert run.said == ["layer saw flags 0"] and len(run.kernels) == 1


def refusing(query):
    """The first layer of the list is the nearest to the driver."""
    layers = f"{DOUBLES / 'liblayer.so'}:{BUILD / 'agent/libacu-agent.so'}"
    return {"OPENCL_LAYERS": layers, "DOUBLE_LAYER_REFUSES": query}


@pytest.mark.parametrize(
    "query, launch", [("name", "launch:increment"), ("device", "task"), ("device", "native")]
)
def test_a_launch_that_cannot_be_identified_makes_the_report_partial(pocl, query, launch):
    run = pocl.acu("-o", "r", *opencl_script(f"{launch} sync"), env=refusing(query))
    assert "terminated with status 0" in run.err and "Some launches are not profiled" in run.err
    assert "is partial" in pocl.acu("-i", "r").err


def test_an_unidentified_launch_that_the_driver_refuses_is_no_loss(pocl):
    run = pocl.acu("-o", "r", *opencl_script("launch:fixed:4096:16"), env=refusing("name"))
    assert "refused -54" in run.out and "Some launches are not profiled" not in run.err
    assert "is partial" not in pocl.acu("-i", "r").err


@pytest.mark.parametrize(
    "devices, expected", [([], [1, 2, 3]), (["--devices=3, 1"], [1, 3]), (["--devices=2"], [2])]
)
def test_devices_are_numbered_across_back_ends(double, pocl, devices, expected):
    commands = [
        cuda_script("alloc:a launch:increment:a"),
        opencl_script("device:0 launch:increment sync device:1 launch:increment sync"),
    ]
    script = "; ".join(" ".join(map(str, command)) for command in commands)
    environment = {**pocl.environment, "POCL_DEVICES": "basic pthread"}
    run = double.acu(f"--metrics={DURATION}", *devices, "sh", "-c", script, env=environment)
    assert [kernel.device for kernel in run.kernels] == expected


@needs_plain_build
def test_pyopencl(pocl):
    program = """
import numpy, pyopencl, pyopencl.array
queue = pyopencl.CommandQueue(pyopencl.create_some_context(False))
data = pyopencl.array.to_device(queue, numpy.arange(1000, dtype=numpy.int32))
print(pyopencl.array.sum(data * 2 + 1).get())
"""
    run = pocl.acu(sys.executable, "-c", program, env={"PYOPENCL_NO_CACHE": "1"})
    assert run.said == ["1000000"]
    assert [kernel["CPU Time"] > 0 for kernel in run.kernels] == [True] * 3


@needs_plain_build
def test_clpeak(pocl):
    run = pocl.acu("-o", "r", f"--metrics={DURATION}", "clpeak", "--kernel-latency")
    assert run.status == 0 and re.search(r"launch latency : \d", run.out)
    assert len(run.passes) > 20000


@needs_plain_build
def test_clblast(pocl):
    run = pocl.acu("-o", "r", "clblast_test_xaxpy", "-q")
    assert run.status == 0 and re.search(r"[1-9]\d* test\(s\) passed", run.out)
    assert {kernel.name[:5] for kernel in pocl.acu("-i", "r").kernels} == {"Xaxpy"}
