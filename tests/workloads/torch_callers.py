"""A training step or a Llama's generation, between profiler start and stop.

    torch_callers.py train|generate|graph [profile]

It prints the seconds that the work took. With `profile` that is under torch.profiler with stacks,
and it also prints the nanoseconds and the number of each operator's own kernels. Generation first
runs the function of torch that $LOADS_FIRST names, so that its own code lies elsewhere on the GPU.
"""

import collections
import json
import os
import sys
import time

import torch


def train():
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, 0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(8, 512, 1024, device="cuda", dtype=torch.bfloat16)

    def step():
        optimizer.zero_grad()
        model(batch).float().square().mean().backward()
        optimizer.step()

    return step


def generate():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=2048, intermediate_size=5632, num_hidden_layers=4, num_key_value_heads=4
    )
    model = LlamaForCausalLM(config).eval()
    if os.environ.get("LOADS_FIRST"):
        getattr(torch, os.environ["LOADS_FIRST"])(torch.ones(8, device="cuda"))
    model = model.cuda().bfloat16()
    prompt = torch.randint(3, 32000, (1, 32)).cuda()
    options = dict(max_new_tokens=8, min_new_tokens=8, do_sample=False, pad_token_id=0)
    return lambda: model.generate(prompt, attention_mask=torch.ones_like(prompt), **options)


def graph():
    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU()).cuda()
    batch, captured = torch.randn(64, 256, device="cuda"), torch.cuda.CUDAGraph()
    model(batch)
    with torch.cuda.graph(captured):
        model(batch)
    return captured.replay


def timed(work):
    start = time.perf_counter()
    for _ in range(3):
        work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


torch.manual_seed(0)
work = globals()[sys.argv[1]]()
timed(work)
operators, launches = collections.Counter(), collections.Counter()
if sys.argv[2:] == ["profile"]:
    with torch.profiler.profile(with_stack=True, record_shapes=True) as profile:
        seconds = timed(work)
    for event in profile.events():
        for kernel in event.kernels:
            if not kernel.name.startswith(("Memcpy", "Memset")):
                operators[event.name] += 1000 * kernel.duration
                launches[event.name] += 1
else:
    torch.cuda.profiler.start()
    seconds = timed(work)
    torch.cuda.profiler.stop()
print(json.dumps({"seconds": seconds, "operators": operators, "launches": launches}))
