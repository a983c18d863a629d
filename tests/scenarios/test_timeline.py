"""--timeline. tests/page/test_viewers.py opens such files in the real viewers."""

import json
import math

import pytest
from harness import TESTS, Machine, cuda_script, opencl_script
from made_up_traces import ORIGIN_NS, Event, gauge_record, write_trace
from timelines import STEP_ARROWS, trace_timeline, training_step

STREAM = "Context 1, stream 7 work"


@pytest.fixture
def machine(tmp_path):
    write_trace(tmp_path / "step.acurep", training_step())
    return Machine(tmp_path)


def draw(machine, events, **options):
    write_trace(machine.folder / "r.acurep", events, **options)
    return trace_timeline(machine, "-i", "r")


def arrow_names(timeline):
    return [(start.name, end.name) for start, end in timeline.arrows]


def test_each_layer_has_its_tracks_with_exact_times(machine):
    timeline = trace_timeline(machine, "-i", "step")
    assert timeline.about["origin_unix_us"] * 1000 == ORIGIN_NS
    assert timeline.groups == [
        "[4711] app@host, threads",
        "[4711] app@host, device 0 (Made-up GPU)",
    ]
    assert timeline.track("Thread 11 ranges") == [("step", 1000, 60000), ("forward", 2000, 9000)]
    assert len(timeline.track("Thread 11 calls")) == 6
    assert timeline.track(STREAM) == [
        ("gemm", 10001, 30003),
        ("left", 45000, 52000),
        ("device to host", 73000, 80001),
    ]
    assert timeline.track(f"{STREAM} (002)") == [("right", 48000, 55000)]
    collectives = timeline.track("Context 1, stream 9 communication")
    assert collectives == [("ncclAllReduce", 20000, 40000)]
    assert timeline.track("Gaps") == [("collection was off", 61000, 70000)] * 2
    args = {x.name: x.args for x in timeline.slices}
    assert args["gemm"] == {"id": 1, "grid": "(4,1,1)", "block": "(32,1,1)"}
    assert args["device to host"] == {"id": 5, "bytes": 4096}
    assert arrow_names(timeline) == STEP_ARROWS


def test_the_overlap_analysis_divides_the_devices_time(machine):
    timeline = trace_timeline(machine, "-i", "step")
    expected = {
        "compute": [(10001, 20000), (45000, 55000), (73000, 80001)],
        "overlapped": [(20000, 30003)],
        "communication": [(30003, 40000)],
        "idle": [(40000, 45000), (55000, 61000), (70000, 73000)],
        "unknown": [(61000, 70000)],
    }
    (totals,) = timeline.about["overlap"]
    for name, spans in expected.items():
        assert timeline.track(f"Overlap: {name}") == [(name, *span) for span in spans]
        assert totals[f"{name}_ns"] == sum(end - start for start, end in spans)
    shares = "compute 38.6%, communication 14.3%, overlapped 14.3%, idle 20.0%, unknown 12.9%"
    assert timeline.track("Overlap") == [(shares, 10001, 80001)]


def test_without_communication_there_are_only_totals(machine):
    gaps = [Event("gap", "off", 0, 150), Event("gap", "off", 900, 2000)]
    timeline = draw(machine, [Event("kernel", "a", 100, 200), Event("fill", "b", 300, 350), *gaps])
    assert not [x for x in timeline.slices if x.track.startswith("Overlap")]
    (totals,) = timeline.about["overlap"]
    assert (totals["compute_ns"], totals["idle_ns"], totals["unknown_ns"]) == (150, 100, 0)


def test_filters_hide_slices_and_make_no_device_idle(machine):
    whole = trace_timeline(machine, "-i", "step")
    narrowed = trace_timeline(machine, "-i", "step", "--kernel-name=gemm")
    assert [x["name"] for x in narrowed.of("X") if "id" in x.get("args", {})] == ["gemm"]
    assert narrowed.about["overlap"] == whole.about["overlap"] and not narrowed.arrows
    calls = trace_timeline(machine, "-i", "step", "--trace-kinds=driver,kernel")
    assert arrow_names(calls) == [("cuLaunchKernel", "gemm"), ("cuLaunchKernelEx", "ncclAllReduce")]
    assert trace_timeline(machine, "-i", "step", "--devices=1").groups == whole.groups[:1]


