"""--pid traces a running process, which goes on as if nothing had happened."""

import contextlib
import json
import os
import select
import signal
import sys
import time
from pathlib import Path

import pytest
from attaching import SERVER, ask, attach, kernels_of, serving
from harness import ACU, TIMEOUT, WORKLOADS, cuda_script, finish, needs_plain_build
from monitored import LISTEN
from python_programs import environment
from service import wait_until

DISPATCHES = "acu_kernel_dispatches_total"


@contextlib.contextmanager
def waiting(machine, *launcher):
    """It is sanitized if acu is."""
    script = cuda_script("alloc:a launch:increment:a sync wait launch:increment:a print:a")
    process = machine.start(*launcher, *script, env={"DOUBLE_THREAD": "1"})
    assert process.stdout.readline().startswith("waiting")
    try:
        yield process
    finally:
        run = finish(process, "\n")
    assert (run.status, run.out) == (0, "a = 2\n"), run.err


def thread_names(process):
    return [(x / "comm").read_text().strip() for x in Path(f"/proc/{process.pid}/task").iterdir()]


@needs_plain_build
def test_a_server_and_its_worker_are_traced(cuda):
    with serving(cuda, *SERVER, "worker") as server:
        run = attach(cuda, server, seconds=0.5)
        assert run.status == 0 and "Attached to 2 processes" in run.err, run.err
        assert "WARNING" not in run.err and f"Process {server.pid} runs on" in run.err
        kernels = kernels_of(cuda)
        assert len({x["pid"] for x in kernels}) == 2
        assert {bool(x.get("in_graph")) for x in kernels} == {False, True}
        unsaved = cuda.acu(f"--pid={server.pid}", "--duration=0.3", "--page=overview")
        assert f"--pid {server.pid} --duration" in unsaved.out
        assert "Start-up" not in unsaved.out
        assert attach(cuda, server, "--target-processes=application-only").status == 0
        assert {x["pid"] for x in kernels_of(cuda)} == {server.pid}


@needs_plain_build
def test_cupti_and_its_callbacks_stay_after_an_attachment_and_its_threads_go(double):
    with serving(double, DOUBLE_SWITCH_LOG="switches") as server:
        for _ in range(4):
            assert attach(double, server).status == 0 and kernels_of(double)
            ask(server)
        assert not (double.folder / "finalized").exists()
        wait_until(lambda: thread_names(server).count("acu-agent") == 2)
        assert (double.folder / "switches").read_text() == "1"


@needs_plain_build
def test_live_counters_of_a_running_process(double):
    with serving(double) as server:
        run = attach(double, server, "--live", "--pm-sampling-interval=100000", seconds=1)
        assert run.status == 0 and "WARNING" not in run.err, run.err
        (report,) = json.loads(double.acu("-i", "r", "--json").out)["reports"]
        values = [x["metrics"]["dram__bytes_read.sum"].get("value") for x in report["kernels"]]
        assert pytest.approx(4 * 64) in values


@needs_plain_build
def test_a_capture_that_began_before_is_left_to_end(cuda):
    with serving(cuda, CAPTURE_SECONDS="2") as server:
        time.sleep(0.2)
        assert attach(cuda, server).status == 0 and kernels_of(cuda)


@needs_plain_build
def test_records_go_off_only_between_captures(double):
    with serving(double, CAPTURE_SECONDS="0.4", DOUBLE_FAULT="stop_spoils_capture") as server:
        assert attach(double, server, seconds=0.2).status == 0 and kernels_of(double)
        ask(server)


@needs_plain_build
def test_a_launch_that_is_in_progress_at_the_end_keeps_its_record(double):
    with serving(double, DOUBLE_FAULT="launch_beside_stop") as server:
        assert "WARNING" not in attach(double, server).err
        assert [x["name"] for x in kernels_of(double)].count("last") == 1


