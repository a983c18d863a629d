"""Lowering a kernel's limit of shared memory closes no window, and the program keeps its limit."""

import pytest
from driver_programs import profile_source
from harness import needs_plain_build
from replay_checks import METRICS

pytestmark = needs_plain_build

LIMITS = """
        LIMIT, LARGE, SMALL = 8, 60000, 16
        handle = new("cuModuleGetFunction", gpu.module, b"read_once")
        is_of_kernel = os.environ["HANDLE"] == "kernel"
        # The double has no libraries, and takes a function for its kernel.
        if is_of_kernel and hasattr(gpu.driver, "cuLibraryGetKernel"):
            binary = os.path.join(os.environ["WORKLOADS"], "kernels.cubin").encode()
            library = new("cuLibraryLoadFromFile", binary, None, None, 0, None, None, 0)
            handle = new("cuLibraryGetKernel", library, b"read_once")

        def limit():
            value = ctypes.c_int()
            if is_of_kernel:
                call("cuKernelGetAttribute", byref(value), LIMIT, handle, 0)
            else:
                call("cuFuncGetAttribute", byref(value), LIMIT, handle)
            return value.value

        def launch_with(size):
            if is_of_kernel:
                call("cuKernelSetAttribute", LIMIT, size, handle, 0)
            else:
                call("cuFuncSetAttribute", handle, LIMIT, size)
            values = gpu.array, c_size_t(64)
            arguments = (c_void_p * 2)(*map(ctypes.addressof, values))
            call("cuLaunchKernel", handle, 2, 1, 1, 32, 1, 1, size, None, arguments, None)
"""

both_handles = pytest.mark.parametrize("handle", ["function", "kernel"])


def profile(machine, handle, source, *options):
    run = profile_source(machine, LIMITS + source, f"--metrics={METRICS}", *options, HANDLE=handle)
    assert {kernel.absences for kernel in run.kernels} == {""}
    return run.kernels


@both_handles
def test_launches_of_alternating_sizes_share_a_window(cuda, handle):
    """The first launch of a window lends nothing, so a window for each would leave no repeat."""
    source = """
        for size in [LARGE, SMALL] * 30:
            launch_with(size)
        call("cuProfilerStop")
        assert limit() == SMALL
        launch_with(LARGE + 1000)
    """
    kernels = profile(cuda, handle, source)
    assert len(kernels) == 60
    assert sum("the same work" in kernel.built_from for kernel in kernels) >= 54


@both_handles
def test_a_limit_that_was_raised_again_is_left_alone(cuda, handle):
    source = """
        for size in LARGE, SMALL, LARGE + 1000:
            launch_with(size)
        call("cuProfilerStop")
        assert limit() == LARGE + 1000
    """
    assert len(profile(cuda, handle, source)) == 3


@both_handles
def test_the_limit_of_a_replay_beside_the_program_is_not_seen(cuda, handle):
    """An idle window is replayed after half a second."""
    source = """
        launch_with(LARGE)
        launch_with(SMALL)
        end = time.monotonic() + 1.5
        while time.monotonic() < end:
            assert limit() == SMALL
    """
    assert len(profile(cuda, handle, source)) == 2


def test_a_range_may_lower_a_limit(cuda):
    source = """
        call("cuProfilerStart")
        launch_with(LARGE)
        launch_with(SMALL)
        call("cuProfilerStop")
        assert limit() == SMALL
    """
    assert len(profile(cuda, "kernel", source, "--replay-mode=range")) == 1
