"""A pointer to pinned memory costs a launch a window of its own only if it is used."""

from driver_programs import profile_source
from harness import needs_plain_build
from replay_checks import METRICS

pytestmark = needs_plain_build

# The second argument of read_once is ignored. One block would pass for a kernel that waits.
PINNED = """
        pinned = new("cuMemHostAlloc", c_size_t(4096), 2)
        ctypes.memset(pinned, 0, 4096)
        first = ctypes.c_uint32.from_address(pinned.value)
"""


def starts_for(machine, source):
    run = profile_source(machine, PINNED + source, f"--metrics={METRICS}", DOUBLE_START_LOG="s")
    assert [kernel.absences for kernel in run.kernels] == [""] * 20
    return len((machine.folder / "s").read_text().split())


def test_launches_that_leave_it_alone_share_a_window_after_the_first(double):
    source = """
        for _ in range(20):
            launch("read_once", gpu.array, blocks=2, count=pinned.value)
    """
    assert starts_for(double, source) == 4


def test_a_kernel_that_uses_it_is_tried_once(double):
    source = """
        for _ in range(20):
            launch("increment", pinned, blocks=2)
        assert first.value == 20
    """
    assert starts_for(double, source) == 21


def test_a_pointer_in_another_argument_is_tried_anew(double):
    source = """
        for array in [gpu.array] * 10 + [pinned] * 10:
            launch("read_once", array, blocks=2, count=pinned.value)
    """
    assert starts_for(double, source) >= 10


def test_a_write_through_it_that_only_a_replay_makes_is_undone(double):
    source = """
        launch("stray_in_view", gpu.array, blocks=2, count=pinned.value)
        call("cuCtxSynchronize")
        assert (gpu.count(), first.value) == (1, 0)
    """
    (kernel,) = profile_source(double, PINNED + source, f"--metrics={METRICS}").kernels
    assert kernel.absences == ""


def test_a_kernel_that_begins_to_use_it_writes_once_and_loses_one_window(double):
    """To the double, each launch after the first is a repeat, which writes."""
    source = """
        for _ in range(5):
            launch("stray_in_view", gpu.array, blocks=2, count=pinned.value)
            call("cuMemFree_v2", new("cuMemAlloc_v2", c_size_t(4)))
        assert (gpu.count(), first.value) == (5, 4)
    """
    kernels = profile_source(double, PINNED + source, f"--metrics={METRICS}").kernels
    assert [bool(kernel.absences) for kernel in kernels] == [False, True, False, False, False]


def test_launches_that_share_a_window_lend_their_counters(cuda):
    """The first launch of a window lends nothing, so a window for each would leave no repeat."""
    source = """
        for _ in range(60):
            launch("read_once", gpu.array, blocks=2, threads=32, count=pinned.value)
        call("cuCtxSynchronize")
    """
    kernels = profile_source(cuda, PINNED + source, f"--metrics={METRICS}").kernels
    assert [kernel.absences for kernel in kernels] == [""] * 60
    assert sum("the same work" in kernel.built_from for kernel in kernels) >= 30