def test_ranks_with_one_pid_share_a_clock_and_nothing_else(machine):
    for rank in 0, 1:
        events = training_step(2500 * rank)
        write_trace(machine.folder / f"{rank}.acurep", events, host=f"node{rank}", rank=rank)
    timeline = trace_timeline(machine, "-i", "1", "0")
    assert timeline.groups[::2] == [f"Rank {i}: [4711] app@node{i}, threads" for i in (0, 1)]
    assert timeline.track(f"{STREAM} (002)") == [("right", 48000, 55000), ("right", 50500, 57500)]
    assert sorted(arrow_names(timeline)) == sorted(STEP_ARROWS * 2)
    assert all(
        end.group.split(",")[0] == start.group.split(",")[0] for start, end in timeline.arrows
    )
    assert [x["rank"] for x in timeline.about["overlap"]] == [0, 1]


def test_slices_that_do_not_nest_get_lanes_and_none_is_lost(machine):
    crossing = [Event("range", "a", 0, 100), Event("range", "b", 50, 150)]
    deep = [Event("range", "deep", 1000 + i, 2000 - i, thread=12) for i in range(70)]
    started = [Event("range", "open", i, 1000 + i, thread=0) for i in range(300)]
    timeline = draw(machine, crossing + deep + started)
    assert timeline.track("Thread 11 ranges (002)") == [("b", 50, 150)]
    assert len(timeline.track("Thread 12 ranges (002)")) == 70 - 64
    assert sum(x.name == "open" for x in timeline.slices) == 256
    assert len(timeline.of("b")) == len(timeline.of("e")) == 300 - 256


def test_an_arrow_needs_both_ends_in_order_however_far_apart(machine):
    others = [Event("driver", "other", 1000 + 10 * i, 1005 + 10 * i, 10 + i) for i in range(5000)]
    events = [
        Event("driver", "patient", 100, 200, 1),
        Event("kernel", "late", 10**9, 10**9 + 50, 1),
        Event("driver", "hasty", 300, 400, 2),
        Event("kernel", "early", 250, 280, 2),
        Event("kernel", "orphan", 500, 600, 3),
    ]
    assert arrow_names(draw(machine, events + others)) == [("patient", "late")]


def test_names_stay_text(machine):
    names = {
        '"},{"ph":"X\\': '"},{"ph":"X\\',
        b"\x1b[2J\n\xff": "\\x1b[2J\\x0a\\xff",
        "größe\u202e": "größe\\u202e",
        "": "(unnamed)",
        "x" * 5000: "x" * 4096 + "...",
    }
    events = [Event("kernel", name, 10 * i, 10 * i + 5) for i, name in enumerate(names)]
    timeline = draw(machine, events, name='a"\n', host=b"\xfe")
    assert [x.name for x in timeline.slices] == list(names.values())
    assert timeline.groups[0] == '[4711] a"\\x0a@\\xfe, threads'


def test_a_mean_covers_the_time_before_it_and_a_missed_reading_is_marked(machine):
    power = (2, [100, math.nan, 300], {3: "it is busy"})
    bandwidth = (8, [math.nan, 50, 80], {4: 1})
    unknown = (99, [1, 2, 3], {})
    samples = gauge_record([1000, 2000, 3000], power, bandwidth, unknown)
    timeline = draw(machine, training_step(), more=samples)
    assert timeline.counters == {
        "Power": [(1000, 100), (3000, 300)],
        "Memory bandwidth": [(1000, 50), (2000, 80)],
    }
    assert timeline.track("Power is unknown") == [("it is busy", 2000, 3000)]


def test_a_cut_report_gives_what_it_has(machine):
    report = machine.folder / "step.acurep"
    report.write_bytes(report.read_bytes()[:-3])
    assert machine.acu("-i", "step", "--timeline=cut.json").err.count("is partial") == 1
    timeline = trace_timeline(machine, "-i", "step")
    assert "cut" in timeline.about["reports"][0]["partial"] and len(timeline.arrows) == 8


def test_the_file_is_named_and_kept_like_the_others(machine):
    run = machine.acu("-i", "step", "--timeline=t%i.json")
    assert (run.status, run.out, run.err) == (0, "", "==PROF== Timeline: t1.json\n")
    written = (machine.folder / "t1.json").read_text()
    assert json.loads(written)["traceEvents"]
    assert "t1.json" in machine.acu("-i", "step", "--timeline=t1.json").error
    profile = TESTS / "data/reports/cpu.acurep"
    assert "not a trace" in machine.acu("-f", "-i", profile, "--timeline=t1.json").error
    assert "same file" in machine.acu("-f", "-i", "step", "--timeline=x", "--log-file=x").error
    assert "--diff" in machine.acu("--timeline=x", "--diff", "step", "step").error
    assert "No space" in machine.acu("-f", "-i", "step", "--timeline=/dev/full").error
    assert (machine.folder / "t1.json").read_text() == written


