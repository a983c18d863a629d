"""acu --monitor: exact counts in acud's metrics, and a program that runs on whatever acud does."""

import os
import re
import shlex
import shutil
import signal
import socket

import pytest
from harness import ACU, BUILD, DOUBLES, cuda_script, finish, needs_plain_build, opencl_script
from monitored import LISTEN
from scrapes import fetch
from service import public, public_folder, wait_until
from sessions import resume

SUMMARY = {"ACU_MONITOR_SUMMARY": "1"}
AGENT = BUILD / "agent/libacu-agent.so"
ADVANCE = "void sample::advance<unsigned int, 1>(unsigned int*, unsigned long)"
ONE_LAUNCH = cuda_script("alloc:a launch:increment:a print:a")
USER = 1001


def dispatches(metrics, kernel="increment"):
    return metrics.value("acu_kernel_dispatches_total", kernel=kernel)


def dropped(metrics):
    return metrics.value("acu_kernel_dropped_dispatches_total")


def unfinished(metrics):
    return metrics.value("acu_kernel_unfinished_processes_total")


def said_once(run):
    assert run.status == 0, run.err
    (line,) = run.err.splitlines()
    return re.fullmatch(r"==\w+== acu in process \d+: (.*)", line)[1]


def start_until_wait(user, script, **environment):
    process = user.start(ACU, "--monitor", *cuda_script(script), env=environment)
    assert process.stdout.readline() == f"waiting {process.pid}\n"
    return process


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()
    return process.stdout.readline()


def test_cuda_dispatches_are_all_in_at_the_exit(cuda, serve):
    service = serve(cuda, LISTEN)
    script = """alloc:a profiler:start launch:increment:a:300 profiler:stop launch:advance:a:2
        stream:1 graph:begin launch:increment:a:3 graph:end graph:launch launch:increment:a:7"""
    run = service.user(USER).acu("--monitor", *cuda_script(script), env=SUMMARY)
    assert re.fullmatch(r"dispatches counted 312, dropped 0, flushes \d+\.", said_once(run))
    metrics = service.metrics()
    assert (dispatches(metrics), dispatches(metrics, ADVANCE), dropped(metrics)) == (310, 2, 0)
    seconds = metrics.value("acu_kernel_duration_seconds_total", kernel="increment")
    assert 310e-7 < seconds < 1


def test_a_job_counts_each_process_once_and_a_session_in_it_wins(cuda, serve):
    service = serve(cuda, LISTEN)
    program = cuda_script("alloc:a launch:increment:a:5 fork say:child join launch:increment:a")
    line = shlex.join(map(str, program))
    job = f"""eval "$({ACU} --monitor-environment)"
        {line} & {line}; wait; {ACU} --trace-kinds=kernel --csv {line}"""
    run = service.user(USER).run("sh", "-ec", job, env=SUMMARY)
    assert run.err.count("dispatches counted") == run.err.count("counted 6, dropped 0") == 2
    assert re.search(r'"?increment"?,[^,]+,[^,]+,"?6"?,', run.out), run
    assert dispatches(service.metrics()) == 12


def test_each_job_and_pod_has_series_of_its_own(double, serve):
    service = serve(double, LISTEN)
    step = {"SLURM_JOB_ID": "12", "SLURM_STEP_ID": "3"}
    pod = {"KUBERNETES_SERVICE_HOST": "none", "HOSTNAME": "train-0", "POD_NAMESPACE": "lab"}
    for count, variables in enumerate([step, step, pod, {"SLURM_JOB_ID": 'a"b'}], 1):
        script = cuda_script(f"alloc:a launch:increment:a:{count}")
        assert service.user(USER).acu("--monitor", *script, env=variables).status == 0
    page = fetch(service.address, "/metrics")
    assert re.findall(r'^acu_kernel_dispatches_total.*"increment"(.*)', page, re.M) == [
        ',slurm_job="12",slurm_step="3",pod=""} 3',
        ',slurm_job="",slurm_step="",pod="lab/train-0"} 3',
        "} 4",
    ]


