"""--live on the doubles. A thread reads 4 bytes there, and a warp executes 12 instructions."""

import csv
import json
import os
import shlex
import signal

import pytest
from driver_programs import program
from harness import ACU, cuda_script, finish, needs_plain_build, opencl_script
from python_programs import environment
from replay_checks import INPUT
from service import wait_until

READ = "dram__bytes_read.sum"
INSTRUCTIONS = "cu__inst_executed.sum"
OCCUPANCY = "cu__warps_active.avg.pct_of_peak_sustained_active"
RESOLUTION = "live__resolution.pct"
ESTIMATED_FROM = "live__estimated_from.sum"
THREADS = 16384
ARRAY = f"alloc:a:device:{4 * THREADS}"
LAUNCH = "launch:increment:a sync sleep:1"
LAUNCHES = f"{LAUNCH} " * 300
# Bursts of 0.4 s hold a short program whole, even on a machine that is busy.
LONG_BURSTS = "--pm-sampling-interval=100000"
ALLOWED = "[access]\ndevice-counters = 1001\n"


def live(machine, script, *options, env=None):
    run = machine.acu("--live", "-f", "-o", "r", *options, *cuda_script(script), env=env)
    assert run.status == 0, run.err
    return run


def launches(machine, *options):
    (report,) = json.loads(machine.acu("-i", "r", "--json", *options).out)["reports"]
    return [
        {name: row.get("value", row.get("absent")) for name, row in kernel["metrics"].items()}
        for kernel in report["kernels"]
    ]


def test_each_launch_runs_once_and_has_its_counts(double):
    run = live(double, f"{ARRAY} {LAUNCH} {LAUNCH} {LAUNCH} print:a", LONG_BURSTS)
    assert run.said == ["a = 3"] and "Profiling" not in run.err
    found = launches(double)
    assert [x[READ] for x in found] == pytest.approx([4 * THREADS] * 3)
    assert [x[INSTRUCTIONS] for x in found] == pytest.approx([12 * THREADS / 32] * 3)
    assert [x[OCCUPANCY] for x in found] == pytest.approx([25] * 3)
    assert [(x[RESOLUTION], x[ESTIMATED_FROM]) for x in found] == [(100, 0)] * 3
    assert "3 launches have values of their own" in run.err


def test_a_rate_is_over_the_launch_s_own_duration(double):
    live(double, f"{ARRAY} {LAUNCH}", LONG_BURSTS)
    (launch,) = launches(double)
    per_ns = 4 * THREADS / launch["ppu__time_duration.sum"]
    assert launch["dram__bytes.sum.per_second"] == pytest.approx(1e9 * per_ns)
    dram_pct = launch["ppu__dram_throughput.avg.pct_of_peak_sustained_elapsed"]
    assert dram_pct == pytest.approx(100 * per_ns / 128)


def test_launches_between_bursts_get_their_kernel_s_estimate(double):
    live(double, f"{ARRAY} {LAUNCHES}")
    found = launches(double)
    assert {x[ESTIMATED_FROM] > 0 for x in found} == {False, True}
    assert [x[READ] for x in found] == pytest.approx([4 * THREADS] * len(found), rel=0.001)
    assert "Built from: " in double.acu("-i", "r").out


def test_a_launch_that_no_burst_held_has_the_reason(double):
    live(double, f"{ARRAY} alloc:b {LAUNCH} sleep:1200 launch:advance:b sync", LONG_BURSTS)
    reason = launches(double)[1][READ]
    assert "no burst of samples held it" in reason and "run more steps" in reason


def test_later_launches_have_no_callback_and_sampling_resumes_after_a_pause(double):
    script = f"{ARRAY} {LAUNCH} sleep:1200 " + "launch:advance:a sync sleep:20 " * 50
    live(double, script, LONG_BURSTS, env={"DOUBLE_SWITCH_LOG": "switches"})
    assert (double.folder / "switches").read_text().startswith("10")
    assert pytest.approx(4 * THREADS) in [x[READ] for x in launches(double, "-k", "advance")]