def test_a_cuda_program_and_its_report_give_the_same_timeline(cuda):
    script = "alloc:a push:step launch:increment:a:3 pop launch:ncclDevKernel_Sum:a print:a"
    timeline = trace_timeline(cuda, "-o", "r", *cuda_script(script))
    arrows = timeline.arrows
    launched = [(a, b) for a, b in arrows if b.name == "increment"]
    assert len(launched) == 3
    assert [a.name for a, b in arrows if b in [call for call, _ in launched]] == ["step"] * 3
    (collective,) = [x for x in timeline.slices if x.track.endswith(" communication") and x.args]
    assert collective.name == "ncclDevKernel_Sum"
    assert trace_timeline(cuda, "-i", "r").events == timeline.events


def test_a_trace_without_kernels_calls_no_device_idle(cuda):
    timeline = trace_timeline(cuda, "--trace-kinds=fill", *cuda_script("alloc:a alloc:b sync"))
    assert [x["cat"] for x in timeline.of("X")].count("fill") == 2
    assert timeline.about["overlap"] == []


def test_an_opencl_program_has_arrows_and_no_gauges(pocl):
    timeline = trace_timeline(pocl, *opencl_script("launch:increment:64:64:2 sync"))
    assert arrow_names(timeline).count(("clEnqueueNDRangeKernel", "increment")) == 2
    assert not timeline.counters and "no management library" in timeline.absent["Power"]


def test_memory_is_followed_by_its_kind(double):
    script = "alloc:a:device:4096 alloc:b:device:8192 alloc:m:managed:65536 free:a free:m free:b"
    timeline = trace_timeline(double, *cuda_script(script))
    assert timeline.allocated == {
        "Device memory allocated": [4096, 12288, 8192, 0],
        "Managed memory allocated": [65536, 0],
    }


def test_memory_is_counted_anew_after_a_pause(double):
    turn = "profiler:start alloc:a:device:8192 launch:increment:a sync profiler:stop free:a "
    timeline = trace_timeline(double, "--profile-from-start=no", *cuda_script(turn * 3))
    assert max(timeline.allocated["Device memory allocated"]) == 8192


def test_a_context_takes_its_memory_along(double):
    script = "alloc:a:device:4096 context:1 alloc:b:device:8192 destroy:1"
    timeline = trace_timeline(double, *cuda_script(script))
    assert timeline.allocated["Device memory allocated"] == [4096, 12288, 4096]


def test_opencl_buffers_are_followed(pocl):
    timeline = trace_timeline(pocl, *opencl_script("launch:increment:64:64:2 sync"))
    assert timeline.allocated["Device memory allocated"][0] == 16384


MIGRATING = "alloc:m:managed:4194304 sync write:m:1 launch:increment:m sync free:m"


@pytest.mark.parametrize(
    "script", [MIGRATING, f"{MIGRATING} profiler:stop sleep:20 {MIGRATING}"], ids=["all", "stopped"]
)
def test_a_migration_is_a_copy(cuda, script):
    timeline = trace_timeline(cuda, *cuda_script(script))
    moved = [x.args["bytes"] for x in timeline.slices if x.name == "migration, host to device"]
    assert sum(moved) == 4194304 and timeline.track("Migrations")


def test_a_trace_is_whole_without_migrations(double):
    run = double.acu("--trace", *cuda_script(MIGRATING), env={"DOUBLE_FAULT": "no_migrations"})
    assert run.status == 0 and "WARNING" not in run.err
    assert "Migrations of managed memory are not traced" in run.out + run.err
    assert "increment" in run.out and "migration," not in run.out


@pytest.mark.parametrize("steps, expected", [(5, 5), (2, 0)])
def test_repeated_launches_are_iterations(cuda, steps, expected):
    script = "alloc:a " + "launch:increment_global:a launch:increment:a:3 " * steps + "sync"
    timeline = trace_timeline(cuda, *cuda_script(script))
    found = timeline.track("Iterations")
    assert [name for name, *_ in found] == [f"Iteration {i + 1}" for i in range(expected)]
    starts = sorted(x.start for x in timeline.slices if x.name.startswith("increment"))
    assert [start for _, start, _ in found] == starts[::4][:expected]


def test_a_kernel_around_the_loop_is_no_iteration(double):
    steps = "launch:increment_global:a launch:increment:a:3 " * 20
    script = f"alloc:a launch:advance:a:5 {steps} launch:advance:a sync"
    assert len(trace_timeline(double, *cuda_script(script)).track("Iterations")) == 19
