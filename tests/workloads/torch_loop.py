"""Times a loop of tiny launches: torch_loop.py [proton | torch.profiler]"""

import contextlib
import sys
import time

import torch

LAUNCHES = 200_000


@contextlib.contextmanager
def proton():
    import triton.profiler

    triton.profiler.start("loop")
    yield
    triton.profiler.finalize()


profilers = {
    "": contextlib.nullcontext,
    "proton": proton,
    "torch.profiler": lambda: torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CUDA]
    ),
}
x = torch.zeros(256, device="cuda").add_(1)
with profilers["".join(sys.argv[1:])]():
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        x.add_(1)
    torch.cuda.synchronize()
    print(f"nanoseconds {(time.perf_counter() - start) * 1e9 / LAUNCHES:.0f}")