def test_no_burst_is_missed_once_the_program_has_left_the_device(double):
    script = f"{ARRAY} {LAUNCH} sleep:1200 launch:increment:a destroy:0 sleep:300"
    assert "samples are missing" not in live(double, script, LONG_BURSTS).err


def test_launches_that_always_overlap_get_no_values(double):
    graph = "stream:1 graph:begin launch:increment:a launch:advance:a graph:end"
    live(double, f"{ARRAY} {graph} " + "graph:launch:1 sync sleep:1 " * 4, LONG_BURSTS)
    found = launches(double)
    assert len(found) == 8 and all("beside other work" in x[READ] for x in found)


def test_a_graph_s_node_has_its_counts(double):
    graph = "stream:1 graph:begin launch:increment:a graph:end"
    live(double, f"{ARRAY} {graph} graph:launch:1 sync", LONG_BURSTS)
    assert [x[READ] for x in launches(double)] == pytest.approx([4 * THREADS])


def test_samples_of_a_skewed_clock_are_moved_to_their_launches(double):
    script = f"{ARRAY} {LAUNCHES}"
    live(double, script, env={"DOUBLE_CLOCK_SKEW_NS": "30000"})
    found = [x[READ] for x in launches(double)]
    assert found == pytest.approx([4 * THREADS] * len(found), rel=0.03)


def test_a_burst_begins_with_the_profiler_s_start(double):
    script = f"{ARRAY} {LAUNCH} sleep:100 profiler:start {LAUNCH} profiler:stop {LAUNCH}"
    live(double, script, LONG_BURSTS, "--profile-from-start=no")
    assert [(x[READ], x[ESTIMATED_FROM]) for x in launches(double)] == [
        (pytest.approx(4 * THREADS), 0)
    ]


def test_a_metric_that_cannot_be_sampled_says_so(double):
    others = ["sm__throughput.avg.pct_of_peak_sustained_elapsed", "pcie__read_bytes.sum"]
    live(double, f"{ARRAY} {LAUNCH}", LONG_BURSTS, "--metrics=" + ",".join(others))
    (launch,) = launches(double)
    assert [launch[name] for name in others] == ["acud cannot sample it", 0]


def test_filters_narrow_the_pages(double):
    script = f"{ARRAY} {LAUNCH} launch:advance:a sync sleep:1 {LAUNCH}"
    run = live(double, script, LONG_BURSTS, "-k", "increment", "-s", "1", "--csv", "--page=raw")
    (row,) = csv.DictReader(run.out.splitlines())
    assert row["ID"] == "2" and len(launches(double)) == 3


def test_the_report_is_a_trace_too(double):
    live(double, f"{ARRAY} {LAUNCH} {LAUNCH}", "--timeline=t.json")
    events = json.loads((double.folder / "t.json").read_text())["traceEvents"]
    assert sum(x.get("cat") == "kernel" and x["ph"] == "X" for x in events) == 2
    assert any(x.get("cat") == "burst" for x in events)
    assert "increment" in double.acu("-i", "r", "--page=summary").out
    overview = json.loads(double.acu("-i", "r", "--page=overview", "--json").out)
    assert (overview["kind"], overview["launches"]) == ("live", 2) and overview["time"]


def test_the_timeline_has_a_track_for_each_rate(double):
    live(double, f"{ARRAY} {LAUNCHES}", "--timeline=t.json")
    events = json.loads((double.folder / "t.json").read_text())["traceEvents"]
    rates = [x["args"] for x in events if x["name"] == "dram__bytes.sum.per_second"]
    peak = max(x["byte/second"] for x in rates)
    assert peak == pytest.approx(1e9 * 4 * THREADS / (THREADS + 1000), rel=0.001)


