"""Work whose operations and bytes follow from arithmetic, each in an NVTX range."""

import torch
from torch.cuda import nvtx

torch.backends.cuda.matmul.allow_tf32 = False
square = torch.randn(4096, 4096, device="cuda")
square_bf16 = square.bfloat16()
source = torch.randn(1 << 29, device="cuda")
target = torch.empty_like(source)
small = torch.randn(128, 128, device="cuda", requires_grad=True)
# One tile wide, or the library would read the long input once for each tile.
narrow = torch.randn(32, 32, device="cuda")
parts = {
    "fp32": lambda: square @ square,
    "bf16": lambda: square_bf16 @ square_bf16,
    "copy": lambda: torch.neg(source, out=target),
    "thin": lambda: torch.mm(source.view(-1, 32), narrow, out=target.view(-1, 32)),
}

with nvtx.range("measured"):
    for name, work in parts.items():
        with nvtx.range(name):
            work()
loss = small.tanh().sum()
with nvtx.range("backward"):
    loss.backward()
torch.cuda.synchronize()
