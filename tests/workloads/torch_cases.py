"""torch_cases.py CASE: small PyTorch programs that check their own results and print "right"."""

import ctypes
import sys
from pathlib import Path

import torch

COUNT = 1 << 20
IGNORE_CALLBACK = ctypes.CFUNCTYPE(None)(lambda: None)


def increment_three_times():
    data = torch.arange(COUNT, dtype=torch.int32).cuda()
    for _ in range(3):
        data.add_(1)
    assert torch.equal(data.cpu(), torch.arange(3, COUNT + 3, dtype=torch.int32))


def expandable_segments():
    increment_three_times()
    assert all(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())


def graph():
    def step(data):
        data.mul_(3).add_(1).remainder_(1009)

    expected = torch.arange(COUNT, dtype=torch.int32)
    data = expected.cuda()
    step(data)
    step(expected)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        step(data)
    torch.cuda.profiler.start()
    for _ in range(2):
        captured.replay()
        step(expected)
    torch.cuda.synchronize()
    torch.cuda.profiler.stop()
    assert torch.equal(data.cpu(), expected)


def profiler_after_cuda():
    increment_three_times()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        increment_three_times()
    print("torch.profiler saw", len(profiler.events()), "events")
    increment_three_times()


def profiler_before_cuda():
    """Takes the one subscription of PyTorch's CUPTI, as its profiler does when started early."""
    mapped = Path("/proc/self/maps").read_text().split()
    packaged = Path(torch.__file__).parents[1].glob("nvidia/*/lib/libcupti.so*")
    path = [*(word for word in mapped if "/libcupti" in word), *packaged][0]
    subscriber = ctypes.c_void_p()
    status = ctypes.CDLL(str(path)).cuptiSubscribe(ctypes.byref(subscriber), IGNORE_CALLBACK, None)
    print("subscribing to", path, "gave", status)
    profiler_after_cuda()


cases = {
    "expandable-segments": expandable_segments,
    "graph": graph,
    "profiler-after-cuda": profiler_after_cuda,
    "profiler-before-cuda": profiler_before_cuda,
}
cases[sys.argv[1]]()
print("right")
