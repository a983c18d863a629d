"""A model on the CPU whose every new tensor is a launch; see launcher.c, which must be preloaded.

    torch_on_double.py BINARY train|engine|graph|custom|blocks|replicas [profile]

With `profile` nothing is launched, and it prints which operator torch.profiler charges with how
many bytes. Lines that tests look for end with a comment.
"""

import collections
import ctypes
import json
import sys
import tempfile
import threading

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

launcher = ctypes.CDLL(None)
# From this depth of nested backward passes on, the engine uses a thread of its own.
ENGINE_DEPTH = 61


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(16)
        self.mlp = nn.Sequential(nn.Linear(16, 48), nn.GELU(), nn.Linear(48, 16))

    def forward(self, x):
        y = self.norm(x)  # norm
        y = self.mlp(y)  # mlp
        return x + y  # residual


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(100, 16)
        self.blocks = nn.ModuleList(Block() for _ in range(2))

    def forward(self, tokens):
        x = self.embed(tokens)  # embed
        for block in self.blocks:
            x = block(x)
        return x.square().mean()  # loss


class Nested(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, depth, loss):
        ctx.rest = depth, loss
        return x.view_as(x)

    @staticmethod
    def backward(ctx, gradient):
        depth, loss = ctx.rest
        with torch.enable_grad():
            backward_within(depth - 1, loss[0])
        return gradient, None, None


def backward_within(depth, loss):
    if depth:
        Nested.apply(seed, depth, [loss]).backward(one)
    else:
        loss.backward(one)  # backward


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2  # own forward

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2  # own backward


def train(depth=0):
    for _ in range(2):
        loss = model(tokens)
        backward_within(depth, loss)
        optimizer.step()  # step
    return loss


def graph():
    launcher.launcher_begin_capture()
    with torch.no_grad():
        loss = model(tokens)
    launcher.launcher_end_capture()
    launcher.launcher_launch_graph()  # replay
    return loss


def custom():
    wide = torch.ones(2, 1, 1, 1, 1, 3, 16, dtype=torch.bfloat16, requires_grad=True)
    x = Twice.apply(wide).float()
    loss = checkpoint(model.blocks[0], x, use_reentrant=False).sum()
    loss.backward()
    return loss


def blocks():
    """Sessions come and go while another thread is inside operators."""
    import acu

    def spin(x):
        while not done.is_set():
            x.mul_(1)

    done = threading.Event()
    spinner = threading.Thread(target=spin, args=[torch.zeros(8)], daemon=True)
    spinner.start()
    for options in [{"metrics": "ppu__time_duration.sum"}, {"mode": "trace", "callers": "yes"}] * 2:
        loss = model(tokens)
        with acu.profile(module="embed", **options) as report:
            model(tokens).backward(one)
        print(len(report.kernels), report.partial)
    # PyTorch aborts, with or without acu, if a thread is in an operator as Python shuts down.
    done.set()
    spinner.join()
    return loss


def replicas():
    """As nn.DataParallel runs them: each on a new thread, which numbers its nodes from 0."""
    losses = []
    for _ in range(2):
        thread = threading.Thread(target=lambda: losses.append(model(tokens)))
        thread.start()
        thread.join()
    loss = sum(losses)
    loss.backward(one)
    return loss


def bytes_by_operator(work):
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    with tempfile.NamedTemporaryFile("r") as file:
        profile.export_chrome_trace(file.name)
        with open(file.name) as written:
            events = json.load(written)["traceEvents"]
    operators = [event for event in events if event.get("cat") == "cpu_op"]
    totals = collections.Counter()
    for event in events:
        if event["name"] == "[memory]" and event["args"]["Bytes"] > 0:
            around = [o for o in operators if o["ts"] <= event["ts"] <= o["ts"] + o["dur"]]
            name = min(around, key=lambda o: o["dur"])["name"] if around else ""
            totals[name.split(": ")[-1]] += event["args"]["Bytes"]
    return totals


torch.manual_seed(1)
torch.set_num_threads(1)
torch.backends.mkldnn.enabled = False
model, tokens = Net(), torch.randint(100, (4, 8))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
seed, one = torch.ones((), requires_grad=True), torch.ones(())
work = {case.__name__: case for case in (train, graph, custom, blocks, replicas)}
work["engine"] = lambda: train(ENGINE_DEPTH)
if sys.argv[3:] == ["profile"]:
    print(json.dumps(bytes_by_operator(work[sys.argv[2]])))
else:
    launcher.launcher_open(sys.argv[1].encode())
    launcher.launcher_follow_tensors(True)
    result = work[sys.argv[2]]()
    launcher.launcher_follow_tensors(False)
    launcher.launcher_wait()
    print(result.item().hex(), model.embed.weight.sum().item().hex())
