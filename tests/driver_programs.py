"""Python programs that call the CUDA driver themselves, for what no script can express."""

import sys
import textwrap

from python_programs import environment

PRELUDE = """
import ctypes, os, threading, time
import devices
from ctypes import byref, c_size_t, c_uint64, c_void_p
gpu = devices.Cuda()
call = gpu.call

def new(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle

def launch(name, array, stream=None, module=gpu.module, count=64, blocks=1, threads=64):
    function = new("cuModuleGetFunction", module, name.encode())
    values = c_uint64(array.value), c_size_t(count)
    arguments = (c_void_p * 2)(*map(ctypes.addressof, values))
    call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, None)

def in_thread(work):
    thread = threading.Thread(target=lambda: (call("cuCtxSetCurrent", gpu.context), work()))
    thread.start()
    return thread
"""


def program(source):
    return sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(source)


def profile_source(machine, source, *options, **variables):
    """The program makes its own assertions."""
    run = machine.acu(*options, *program(source), env=environment(machine, **variables))
    assert "Traceback" not in run.err and "terminated with status 0" in run.err, run.err
    return run