TWO_CAPTURES = """
import ctypes, threading, time
import devices
gpu, function, results = devices.Cuda(), ctypes.c_void_p(), []
gpu.call("cuModuleGetFunction", ctypes.byref(function), gpu.module, b"increment")
count = ctypes.c_size_t(devices.BLOCK)
arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, (gpu.array, count)))
has_begun = threading.Barrier(3)

def capture(launches):
    stream, graph = ctypes.c_void_p(), ctypes.c_void_p()
    gpu.call("cuCtxSetCurrent", gpu.context)
    gpu.call("cuStreamCreate", ctypes.byref(stream), 1)
    gpu.call("cuStreamBeginCapture_v2", stream, 1)
    has_begun.wait()
    for _ in range(launches):
        gpu.call("cuLaunchKernel", function, 1, 1, 1, 64, 1, 1, 0, stream, arguments, None)
        time.sleep(0.1)
    gpu.call("cuStreamEndCapture", stream, ctypes.byref(graph))

for launches in 15, 30:
    threading.Thread(target=capture, args=[launches]).start()
    time.sleep(0.05)
has_begun.wait()
print("up", flush=True)
open(0).read()
"""


@needs_plain_build
def test_so_are_two_that_overlap(cuda):
    with serving(cuda, sys.executable, "-c", TWO_CAPTURES) as server:
        assert "Attached to 1 process" in attach(cuda, server).err


@needs_plain_build
def test_migrations_are_asked_for_as_the_memory_may_be_from_before(double):
    with serving(double, DOUBLE_FAULT="no_migrations") as server:
        assert "Migrations of managed memory are not traced" in attach(double, server).err


HELD_BACK = """
import ctypes, devices, sys
gpu, held, other, flag = devices.Cuda(), *(ctypes.c_void_p() for _ in range(3))
for stream in held, other:
    gpu.call("cuStreamCreate", ctypes.byref(stream), 1)
gpu.call("cuMemHostAlloc", ctypes.byref(flag), ctypes.c_size_t(4), 2)
word = ctypes.c_uint.from_address(flag.value)
word.value = 0
gpu.call("cuStreamWaitValue32_v2", held, flag, 1, 1)
print("up", flush=True)
is_asked = sys.stdin.readline()
gpu.call("cuStreamSynchronize", other)
word.value = 1
gpu.call("cuStreamSynchronize", held)
if is_asked:
    print("released", flush=True)
sys.stdin.read()
"""


@needs_plain_build
def test_an_attachment_ends_while_older_work_waits_for_the_host(double):
    """A real CUPTI would wait for that work as it starts."""
    with serving(double, sys.executable, "-c", HELD_BACK) as server:
        assert "Attached to 1 process" in attach(double, server).err


@needs_plain_build
def test_a_process_can_release_such_work_while_cupti_waits_for_it(cuda):
    with serving(cuda, sys.executable, "-c", HELD_BACK) as server:
        acu = start_attaching(cuda, server)
        time.sleep(0.5)
        assert ask(server) == "released\n"
        assert "cannot be attached" not in finish(acu).err


def start_attaching(machine, server, *options):
    """Returns acu once the agent has begun to look for captures."""
    acu = machine.start(ACU, "-f", "-o", "r", f"--pid={server.pid}", "--duration=0.3", *options)
    while "Connected to process" not in acu.stderr.readline():
        assert acu.poll() is None
    return acu


LOADING = f"""
import ctypes, devices
gpu = devices.Cuda()
print("up", flush=True)
input()
ctypes.CDLL("{WORKLOADS}/libbusy.so")
print("ok", flush=True)
open(0).read()
"""


@needs_plain_build
def test_a_library_s_constructor_may_call_the_driver_as_the_trace_begins(cuda):
    with serving(cuda, sys.executable, "-c", LOADING) as server:
        acu = start_attaching(cuda, server, "--callers=yes")
        time.sleep(0.5)
        print(file=server.stdin, flush=True)
        assert "Attached to 1 process" in finish(acu).err
        assert server.stdout.readline() == "ok\n"


@needs_plain_build
def test_an_acu_that_is_stopped_as_the_trace_begins_stops_nothing_else(double):
    with serving(double, DOUBLE_FAULT="no_migrations") as server:
        acu = start_attaching(double, server)
        acu.send_signal(signal.SIGSTOP)
        try:
            time.sleep(1.5)
            print(file=server.stdin, flush=True)
            assert select.select([server.stdout], [], [], TIMEOUT)[0]
        finally:
            acu.send_signal(signal.SIGCONT)
        assert server.stdout.readline() == "ok\n" and finish(acu).status == 0