def test_two_live_reports_compare(double):
    live(double, f"{ARRAY} {LAUNCH}", LONG_BURSTS)
    (double.folder / "r.acurep").rename(double.folder / "before.acurep")
    live(double, f"{ARRAY} {LAUNCH}", LONG_BURSTS)
    run = double.acu("--diff", "before", "r", f"--fail-if={READ}>+1%")
    assert run.status == 0 and "increment" in run.out, run.err


def test_the_service_samples_for_a_user_with_no_privilege(double, serve):
    user = serve(double, ALLOWED, DOUBLE_FAULT="admin_only").user(1001)
    live(user, f"{ARRAY} {LAUNCH}", LONG_BURSTS)
    assert [x[READ] for x in launches(user)] == pytest.approx([4 * THREADS])


def test_a_user_without_the_right_gets_the_trace_and_the_reason(double, serve):
    user = serve(double, ALLOWED).user(1002)
    assert "read device-wide counters" in live(user, f"{ARRAY} {LAUNCH}").err
    (launch,) = launches(user)
    assert launch["ppu__time_duration.sum"] > 0 and "device-wide" in launch[READ]


def test_no_sample_leaves_acud_beside_another_user(double, serve):
    service = serve(double, ALLOWED)
    user = service.user(1001)
    script = cuda_script(f"{ARRAY} {LAUNCH} say:up wait")
    process = user.start(ACU, "--live", LONG_BURSTS, "-o", "r", *script)
    assert process.stdout.readline() == "up\n"
    neighbour = service.user(1002).start(*cuda_script("alloc:a say:up wait"))
    assert neighbour.stdout.readline() == "up\n"
    wait_until(lambda: "samples withheld" in service.log)
    assert "bursts of samples are missing: another user" in finish(process, "\n").err
    finish(neighbour, "\n")
    assert "another user" in launches(user)[0][READ]


@pytest.mark.parametrize("fault, reason", [("overflow", "overflowed"), ("mute_unit", "no samples")])
def test_lost_bursts_are_counted(double, fault, reason):
    run = live(double, f"{ARRAY} {LAUNCH} print:a", env={"DOUBLE_FAULT": fault})
    assert run.said == ["a = 1"] and "1 of 1 bursts of samples are missing" in run.err
    assert reason in launches(double)[0][READ]


