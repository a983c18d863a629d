"""What the agent records in a trace, and that the program never waits for acud."""

import json
import os
import signal
from collections import Counter

import pytest
from harness import ACU, cuda_script, finish, opencl_script
from processes import worker_of


def read(machine):
    page = json.loads(machine.acu("-i", "r", "--page=trace", "--json").out)
    return page["events"], page["reports"][0]


def trace(machine, program, *options):
    run = machine.acu("--trace", "-f", "-o", "r", *options, *program)
    assert run.status == 0, run.err
    return run, read(machine)[0]


def of_kind(events, kind):
    return [event for event in events if event["kind"] == kind]


def end_of(event):
    return event["start_ns"] + event["duration_ns"]


def assert_linked(events, work, call_name):
    """The clocks of a device and the host agree only to some microseconds."""
    (call,) = [x for x in events if x["id"] == work["id"] and x["name"] == call_name]
    assert call["start_ns"] <= work["start_ns"] + 20_000
    return call


def test_cuda_work_is_linked_to_its_calls_and_lies_in_its_range(cuda):
    script = "alloc:a:device:8192 push:step fill:a:7 launch:increment:a:3 sync pop print:a"
    run, events = trace(cuda, cuda_script(script))
    assert run.said == ["a = 10"] and "missing" not in run.err
    kernels, (step,) = of_kind(events, "kernel"), of_kind(events, "range")
    assert [(x["name"], x["grid"], x["block"]) for x in kernels] == [
        ("increment", [8, 1, 1], [256, 1, 1])
    ] * 3
    for kernel in kernels:
        call = assert_linked(events, kernel, "cuLaunchKernel")
        assert step["start_ns"] <= call["start_ns"] <= end_of(call) <= end_of(step)
        assert call["thread"] == step["thread"] == call["pid"] and kernel["duration_ns"] > 0
    assert of_kind(events, "fill")[-1]["bytes"] == 8192
    download = of_kind(events, "copy")[-1]
    assert (download["name"], download["bytes"]) == ("device to host", 8192)
    assert "cuCtxSynchronize" in [x["name"] for x in of_kind(events, "sync")]
    assert of_kind(events, "context")[0]["name"] == "context created"
    assert {x["thread"] for x in of_kind(events, "driver")} == {step["thread"]}


def test_opencl_work_is_linked_to_its_calls(pocl):
    run, events = trace(pocl, opencl_script("launch:increment:128:32:2 sync task print"))
    assert "WARNING" not in run.err
    first, second, task = of_kind(events, "kernel")
    assert (first["name"], first["grid"], first["block"]) == ("increment", [4, 1, 1], [32, 1, 1])
    assert_linked(events, second, "clEnqueueNDRangeKernel")
    assert_linked(events, task, "clEnqueueTask")
    (download,) = of_kind(events, "copy")
    call = assert_linked(events, download, "clEnqueueReadBuffer")
    assert download["name"] == "device to host" and download["bytes"] > 0
    assert end_of(task) <= download["start_ns"] + 20_000 and end_of(download) <= end_of(call) + 1e6
    assert [x["name"] for x in of_kind(events, "sync")] == ["clFinish"]


def test_an_opencl_program_sees_its_own_events_and_properties(pocl):
    program = opencl_script("launch:increment inspect hold launch:increment status release print")
    run, events = trace(pocl, program, "--raw")
    assert run.said == pocl.run(*program).said and len(of_kind(events, "kernel")) == 2


def test_a_command_buffer_is_traced_as_a_whole(pocl):
    script = "launch:spin:64:32 record:spin:64 record:fixed play:2 record play native sync"
    run, events = trace(pocl, opencl_script("record:increment " * 6 + "play " + script))
    assert "WARNING" not in run.err
    many, direct, first, second, native = of_kind(events, "kernel")
    assert many["name"] == "command buffer: increment, increment, increment, increment and 2 more"
    assert first["name"] == second["name"] == "command buffer: spin, fixed"
    assert native["name"] == "native kernel"
    assert_linked(events, second, "clEnqueueCommandBufferKHR")
    # 64 times 200,000 multiplications cannot take less.
    assert end_of(direct) <= first["start_ns"] + 20_000 and second["duration_ns"] > 100_000
    assert [x["name"] for x in of_kind(events, "copy")] == ["command buffer"]