def test_opencl_dispatches_are_counted(pocl, serve):
    service = serve(pocl, LISTEN)
    script = "launch:increment:4096:64:40 sync launch:increment:4096:32:2 print"
    run = service.user(USER).acu("--monitor", *opencl_script(script))
    assert (run.status, run.out, run.err) == (0, "data = 42\n", "")
    assert service.metrics().by("card", "acu_kernel_dispatches_total") == {"0": 42}
    wait_until(lambda: service.metrics().value("acud_sessions") == 0)
    assert unfinished(service.metrics()) == 0


def test_the_kernels_of_a_command_buffer_are_counted_without_time(pocl, serve):
    service = serve(pocl, LISTEN)
    script = "record:increment record:fixed record:increment play:3 native sync"
    run = service.user(USER).acu("--monitor", *opencl_script(script))
    assert "counted without their time" in said_once(run)
    metrics = service.metrics()
    assert [dispatches(metrics, x) for x in ("increment", "fixed", "native kernel")] == [6, 3, 1]
    assert metrics.value("acu_kernel_duration_seconds_total", kernel="fixed") == 0


def test_cards_that_cannot_be_profiled_keep_their_numbers(pocl, serve, request):
    only_nvml = public_folder()
    request.addfinalizer(lambda: shutil.rmtree(only_nvml))
    shutil.copy(DOUBLES / "libnvidia-ml.so.1", only_nvml)
    service = serve(pocl, LISTEN, LD_LIBRARY_PATH=only_nvml)
    run = service.user(USER).acu("--monitor", *opencl_script("launch:increment sync"))
    assert (run.status, run.err) == (0, "")
    assert service.metrics().by("card", "acu_kernel_dispatches_total") == {"2": 1}


def test_many_names_and_odd_ones_keep_their_durations(double, serve):
    service = serve(double, LISTEN)
    plain = [f"alias{number}" for number in range(100)]
    odd = {
        'alias "a\\b"\nc': 'alias "a\\b"\nc',
        os.fsdecode(b"alias\xff"): "alias\N{REPLACEMENT CHARACTER}",
        "alias" + "é" * 600: "alias" + "é" * 509,
    }
    launches = [f"launch:{name}:a:2" for name in [*plain, *odd]]
    user = service.user(USER)
    assert user.acu("--monitor", *cuda_script("alloc:a"), *launches).err == ""
    metrics = service.metrics()
    # The program's only device is the second that NVML lists.
    assert set(metrics.by("card", "acu_kernel_dispatches_total")) == {"1"}
    assert {dispatches(metrics, name) for name in [*plain, *odd.values()]} == {2}

    traced = user.acu("--trace", "--json", *cuda_script("alloc:a launch:increment:a"))
    duration_ns = int(re.search(r'"kind": ?"kernel".*?"total_ns": ?(\d+)', traced.out, re.S)[1])
    seconds = metrics.value("acu_kernel_duration_seconds_total", kernel="alias99")
    assert seconds == pytest.approx(2 * duration_ns / 1e9)


def test_the_flush_interval_says_when_counts_arrive(double, serve):
    service = serve(double, LISTEN)
    user = service.user(USER)
    slow = start_until_wait(
        user, "alloc:a launch:increment:a:10 wait", ACU_MONITOR_FLUSH_SECONDS="3600"
    )
    usual = start_until_wait(user, "alloc:a launch:increment:a launch:advance:a wait")
    wait_until(lambda: "advance" in service.metrics().text)
    assert dispatches(service.metrics()) == 1
    assert "(monitored) " in user.acu("--status").out
    assert finish(slow).err == finish(usual).err == ""
    assert dispatches(service.metrics()) == 11


@pytest.mark.parametrize("has_flushed", [False, True])
def test_a_process_that_ends_without_a_goodbye_is_counted(double, serve, has_flushed):
    service = serve(double, LISTEN)
    user = service.user(USER)
    for script in "alloc:a", "alloc:a launch:advance:a fork say:child join":
        assert user.acu("--monitor", *cuda_script(script)).status == 0
    wait_until(lambda: service.metrics().value("acud_sessions") == 0)
    assert unfinished(service.metrics()) == 0

    seconds = "1" if has_flushed else "3600"
    script = "alloc:a launch:increment:a wait"
    process = start_until_wait(user, script, ACU_MONITOR_FLUSH_SECONDS=seconds)
    wait_until(lambda: ("increment" in service.metrics().text) == has_flushed)
    process.kill()
    finish(process)
    wait_until(lambda: unfinished(service.metrics()) == 1)