def test_a_stopped_acud_does_not_stall_the_launches(double, serve):
    service = serve(double, ALLOWED)
    script = cuda_script(f"{ARRAY} {LAUNCH} wait launch:increment:a:500 print:a wait")
    process = service.user(1001).start(ACU, "--live", "-o", "r", *script)
    assert process.stdout.readline().startswith("waiting")
    os.kill(service.process.pid, signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    said = process.stdout.readline()
    os.kill(service.process.pid, signal.SIGCONT)
    assert said == "a = 501\n" and finish(process, "\n").status == 0


def test_an_idle_session_gives_the_counters_to_a_profile(double, serve):
    user = serve(double, ALLOWED).user(1001)
    process = user.start(ACU, "--live", "-o", "r", *cuda_script(f"{ARRAY} {LAUNCH} say:up wait"))
    assert process.stdout.readline() == "up\n"
    run = user.acu(f"--metrics={INPUT}", *cuda_script(f"{ARRAY} launch:increment:a:2 sync"))
    assert [kernel.values.get(INPUT) for kernel in run.kernels] == [0, 1], run.err
    assert finish(process, "\n").status == 0


def test_a_back_end_without_samples_gives_durations(pocl):
    run = pocl.acu("--live", "-o", "r", *opencl_script("launch:increment sync"))
    assert run.status == 0 and "has no device-wide counters" in run.err
    assert launches(pocl)[0]["ppu__time_duration.sum"] > 0


@pytest.mark.parametrize("chip", ["GA102", "AD102", "GB100", "GB202"])
def test_the_live_set_fits_one_pass_on_other_chips(double, chip):
    live(double, f"{ARRAY} {LAUNCH}", LONG_BURSTS, env={"DOUBLE_CHIP": chip})
    (launch,) = launches(double)
    assert {name: why for name, why in launch.items() if "live counters" in str(why)} == {}


def test_a_profile_says_that_only_live_reports_have_a_resolution(double):
    run = double.acu("-o", "r", "--section=Live", *cuda_script(f"{ARRAY} {LAUNCH}"))
    assert run.status == 0 and launches(double)[0][RESOLUTION] == "only --live gives it"


LARGE_LAUNCH = """
def launch_threads(name, threads):
    launch(name, gpu.array, blocks=threads // 1000, threads=1000)
"""
STEADY = """
for _ in range(400):
    launch_threads("increment", 16000)
    call("cuCtxSynchronize")
    time.sleep(0.01)
"""
CAPTURING = """
stream = new("cuStreamCreate", 1)
call("cuStreamBeginCapture_v2", stream, 2)
for _ in range(40):
    launch_threads("read_once", 20_000_000)
    time.sleep(0.02)
time.sleep(3)
call("cuStreamEndCapture", stream, byref(c_void_p()))
call("cuCtxSynchronize")
"""


@needs_plain_build
def test_no_launch_gets_the_counts_of_a_process_whose_trace_comes_late(double):
    both = " & ".join(shlex.join(program(LARGE_LAUNCH + x)) for x in (STEADY, CAPTURING))
    options = "--live", LONG_BURSTS, "-o", "r", "sh", "-c", f"{both}; wait"
    assert double.acu(*options, env=environment(double, DOUBLE_EAGER="1")).status == 0
    read = [x[READ] for x in launches(double, "-k", "increment")]
    assert len(read) == 400 and max(x for x in read if not isinstance(x, str)) < 2 * 4 * 16000


BESIDE_LONG_KERNEL = """
launch_threads("read_once", {seconds} * 1_000_000_000)
end = time.monotonic() + {seconds}
while time.monotonic() < end - 0.5:
    launch_threads("increment", 16000)
    call("cuCtxSynchronize")
    time.sleep(0.01)
"""


# Under this limit, the agent has no shared memory in which to say that a record is missing.
SMALL_FILES = ["prlimit", f"--fsize={3 << 20}"]


def run_beside_long_kernel(machine, seconds, ending="time.sleep(0.6)", prefix=()):
    source = LARGE_LAUNCH + BESIDE_LONG_KERNEL.format(seconds=seconds) + ending
    variables = environment(machine, DOUBLE_EAGER="1", DOUBLE_LATE_RECORDS="1")
    command = *prefix, ACU, "--live", LONG_BURSTS, "-o", "r", *program(source)
    run = machine.run(*command, env=variables)
    assert run.status == 0, run.err
    return run


@needs_plain_build
@pytest.mark.parametrize(
    "seconds, options, reason",
    [
        (8, {}, "beside other work"),
        (4, {"ending": "os._exit(0)"}, "or never"),
        (4, {"prefix": SMALL_FILES}, "beside other work"),
    ],
)
def test_no_launch_gets_the_counts_of_a_long_kernel_beside_it(double, seconds, options, reason):
    assert "seconds late" not in run_beside_long_kernel(double, seconds, **options).err
    read = [x[READ] for x in launches(double, "-k", "increment")]
    assert read and all(isinstance(x, str) for x in read)
    assert any(reason in x for x in read)


@needs_plain_build
def test_values_that_were_recorded_before_a_long_kernel_beside_them_get_a_warning(double):
    assert "may include its share" in run_beside_long_kernel(double, 8, prefix=SMALL_FILES).err


def test_a_launch_that_is_queued_across_the_end_of_a_burst_is_not_taken_to_read_nothing(double):
    live(double, f"{ARRAY} " + "launch:increment:a sleep:40 sync " * 60)
    values = [x[READ] for x in launches(double)]
    assert len(values) == 60
    assert all(isinstance(x, str) or x == pytest.approx(4 * THREADS, rel=0.001) for x in values)
