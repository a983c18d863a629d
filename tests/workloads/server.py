"""Threads that launch, wait and capture graphs until the input ends: server.py [worker]

It says "up", answers each line with "ok" if its counts are right, and checks them again at its end.
"""

import ctypes
import os
import select
import subprocess
import sys
import threading
import time

import devices

NON_BLOCKING, THREAD_LOCAL = 1, 1


class Server(devices.Cuda):
    def __init__(self):
        super().__init__()
        self.call("cuCtxSynchronize")
        self.launches, self.is_done, self.lock = 0, False, threading.Lock()
        self.stream, self.function = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuStreamCreate", ctypes.byref(self.stream), NON_BLOCKING)
        self.call("cuModuleGetFunction", ctypes.byref(self.function), self.module, b"increment")

    def launch_on_stream(self):
        count = ctypes.c_size_t(devices.BLOCK)
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, (self.array, count)))
        shape = 1, 1, 1, devices.BLOCK, 1, 1
        self.call("cuLaunchKernel", self.function, *shape, 0, self.stream, arguments, None)

    def run_graph(self, seconds):
        graph, runnable, nodes = ctypes.c_void_p(), ctypes.c_void_p(), 4
        self.call("cuStreamBeginCapture_v2", self.stream, THREAD_LOCAL)
        for _ in range(nodes):
            self.launch_on_stream()
            time.sleep(seconds / nodes)
        self.call("cuStreamEndCapture", self.stream, ctypes.byref(graph))
        self.call("cuGraphInstantiateWithFlags", ctypes.byref(runnable), graph, ctypes.c_uint64())
        self.call("cuGraphLaunch", runnable, self.stream)
        self.call("cuStreamSynchronize", self.stream)
        self.call("cuGraphExecDestroy", runnable)
        self.call("cuGraphDestroy", graph)
        self.launches += nodes

    def step(self, capture_seconds):
        if capture_seconds:
            return self.run_graph(capture_seconds)
        self.launch_on_stream()
        self.call("cuStreamSynchronize", self.stream)
        self.launches += 1

    def work(self, capture_seconds):
        self.call("cuCtxSetCurrent", self.context)
        while not self.is_done:
            with self.lock:
                self.step(capture_seconds)
            time.sleep(0.02 if capture_seconds else 0.001)

    def check(self):
        with self.lock:
            assert self.count() == self.launches, (self.count(), self.launches)


def sleep_undisturbed():
    """Nothing may cut a wait short."""
    libc = ctypes.CDLL(None)
    while True:
        started = time.monotonic()
        assert libc.poll(None, 0, 300) == 0 and time.monotonic() - started >= 0.3


def main():
    threading.excepthook = lambda failure: (print(failure, file=sys.stderr), os._exit(9))
    threading.Thread(target=sleep_undisturbed, daemon=True).start()
    worker = sys.argv[1:] and subprocess.Popen(
        [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    server = Server()
    capture_seconds = float(os.environ.get("CAPTURE_SECONDS", 0.002))
    kinds = 0, 0, capture_seconds
    threads = [threading.Thread(target=server.work, args=[x], daemon=True) for x in kinds]
    for thread in threads:
        thread.start()
    assert not worker or worker.stdout.readline() == b"up\n"
    print("up", flush=True)
    while select.select([sys.stdin], [], []) and sys.stdin.readline():
        server.check()
        print("ok", flush=True)
    server.is_done = True
    for thread in threads:
        thread.join()
    server.check()
    assert not worker or (worker.communicate() and worker.returncode == 0)


main()