def test_the_kernels_of_a_graph_are_traced(cuda):
    script = "alloc:a stream:1 graph:begin launch:increment:a:3 sleep:300 graph:end graph:launch"
    run, events = trace(cuda, cuda_script(script + " print:a"))
    assert run.said == ["a = 3"]
    assert [x["in_graph"] for x in of_kind(events, "kernel")] == [True] * 3


def test_a_hundred_starts_and_stops_give_exact_counts(cuda):
    cycle = " launch:advance:a profiler:start launch:increment:a:2 profiler:stop"
    _, events = trace(cuda, cuda_script("alloc:a" + cycle * 100), "--profile-from-start=no")
    assert Counter(x["name"] for x in of_kind(events, "kernel")) == {"increment": 200}
    assert Counter(x["name"] for x in of_kind(events, "gap")) == {"collection was off": 101}


@pytest.mark.parametrize("ending", ["", "reset"])
def test_kernels_that_nobody_waits_for_are_traced(cuda, ending, request):
    # A GPU must still be at work at the exit. The double runs nothing until then anyway.
    size = 64 << 20 if request.config.getoption("--gpu") else 4096
    script = f"alloc:a:device:{size} launch:increment:a:200 {ending}"
    assert len(of_kind(trace(cuda, cuda_script(script))[1], "kernel")) == 200


def test_kinds_can_be_left_out(double):
    script = cuda_script("alloc:a push:x launch:increment:a sync pop print:a")
    _, events = trace(double, script, "--trace-kinds=kernel,sync")
    assert {x["kind"] for x in events} == {"kernel", "sync"}


@pytest.mark.parametrize("ending", ["raise:9", "vanish"])
def test_a_killed_program_loses_at_most_its_last_second(cuda, ending):
    script = f"alloc:a launch:increment:a:500 sleep:1000 {ending}"
    run = cuda.acu("--trace", "-o", "r", *cuda_script(script))
    assert "ended without finishing its trace" in run.err
    assert len(of_kind(read(cuda)[0], "kernel")) == 500


def test_forked_children_give_exact_counts(double):
    script = "alloc:a launch:increment:a:$n fork say:idle join launch:increment:a"
    command = " ".join(map(str, cuda_script(script)))
    _, events = trace(double, ["sh", "-c", f"for n in 1 3; do {command}; done"])
    assert sorted(Counter(x["pid"] for x in of_kind(events, "kernel")).values()) == [2, 4]


def start_and_signal_the_worker(machine, launches, number):
    script = f"alloc:a:device:4 launch:increment:a sleep:300 wait launch:increment:a:{launches}"
    process = machine.start(ACU, "--trace", "-o", "r", *cuda_script(script + " print:a wait"))
    assert process.stdout.readline().startswith("waiting")
    worker = worker_of(process)
    os.kill(worker, number)
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == f"a = {launches + 1}\n"
    return process, worker


def test_a_stalled_acud_costs_only_counted_events(double):
    launches = 1_000_000
    process, worker = start_and_signal_the_worker(double, launches, signal.SIGSTOP)
    os.kill(worker, signal.SIGCONT)
    run = finish(process, "\n")
    page = json.loads(double.acu("-i", "r", "--json").out)
    (report,) = page["reports"]
    assert run.status == 0 and report["dropped_kernels"] > 0
    assert report["recorded_kernels"] + report["dropped_kernels"] == launches + 1
    assert "records were dropped" in double.acu("-i", "r", "--page=trace", "--trace-kinds=fill").out


def test_a_dead_acud_does_not_hold_the_program_up(double):
    process, _ = start_and_signal_the_worker(double, 1000, signal.SIGKILL)
    assert "acud has ended unexpectedly" in finish(process, "\n").err
