"""One array of counts on a device, for Python programs. CUDA is reached without any package."""

import ctypes
import os
from pathlib import Path

BLOCK = 64
SIZE = 1 << 16


class Cuda:
    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.context, self.array = ctypes.c_void_p(), ctypes.c_uint64()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(self.context), 0)
        self.call("cuCtxSetCurrent", self.context)
        self.module = self.load()
        self.call("cuMemAlloc_v2", ctypes.byref(self.array), ctypes.c_size_t(4 * SIZE))
        self.clear()

    def call(self, name, *arguments):
        result = getattr(self.driver, name)(*arguments)
        assert result == 0, f"{name} gives {result}"

    def load(self):
        module = ctypes.c_void_p()
        binary = Path(os.environ["WORKLOADS"], "kernels.cubin")
        self.call("cuModuleLoad", ctypes.byref(module), bytes(binary))
        return module

    def launch(self, blocks=1, name="increment", count=None, stream=None, threads=BLOCK):
        function, count = ctypes.c_void_p(), ctypes.c_size_t(count or blocks * BLOCK)
        self.call("cuCtxSetCurrent", self.context)
        self.call("cuModuleGetFunction", ctypes.byref(function), self.module, name.encode())
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, (self.array, count)))
        self.call(
            "cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, None
        )

    def new_stream(self):
        """One that does not wait for the default stream."""
        stream = ctypes.c_void_p()
        self.call("cuStreamCreate", ctypes.byref(stream), 1)
        return stream

    def capture(self, name, stream):
        """An executable graph of one launch."""
        graph, executable = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuStreamBeginCapture_v2", stream, 0)
        self.launch(name=name, stream=stream)
        self.call("cuStreamEndCapture", stream, ctypes.byref(graph))
        self.call("cuGraphInstantiateWithFlags", ctypes.byref(executable), graph, ctypes.c_uint64())
        return executable

    def clear(self):
        self.call("cuMemcpyHtoD_v2", self.array, bytes(4 * SIZE), ctypes.c_size_t(4 * SIZE))
        self.call("cuCtxSynchronize")

    def read(self, address):
        value = ctypes.c_uint32()
        self.call("cuMemcpyDtoH_v2", ctypes.byref(value), address, ctypes.c_size_t(4))
        return value.value

    def count(self):
        """How many launches have reached the array."""
        return self.read(self.array)

    def global_count(self):
        address, size = ctypes.c_uint64(), ctypes.c_size_t()
        found = ctypes.byref(address), ctypes.byref(size)
        self.call("cuModuleGetGlobal_v2", *found, self.module, b"counter")
        return self.read(address)


class OpenCl:
    SOURCE = "kernel void increment(global uint *data) { data[get_global_id(0)]++; }"

    def __init__(self):
        import numpy
        import pyopencl

        self.cl = pyopencl
        context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
        self.queue = pyopencl.CommandQueue(context)
        self.host = numpy.zeros(SIZE, numpy.uint32)
        self.array = pyopencl.Buffer(context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=self.host)
        self.kernel = pyopencl.Program(context, self.SOURCE).build().increment

    def launch(self, blocks=1):
        self.kernel(self.queue, (blocks * BLOCK,), (BLOCK,), self.array)

    def count(self):
        self.cl.enqueue_copy(self.queue, self.host, self.array)
        return int(self.host[0])


def start():
    return {"cuda": Cuda, "opencl": OpenCl}[os.environ["RUNTIME"]]()
