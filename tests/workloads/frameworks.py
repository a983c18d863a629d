"""Deterministic in-place work in each framework. Prints a digest of every result byte."""

import hashlib
import os
import sys


def train():
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(256, 512),
        torch.nn.LayerNorm(512),
        torch.nn.GELU(),
        torch.nn.Dropout(0.1),
        torch.nn.Linear(512, 8),
    ).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        batch = torch.randn(64, 256).pin_memory().cuda(non_blocking=True)
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    return torch.cat([p.detach().flatten() for p in model.parameters()]).cpu().numpy()


def triton_kernel():
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def scale_and_add(data, BLOCK: tl.constexpr):
        offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(data + offsets, tl.load(data + offsets) * 3 + 1)

    data = torch.arange(1 << 20, device="cuda", dtype=torch.int32)
    for _ in range(3):
        scale_and_add[(1 << 10,)](data, BLOCK=1 << 10)
    return data.cpu().numpy()


def cupy_program():
    import cupy

    data = cupy.arange(1 << 18, dtype=cupy.float32).reshape(512, 512) % 7
    for _ in range(3):
        data += (data @ data.T) % 5
    return cupy.asnumpy(cupy.sort(data.ravel()))


def jax_program():
    import jax
    import numpy

    step = jax.jit(lambda x: (x * 3 + x.sum(axis=0)) % 1009, donate_argnums=0)
    data = jax.numpy.arange(1 << 20).reshape(1024, 1024) % 13
    for _ in range(3):
        data = step(data)
    return numpy.asarray(data)


programs = {
    "torch": train,
    "triton": triton_kernel,
    "cupy": cupy_program,
    "jax": jax_program,
}
print(hashlib.sha256(programs[sys.argv[1]]().tobytes()).hexdigest())