@needs_plain_build
def test_a_process_whose_trace_never_begins_makes_the_report_partial(double, serve):
    service = serve(double, LISTEN)
    user = service.user(0)
    with serving(user, ACU, "--monitor", *SERVER, "worker") as server:
        wait_until(lambda: len(service.workers(0)) == 2)
        stalled = service.workers(0)[0]
        os.kill(stalled, signal.SIGSTOP)
        try:
            acu = start_attaching(user, server)
            acu.send_signal(signal.SIGINT)
            finish(acu)
        finally:
            os.kill(stalled, signal.SIGCONT)
    assert "before its trace began" in user.acu("-i", "r").err


@needs_plain_build
def test_a_restart_of_acud_ends_the_attachment_and_the_counts_come_back(double, serve):
    service = serve(double, LISTEN)
    user = service.user(0)
    server = user.start(ACU, "--monitor", *SERVER, env=environment(user, DOUBLE_THREAD="1"))
    assert server.stdout.readline() == "up\n"
    acu = user.start(ACU, "-o", "r", f"--pid={server.pid}")
    while "Attached" not in acu.stderr.readline():
        assert acu.poll() is None
    service.stop()
    assert "acud has ended the session" in finish(acu).err
    service.start()
    wait_until(lambda: service.metrics().value(DISPATCHES, kernel="increment"))
    assert finish(server).status == 0


@needs_plain_build
def test_killing_acu_at_any_time_harms_nothing(cuda):
    for delays in [0.004 * i for i in range(12)], [0.3, 0.8, 1.2, 1.5]:
        with serving(cuda) as server:
            for delay in delays:
                acu = cuda.start(ACU, f"--pid={server.pid}", "--duration=0.3")
                time.sleep(delay)
                acu.kill()
                finish(acu)
                ask(server)
            deadline = time.monotonic() + TIMEOUT
            while "another acu has it" in (run := attach(cuda, server)).err:
                assert time.monotonic() < deadline
            assert run.status == 0 and kernels_of(cuda), run.err


@needs_plain_build
@pytest.mark.parametrize("step", ["SEIZE", "INTERRUPT", "GETREGS", "SETREGS"])
def test_acu_may_die_after_any_step_of_the_injection(double, step):
    with serving(double) as server:
        preload = {"LD_PRELOAD": "libfatal-ptrace.so", "DOUBLE_DIE_AFTER": step}
        assert double.acu(f"--pid={server.pid}", env=preload).status == -signal.SIGKILL
        ask(server)
        assert attach(double, server).status == 0


@needs_plain_build
def test_without_a_duration_it_ends_at_an_interrupt_or_with_the_process(double):
    with serving(double) as server:
        for is_interrupted in True, False:
            # A script's background job starts with SIGINT ignored.
            acu = double.start("env", "--ignore-signal=INT", ACU, "-fo", "r", f"--pid={server.pid}")
            while "Attached" not in acu.stderr.readline():
                assert acu.poll() is None
            assert "another acu has it" in attach(double, server, "-o", "other").error
            time.sleep(0.1)
            if is_interrupted:
                acu.send_signal(signal.SIGINT)
            else:
                server.stdin.close()
                server.stdin = None
            assert finish(acu).status == 0 and kernels_of(double)


@needs_plain_build
def test_a_process_that_dies_as_its_trace_ends_is_not_said_to_run_on(double):
    server = double.start(*SERVER, env=environment(double, DOUBLE_THREAD="1"))
    assert server.stdout.readline() == "up\n"
    acu = double.start(ACU, "-o", "r", f"--pid={server.pid}", "--duration=1")
    while "Attached" not in acu.stderr.readline():
        assert acu.poll() is None
    server.send_signal(signal.SIGSTOP)
    time.sleep(1.5)
    server.kill()
    finish(server)
    err = finish(acu).err
    assert f"process {server.pid} has ended" in err and "without finishing its trace" in err


