"""A decoder's forward pass for one token, replayed as a CUDA graph: graph_decode.py TOKENS"""

import sys
import time

import torch
from torch import nn

WIDTH, HIDDEN, LAYERS = 2048, 5632, 8

torch.manual_seed(0)
torch.set_default_device("cuda")
torch.set_default_dtype(torch.bfloat16)
blocks = [
    nn.Sequential(nn.RMSNorm(WIDTH), nn.Linear(WIDTH, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, WIDTH))
    for _ in range(LAYERS)
]
token = torch.randn(1, WIDTH)


@torch.no_grad()
def decode(x):
    for block in blocks:
        x = x + block(x)
    return x


decode(token)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = decode(token)
torch.cuda.synchronize()
torch.cuda.profiler.start()
start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    graph.replay()
    torch.cuda.synchronize()
spent = time.perf_counter() - start
torch.cuda.profiler.stop()
print(f"seconds {spent:.6f}\nresult {result.float().sum().item():.4f}")
