"""Training steps of a small transformer, between profiler start and stop.

torch_step.py [STEPS [FIRST]], where the time of the FIRST steps is also printed.
"""

import sys
import time

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, 0.0, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(8, 512, 1024, device="cuda", dtype=torch.bfloat16)


def step():
    optimizer.zero_grad()
    loss = model(batch).float().square().mean()
    loss.backward()
    optimizer.step()
    return loss


step()
torch.cuda.synchronize()
torch.cuda.profiler.start()
start = time.perf_counter()
for done in range(1, 1 + (int(sys.argv[1]) if sys.argv[1:] else 1)):
    loss = step()
    if sys.argv[2:] == [str(done)]:
        print(f"first_seconds {time.perf_counter() - start:.6f}")
torch.cuda.synchronize()
# A profiler may put its replays off until here.
torch.cuda.profiler.stop()
spent = time.perf_counter() - start
print(f"seconds {spent:.6f}\nresult {loss.item():.4f}")