@needs_plain_build
def test_a_monitored_process_needs_no_ptrace_and_is_counted_again(double, serve):
    service = serve(double, LISTEN)
    user = service.user(0)
    with serving(user, ACU, "--monitor", *SERVER) as server:
        for _ in range(10):
            options = f"--pid={server.pid}", "--duration=0.05", "-f", "-o", "r"
            preload = {"LD_PRELOAD": "libfatal-ptrace.so", "DOUBLE_DIE_AFTER": "SEIZE"}
            assert user.acu(*options, env=preload).status == 0 and kernels_of(user)
        before = service.metrics().value(DISPATCHES, kernel="increment")
        wait_until(lambda: service.metrics().value(DISPATCHES, kernel="increment") > before + 100)
        assert service.metrics().value("acu_kernel_unfinished_processes_total") == 0
        assert not (user.folder / "finalized").exists()


def test_an_idle_process_gives_an_empty_trace(double):
    with waiting(double) as process:
        run = attach(double, process, seconds=0.1)
        assert run.status == 3 and "No device work was seen" in run.err


def test_a_process_that_has_not_started_cuda_is_left_alone(double):
    process = double.start("sleep", "100")
    assert "has not started CUDA" in attach(double, process).error
    assert thread_names(process) == ["sleep"] and not (double.folder / "r.acurep").exists()
    process.kill()
    finish(process)
    assert f"There is no process {process.pid}" in attach(double, process).error


@needs_plain_build
def test_so_is_one_that_has_only_loaded_the_driver(double):
    program = "import ctypes; ctypes.CDLL('libcuda.so.1'); print('up', flush=True); open(0).read()"
    with serving(double, sys.executable, "-c", program) as process:
        assert "has not started CUDA" in attach(double, process).error
        assert len(thread_names(process)) == 1


FILTERED = """
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
allow_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
NO_NEW_PRIVILEGES, SECCOMP, FILTER = 38, 22, 2
assert not libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0)
assert not libc.prctl(SECCOMP, FILTER, struct.pack("HP", 1, ctypes.addressof(allow_all)), 0, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_a_process_with_a_seccomp_filter_is_left_alone(double):
    with waiting(double, sys.executable, "-c", FILTERED) as process:
        assert "seccomp filter" in attach(double, process).error
        assert "acu-agent" not in thread_names(process)


def test_a_stopped_process_is_left_alone(double):
    with waiting(double) as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        assert "it is stopped; continue it first" in attach(double, process).error
        process.send_signal(signal.SIGCONT)


def test_a_process_under_acu_is_left_alone(double):
    with waiting(double, ACU, "--trace", "-o", "first") as process:
        assert "another acu has it" in attach(double, process).error


def test_a_process_with_a_profiler_of_its_own_is_left_alone(double):
    with waiting(double, "env", "DOUBLE_HAS_SUBSCRIBER=1") as process:
        run = attach(double, process, seconds=0.1)
        assert run.status == 3 and "Another profiler may be loaded" in run.err


def test_so_is_one_whose_launches_cupti_will_not_show(double):
    """An older stream capture would go unseen there."""
    with waiting(double, "env", "DOUBLE_FAULT=no_work_callbacks") as process:
        run = attach(double, process, seconds=0.1)
        assert run.status == 3 and "CUPTI takes no callbacks" in run.err


def test_another_user_s_process_is_refused(double, serve):
    service = serve(double, "")
    with waiting(service.user(1001)) as process:
        for machine in service.user(1002), double:
            assert "Run acu as the user who runs it" in attach(machine, process).error


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("--duration=1 true", "--duration needs --pid"),
        ("--pid=1 true", "cannot run 'true' too"),
        ("--pid=1 --replay-mode=range", "cannot be used with --pid"),
        ("--pid=1 --nvtx-include=a/", "--nvtx-include cannot be used with --pid"),
        ("--pid=SELF --duration=soon", "--duration takes seconds"),
    ],
)
def test_options_that_do_not_fit(double, arguments, complaint):
    run = double.acu(*arguments.replace("SELF", str(os.getpid())).split())
    assert run.status == 2 and complaint in run.error