def test_a_stalled_acud_costs_only_counted_drops(double, serve):
    service = serve(double, LISTEN)
    launches = 150_000
    script = f"alloc:a:device:4 wait launch:increment:a:{launches} print:a wait"
    process = start_until_wait(
        service.user(USER), script, ACU_MONITOR_BUFFER_BYTES=str(4 << 20), **SUMMARY
    )
    service.process.send_signal(signal.SIGSTOP)
    try:
        assert go_on(process) == f"a = {launches}\n"
    finally:
        service.process.send_signal(signal.SIGCONT)
    summary = said_once(finish(process))
    metrics = service.metrics()
    assert dropped(metrics) > 0 and dispatches(metrics) + dropped(metrics) == launches
    assert f"counted {dispatches(metrics):.0f}, dropped {dropped(metrics):.0f}," in summary


@needs_plain_build
def test_a_profiler_that_comes_second_is_turned_away(double, serve):
    service = serve(double, LISTEN)
    second = public(DOUBLES / "libsecond-profiler.so")
    program = cuda_script(f"alloc:a second-profiler:{second} launch:increment:a print:a")
    run = service.user(USER).acu("--monitor", "env", f"LD_PRELOAD={second}", *program)
    assert (run.err, run.said) == ("", ["subscribed 39", "a = 1"])
    assert dispatches(service.metrics()) == 1


def test_a_program_outlives_acud(double, serve):
    service = serve(double, LISTEN)
    process = start_until_wait(service.user(USER), "alloc:a wait launch:increment:a:3 print:a")
    assert service.stop() == 0
    run = finish(process)
    assert run.said == ["a = 3"]
    assert "The last dispatches may not be counted" in said_once(run)


def test_no_count_is_lost_or_doubled_across_restarts(double, serve):
    service = serve(double, LISTEN)
    busy = "launch:increment:a:50 sync sleep:10 " * 150
    script = f"alloc:a wait {busy} wait launch:advance:a:3 wait"
    jobs = [start_until_wait(service.user(USER + i), script, **SUMMARY) for i in range(2)]
    for job in jobs:
        resume(job)
    wait_until(lambda: "increment" in service.metrics().text)
    for is_down in False, True:
        service.process.terminate()
        assert service.process.wait() == 0
        for job in jobs * is_down:
            job.stdout.readline()
            go_on(job)
        service.start()
    for job in jobs:
        assert re.fullmatch(r"dispatches counted 7503, dropped 0, .*\d\.", said_once(finish(job)))
    metrics = service.metrics()
    assert (dispatches(metrics), dispatches(metrics, ADVANCE)) == (15000, 6)
    assert (dropped(metrics), unfinished(metrics)) == (0, 0)


def test_a_job_comes_back_after_a_crash(double, serve):
    service = serve(double, LISTEN)
    job = start_until_wait(service.user(USER), "alloc:a wait launch:increment:a:3")
    service.process.kill()
    service.process.wait()
    service.start()
    assert finish(job).err == "" and dispatches(service.metrics()) == 3


def test_bad_values_are_named_and_the_defaults_used(double, serve):
    service = serve(double, LISTEN)
    bad = {"FLUSH_SECONDS": "0", "BUFFER_BYTES": "8388608\nB", "SUMMARY": "yes"}
    environment = {f"ACU_MONITOR_{name}": value for name, value in bad.items()}
    run = service.user(USER).acu("--monitor", *ONE_LAUNCH, env=environment)
    assert [line.split(": ACU_MONITOR_")[1] for line in run.err.splitlines()] == [
        "FLUSH_SECONDS takes a whole number from 1 to 3600, not '0'; it is taken as 1.",
        "BUFFER_BYTES takes a whole number from 4194304 to 67108864, not '8388608?B'; "
        "it is taken as 33554432.",
        "SUMMARY takes a whole number from 0 to 1, not 'yes'; it is taken as 0.",
    ]
    assert dispatches(service.metrics()) == 1


