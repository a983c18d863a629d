"""The routes to counters, and above all acud's device-wide one."""

import json
import os
import shutil

import pytest
from harness import ACU, DOUBLES, cuda_script, finish, opencl_script
from processes import children_of
from replay_checks import DURATION, INPUT, THROUGHPUT
from service import wait_until

DEVICE = "--counter-access=device"
# These take several passes on the device route.
METRICS = f"--metrics={DURATION},{INPUT},{THROUGHPUT},sm__warps_active.avg.per_cycle_active"
METRICS += ",sm__inst_executed_pipe_xu.sum,sm__inst_executed_pipe_lsu.sum"
THREE_LAUNCHES = cuda_script("alloc:a launch:increment:a:3 print:a")
ALLOWED = "[access]\ndevice-counters = 1001\n"


def route_of(machine):
    (report,) = json.loads(machine.acu("-i", "r", "--json").out)["reports"]
    return report["devices"][0]["route"]


def inputs_of(run):
    return [kernel.values.get(INPUT) for kernel in run.kernels]


def assert_only_timed(run, reason):
    assert (run.status, run.said) == (0, ["a = 3"]), run.err
    assert inputs_of(run) == [None] * 3
    assert reason in run.err + run.out


def test_auto_falls_to_the_device_route(double, serve):
    service = serve(double, ALLOWED, DOUBLE_FAULT="admin_only")
    user = service.user(1001)
    run = user.acu(METRICS, "-o", "r", "--page", "details", *THREE_LAUNCHES)
    assert (run.status, run.said) == (0, ["a = 3"]), run.err
    assert inputs_of(run) == [0, 1, 2]
    assert [kernel.absences for kernel in run.kernels] == [""] * 3
    assert min(run.passes) > 1
    assert "keeps counters for administrators" in run.err and "device-wide" in run.err
    assert route_of(user) == "device"
    assert "uid 1001, session 1: device-wide counters granted" in service.log


def test_the_configuration_decides_who_gets_samples(double, serve):
    service = serve(double, ALLOWED, DOUBLE_FAULT="admin_only")
    run = service.user(1002).acu(METRICS, *THREE_LAUNCHES)
    assert_only_timed(run, "read device-wide counters")
    assert "keeps counters for administrators" in run.err
    assert all(kernel[DURATION] > 0 for kernel in run.kernels)
    assert "uid 1002, session 1: device-wide counters refused" in service.log


def test_context_does_not_fall_back(double, serve):
    user = serve(double, ALLOWED, DOUBLE_FAULT="admin_only").user(1001)
    run = user.acu("--counter-access=context", METRICS, *THREE_LAUNCHES)
    assert_only_timed(run, "keeps counters for administrators")


def test_none_reads_no_counters(double):
    run = double.acu("--counter-access=none", METRICS, *THREE_LAUNCHES)
    assert_only_timed(run, "--counter-access is none")
    assert all(kernel[DURATION] > 0 for kernel in run.kernels)


def test_a_back_end_without_the_route_says_so(pocl):
    run = pocl.acu(DEVICE, *opencl_script("launch:increment sync"))
    assert run.status == 0 and "the opencl back end has no device-wide counters" in run.err


def test_samples_stay_in_acud_while_another_user_is_on_the_device(double, serve):
    service = serve(double, ALLOWED)
    neighbour = service.user(1002).start(*cuda_script("alloc:a say:up wait"))
    assert neighbour.stdout.readline() == "up\n"
    run = service.user(1001).acu(DEVICE, METRICS, *THREE_LAUNCHES)
    finish(neighbour, "\n")
    assert_only_timed(run, "another user")
    assert inputs_of(service.user(1001).acu(DEVICE, METRICS, *THREE_LAUNCHES)) == [0, 1, 2]


def test_a_pass_is_dropped_when_another_user_arrives_during_it(double, serve):
    service = serve(double, ALLOWED)
    script = cuda_script("alloc:a launch:increment:a say:up launch:linger:a print:a")
    process = service.user(1001).start(ACU, DEVICE, METRICS, "--replay-mode=rotate", *script)
    assert process.stdout.readline() == "up\n"
    neighbour = service.user(1002).run(*cuda_script("alloc:a launch:increment:a sleep:300"))
    run = finish(process)
    assert neighbour.status == run.status == 0 and run.said == ["a = 2"]
    assert inputs_of(run) == [None, None]
    assert all("another user" in kernel.absences for kernel in run.kernels)
    assert "samples withheld" in service.log


