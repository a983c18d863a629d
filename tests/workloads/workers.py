"""Starts workers in each way that inference servers do. Each launches a grid of its own size."""

import ctypes
import multiprocessing
import os
import subprocess
import sys

driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    if status := getattr(driver, name)(*arguments):
        sys.exit(f"{name} failed with {status}")


def work(blocks, leaves_session=False):
    if leaves_session:
        os.setsid()
    context, module, kernel, array = (ctypes.c_void_p() for _ in range(4))
    count, first = ctypes.c_size_t(32 * blocks), ctypes.c_uint()
    size = ctypes.c_size_t(count.value * ctypes.sizeof(first))
    arguments = (ctypes.c_void_p * 2)(ctypes.addressof(array), ctypes.addressof(count))

    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoad", ctypes.byref(module), os.fsencode(sys.argv[1]))
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"increment")
    call("cuMemAlloc_v2", ctypes.byref(array), size)
    call("cuMemsetD32Async", array, blocks, count, None)
    call("cuLaunchKernel", kernel, blocks, 1, 1, 32, 1, 1, 0, None, arguments, None)
    call("cuMemcpyDtoH_v2", ctypes.byref(first), array, ctypes.c_size_t(ctypes.sizeof(first)))
    print(f"worker {blocks} has {first.value}", flush=True)


def main():
    ways = [("fork", False), ("spawn", False), ("forkserver", False), ("fork", True)]
    for number, (method, leaves_session) in enumerate(ways, 1):
        start = multiprocessing.get_context(method).Process
        worker = start(target=work, args=(number, leaves_session))
        worker.start()
        worker.join()
    work(len(ways) + 1)
    subprocess.run(["ls", "/proc/self/fd"], close_fds=False, check=True)


if __name__ == "__main__":
    main()
