"""The program's other threads and contexts go on as they do bare."""

import re

from driver_programs import profile_source
from harness import DOUBLES, TESTS, WORKLOADS, needs_plain_build
from replay_checks import METRICS

pytestmark = needs_plain_build


def test_a_launch_beside_a_library_s_constructor_that_calls_the_driver(double):
    source = f"""
        ctypes.CDLL("{DOUBLES}/libtorch_cpu.so")
        # Each lookup of a symbol would wait for the loader.
        gpu.driver.cuModuleGetFunction, gpu.driver.cuLaunchKernel
        load = ctypes.CDLL(None).dlopen
        loader = in_thread(lambda: load(b"{WORKLOADS}/libbusy.so", os.RTLD_NOW))
        time.sleep(0.1)
        launch("increment", gpu.array)
        loader.join()
        assert gpu.count() == 1
    """
    assert len(profile_source(double, source, f"--metrics={METRICS}").kernels) == 1


def test_a_wait_for_another_context_takes_no_work_off_the_events(double):
    source = """
        start, end = new("cuEventCreate", 0), new("cuEventCreate", 0)
        other = new("cuCtxCreate_v4", None, 0, 0)
        module, array = gpu.load(), new("cuMemAlloc_v2", c_size_t(4096))
        call("cuCtxSetCurrent", gpu.context)
        call("cuEventRecord", start, None)
        launch("linger", gpu.array)
        call("cuCtxSetCurrent", other)
        call("cuCtxSynchronize")
        launch("increment", array, module=module)
        call("cuCtxSetCurrent", gpu.context)
        call("cuCtxSynchronize")
        call("cuEventRecord", end, None)
        call("cuEventSynchronize", end)
        elapsed = ctypes.c_float()
        suffix = "_v2" * hasattr(gpu.driver, "cuEventElapsedTime_v2")
        call("cuEventElapsedTime" + suffix, byref(elapsed), start, end)
        assert elapsed.value > 2900, elapsed
    """
    profile_source(double, source, f"--metrics={METRICS}", "-k", "increment")


def test_a_launch_does_not_wait_out_a_thread_whose_work_it_is_to_release(double):
    source = """
        held, other = new("cuStreamCreate", 1), new("cuStreamCreate", 1)
        flag, stalls = new("cuMemHostAlloc", c_size_t(4), 2), 0
        for turn in 1, 2, 3:
            launch("increment", gpu.array, other)
            call("cuStreamSynchronize", other)
            call("cuStreamWaitValue32_v2", held, flag, turn, 1)
            waiter = in_thread(lambda: call("cuStreamSynchronize", held))
            time.sleep(0.1)
            begun = time.monotonic()
            launch("increment", gpu.array, other)
            stalls += time.monotonic() - begun >= 10
            ctypes.c_uint.from_address(flag.value).value = turn
            waiter.join()
        assert stalls < 2 and gpu.count() == 6
    """
    assert len(profile_source(double, source, f"--metrics={METRICS}").kernels) == 6


def test_held_work_that_has_ended_does_not_cut_a_later_wait_short(double):
    source = """
        stream, flag = new("cuStreamCreate", 1), new("cuMemHostAlloc", c_size_t(4), 2)
        ctypes.c_uint.from_address(flag.value).value = 1
        call("cuStreamWaitValue32_v2", stream, flag, 1, 1)
        call("cuCtxSynchronize")
        launch("linger", gpu.array, stream)
        waiter = in_thread(lambda: call("cuStreamSynchronize", stream))
        time.sleep(0.1)
        launch("increment", gpu.array)
        waiter.join()
    """
    (kernel,) = profile_source(double, source, f"--metrics={METRICS}", "-k", "increment").kernels
    assert kernel.absences == ""


def test_a_thread_s_writes_to_pinned_memory_outlast_a_replay_whose_result_varies(double):
    header = (TESTS / "workloads/scripted.h").read_text()
    mask = re.search(r"POINTER_MASK\s+(0x[0-9a-fA-F]+)", header)[1]
    source = f"""
        pool = new("cuMemHostAlloc", c_size_t(1 << 20), 2)
        words, done = (ctypes.c_uint32 * (1 << 18)).from_address(pool.value), threading.Event()
        ctypes.memset(pool, 0, 1 << 20)
        written = []

        def load():
            while not done.wait(0.3):
                written.append(100000 + len(written))
                words[written[-1]] = 7

        loader = in_thread(load)
        launch("stray", pool, count=pool.value ^ {mask})
        call("cuCtxSynchronize")
        done.set()
        loader.join()
        assert written and all(words[x] == 7 for x in written) and words[0] == 1, words[0]
    """
    profile_source(double, source, f"--metrics={METRICS}", DOUBLE_FAULT="slow_start")
