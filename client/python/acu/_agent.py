"""The agent in this process."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import os
import sys
from collections.abc import Iterator

from . import _command
from ._errors import Error

BLOCK_OPTION = "--python-block"

_SINGLE_VARIABLES = (
    "CUDA_INJECTION64_PATH",
    "HGGC_INJECTION64_PATH",
    "NVTX_INJECTION64_PATH",
    "HGTX_INJECTION64_PATH",
)
_REFUSALS = {
    errno.EBUSY: "This process is being profiled already: by another block, by the acu that "
    "started it, or through ACU_MONITOR.",
    errno.ENOTSUP: "This process was forked from one that had used a device under acu. Start it "
    "with multiprocessing's method 'spawn'.",
}


@functools.lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(_command.installation().agent)
    except OSError as error:
        raise Error(f"Cannot load acu's agent: {error}.") from error
    library.acu_range_start.restype = ctypes.c_uint64
    library.acu_range_end.argtypes = [ctypes.c_uint64]
    return library


def program() -> list[str]:
    """This process's command. acu looks for CUPTI beside its first word."""
    return [sys.executable or "python", *getattr(sys, "orig_argv", ["", *sys.argv])[1:]]


@functools.lru_cache(maxsize=None)
def _lasting_command() -> ctypes.Array[ctypes.c_char_p]:
    """The agent runs it as CUDA starts, to learn which CUPTI to use."""
    words = [_command.installation().command, BLOCK_OPTION, f"--metrics={_command.DURATION}"]
    words += ["--", program()[0]]
    command = (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words))
    # CUDA may start while the interpreter is taken apart.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(command))
    return command


def _is_free(value: str) -> bool:
    """A parent process may have named the agent of another installation."""
    return os.path.basename(value) in ("", _command.AGENT_FILE)


def prepare() -> None:
    """Has the runtimes load the agent as they start. Another tool's variables are left alone."""
    follows = os.environ.get("ACU_FOLLOW_CUDA") != "0"
    if _library().acu_block_prepare(_lasting_command() if follows else None):
        return
    agent = _command.installation().agent
    for name in _SINGLE_VARIABLES:
        if _is_free(os.environ.get(name, "")):
            os.environ[name] = agent
    layers = [x for x in os.environ.get("OPENCL_LAYERS", "").split(":") if not _is_free(x)]
    os.environ["OPENCL_LAYERS"] = ":".join([agent, *layers])


def begin(socket: bytes) -> None:
    number = -_library().acu_block_begin(socket)
    if number:
        raise Error(_REFUSALS.get(number) or f"Cannot reach acud: {os.strerror(number)}.")


def end() -> None:
    _library().acu_session_end()


@contextlib.contextmanager
def named_range(name: str) -> Iterator[None]:
    """It covers the launches of all threads."""
    handle = _library().acu_range_start(name.encode())
    try:
        yield
    finally:
        _library().acu_range_end(handle)