@pytest.mark.parametrize(
    "fault, reason", [("overflow", "overflowed"), ("sampler_crash", "sampler died")]
)
def test_a_failing_sampler_harms_nothing(double, fault, reason):
    run = double.acu(DEVICE, METRICS, *THREE_LAUNCHES, env={"DOUBLE_FAULT": fault})
    assert_only_timed(run, reason)


@pytest.mark.parametrize("skew_ns", ["-2000000", "2000000"])
def test_samples_with_wrong_times_are_not_given_to_other_launches(double, skew_ns):
    run = double.acu(DEVICE, METRICS, *THREE_LAUNCHES, env={"DOUBLE_CLOCK_SKEW_NS": skew_ns})
    assert all(value in (None, place) for place, value in enumerate(inputs_of(run)))
    assert run.said == ["a = 3"] and len(run.kernels) == 3


def test_a_killed_target_leaves_the_counters_free(double, serve):
    service = serve(double, ALLOWED)
    user = service.user(1001)
    user.acu(DEVICE, METRICS, *cuda_script("alloc:a launch:increment:a raise:9"))
    assert inputs_of(user.acu("--counter-access=context", METRICS, *THREE_LAUNCHES)) == [0, 1, 2]


def test_a_new_sampler_takes_the_place_of_a_killed_one(double, serve):
    service = serve(double, ALLOWED)
    user = service.user(1001)
    user.acu(DEVICE, METRICS, *THREE_LAUNCHES)
    wait_until(lambda: len(children_of(service.process.pid)) == 1)
    os.kill(children_of(service.process.pid)[0], 9)
    wait_until(lambda: not children_of(service.process.pid))
    assert inputs_of(user.acu(DEVICE, METRICS, *THREE_LAUNCHES)) == [0, 1, 2]


def test_the_sampler_loads_no_library_that_a_user_can_replace(double, serve):
    service = serve(double, ALLOWED)
    user = service.user(1001)
    library = shutil.copy(DOUBLES / "libcupti-double.so", user.folder)
    service.stop()
    service.environment["ACU_CUPTI_LIBRARY"] = library
    service.start()
    assert_only_timed(user.acu(DEVICE, METRICS, *THREE_LAUNCHES), f"no library from {user.folder}")


@pytest.mark.parametrize("mode", ["application", "rotate"])
def test_passes_of_different_launches_combine(double, mode):
    script = cuda_script("alloc:a" + " fill:a:7 launch:increment:a" * 6)
    run = double.acu(DEVICE, METRICS, "--replay-mode", mode, *script)
    assert run.status == 0, run.err
    assert (run.kernels[-1][INPUT], run.kernels[-1].absences) == (7, "")


def test_launches_that_fail_or_are_left_out_shift_no_values(double):
    script = "alloc:a launch:increment:a mislaunch:increment:a launch:advance:a launch:increment:a"
    run = double.acu(DEVICE, METRICS, "-k", "increment", *cuda_script(script))
    assert inputs_of(run) == [0, 2]


def test_a_hidden_write_to_host_memory_is_not_replayed(double):
    script = cuda_script("alloc:a:pinned point:a launch:increment_hidden:a print:a")
    run = double.acu(DEVICE, METRICS, *script)
    assert run.said == ["a = 1"] and "not replayed" in run.kernels[0].absences


def test_a_range_is_sampled_as_a_whole(double):
    script = cuda_script("alloc:a profiler:start launch:increment:a:3 profiler:stop print:a")
    run = double.acu(DEVICE, METRICS, "--replay-mode", "range", *script)
    assert run.said == ["a = 3"] and inputs_of(run) == [0 + 1 + 2]


def test_listings_follow_the_route(double):
    assert " device " in double.acu(DEVICE, "--dry-run").out
    query = [DEVICE, "--query-metrics", "--metrics"]
    assert "approximate" in double.acu(*query, THROUGHPUT).out
    assert "cannot sample" in double.acu(*query, "smsp__sass_inst_executed_op_global.sum").out


@pytest.mark.parametrize(
    "options, route",
    [
        ([], "none"),
        (["--counter-access=context"], "context"),
        (["--cache-control=all"], "context"),
        (["--section=Occupancy"], "context"),
    ],
)
def test_durations_alone_take_no_counters(double, options, route):
    metrics = "--metrics=ppu__time_duration.sum,launch__grid_size"
    run = double.acu("--json", metrics, *options, *cuda_script("alloc:a launch:increment:a"))
    (report,) = json.loads(run.out)["reports"]
    assert report["devices"][0]["route"] == route and "WARNING" not in run.err
    assert report["kernels"][0]["metrics"]["ppu__time_duration.sum"]["value"] > 0