def test_a_program_can_be_exempted(double, serve):
    service = serve(double, LISTEN)
    for value in "0", "no", "OFF", "false", "1":
        run = service.user(USER).acu("--monitor", "env", f"ACU_MONITOR={value}", *ONE_LAUNCH)
        assert run.said == ["a = 1"]
    assert dispatches(service.metrics()) == 1


def test_a_refusal_is_passed_on(double, serve):
    assert "metrics" in said_once(serve(double).user(USER).acu("--monitor", *ONE_LAUNCH))


def test_monitored_processes_have_limits_of_their_own(double, serve):
    limits = "[limits]\nsessions-per-user = 1\nmonitored-processes-per-user = 8"
    service = serve(double, LISTEN + limits)
    user = service.user(USER)
    script = cuda_script("alloc:a launch:increment:a wait")
    burst = [user.start(ACU, "--monitor", *script) for _ in range(8)]
    for process in burst:
        process.stdout.readline()
    assert user.acu("--status").out.count(" monitored ") == 8
    assert user.acu(*ONE_LAUNCH).status == 0

    run = user.acu("--monitor", *ONE_LAUNCH)
    assert "monitored-processes-per-user" in said_once(run) and run.said == ["a = 1"]
    assert {finish(process).err for process in burst} == {""}
    metrics = service.metrics()
    assert (dispatches(metrics), metrics.value("acu_kernel_uncounted_processes_total")) == (8, 1)


def test_a_strangers_socket_is_not_used(double, serve):
    service = serve(double)
    path = service.shared / "stranger.sock"
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.bind(str(path))
        path.chmod(0o777)
        os.seteuid(USER + 1)
        try:
            stranger.listen()
        finally:
            os.seteuid(0)
        run = service.user(USER).acu("--monitor", *ONE_LAUNCH, env={"ACU_SOCKET": str(path)})
    assert f"is served by uid {USER + 1}" in said_once(run) and run.said == ["a = 1"]


@pytest.mark.parametrize(
    "path, cause", [("none", "asks for no service"), ("absent.sock", "No such file")]
)
def test_without_acud_the_program_runs_on(double, path, cause):
    run = double.acu("--monitor", *ONE_LAUNCH, env={"ACU_SOCKET": path, **SUMMARY})
    assert cause in said_once(run) and run.said == ["a = 1"]


def test_a_warning_that_nobody_reads_does_not_end_the_program(double):
    reader, writer = os.pipe()
    os.close(reader)
    run = double.acu("--monitor", *ONE_LAUNCH, stderr=writer)
    os.close(writer)
    assert (run.status, run.said) == (0, ["a = 1"])


def test_the_environment_keeps_other_layers_and_names_what_it_replaces(double):
    line = f'eval "$({ACU} --monitor-environment)"'
    layers = "/it's $a.so:/old/libacu-agent.so"
    run = double.run(
        *("sh", "-c", f"{line}; {line}; printenv OPENCL_LAYERS CUDA_INJECTION64_PATH"),
        env={"OPENCL_LAYERS": layers, "CUDA_INJECTION64_PATH": "/other.so"},
    )
    assert run.out.splitlines() == [f"{AGENT}:/it's $a.so", str(AGENT)]
    assert run.err.count("CUDA_INJECTION64_PATH was set to /other.so") == 1


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("--monitor -o r true", 2, "--export cannot be used with --monitor,"),
        ("--trace --monitor-environment", 2, "--trace cannot be used with --monitor-environment"),
        ("--monitor-environment true", 2, "runs no program"),
        ("--monitor", 2, "No program"),
        ("--monitor ./absent", 127, "Cannot run ./absent"),
    ],
)
def test_what_makes_no_sense_is_refused(double, arguments, status, message):
    run = double.acu(*arguments.split())
    assert run.status == status and message in run.error
