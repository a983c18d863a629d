"""Launches from plain Python, through launcher.c. Each launch has its own number of blocks.

    python_on_double.py LAUNCHER BINARY CASE

It runs on every Python from 3.8 on. Lines that tests look for end with a comment.
"""

import ctypes
import sys
import threading

launcher = ctypes.CDLL(sys.argv[1])
launcher.launcher_open(sys.argv[2].encode())


def load(path, source):
    """Runs the source as if it were in that file."""
    names = {"launcher": launcher}
    exec(compile(source, path, "exec"), names)
    return names


LAUNCH = "def launch(blocks):\n    launcher.launcher_launch(blocks)\n"
Module = load(
    "/env/site-packages/torch/nn/modules/module.py",
    """
class Module:
    def __init__(self, blocks=0, **children):
        self.blocks = blocks
        self.__dict__["_modules"] = children

    def _wrapped_call_impl(self):
        return self._call_impl()

    def _call_impl(self):
        return (lambda: self.forward())()

    __call__ = _wrapped_call_impl

    def forward(self):
        launcher.launcher_launch(self.blocks)
""",
)["Module"]


def lines():
    def generator():
        launcher.launcher_launch(2)  # in a generator
        yield

    class Thing:
        def __init__(self):
            launcher.launcher_launch(3)  # in a constructor

    def in_thread():
        launcher.launcher_launch(4)  # in a thread

    launcher.launcher_launch(1)  # plain
    next(generator())
    # Often enough for the interpreter to specialise the call.
    for _ in range(40):
        Thing()
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    load("/env/site-packages/triton/jit.py", LAUNCH)["launch"](5)  # through a framework
    load("/env/site-packages/models/llama.py", LAUNCH)["launch"](6)  # through a package
    load("/home/zoë/模型/🚀.py", LAUNCH)["launch"](7)
    # With the GIL held.
    ctypes.PyDLL(sys.argv[1]).launcher_launch(8)  # holding the lock
    thread = threading.Thread(
        target=load("/env/site-packages/server/loop.py", LAUNCH)["launch"], args=[9]
    )
    thread.start()
    thread.join()


class Net(Module):
    def forward(self):
        for layer in self._modules["layers"]._modules.values():
            layer()  # layer
        Module(4)()


class Layer(Module):
    def forward(self):
        for child in self._modules.values():
            child()  # child


def modules():
    first, second = Module(1), Module(2)
    layer = Layer(q=first, größe=second)
    net = Net(layers=Module(**{"0": layer, "1": Module(3)}))
    net()
    # The same objects under each other's names.
    first.blocks, second.blocks = 5, 6
    layer._modules.update(q=second, größe=first)
    net()


def changing():
    """Another thread rebuilds the dictionaries all the while."""
    layer = Layer(q=Module(1))
    done = threading.Event()

    def change():
        while not done.is_set():
            layer.__dict__ = dict(layer.__dict__, _modules=dict(layer._modules))

    sys.setswitchinterval(1e-5)
    thread = threading.Thread(target=change)
    thread.start()
    for _ in range(300):
        layer()
    done.set()
    thread.join()
    for _ in range(700):
        layer()


def graph():
    launcher.launcher_begin_capture()
    launcher.launcher_launch(1)  # first captured
    launcher.launcher_launch(2)  # second captured
    launcher.launcher_end_capture()
    launcher.launcher_launch_graph()  # replay


globals()[sys.argv[3]]()
launcher.launcher_wait()
