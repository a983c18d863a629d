"""Profile GPU kernels from Python. See docs/guide/python.md.

Import it before the first use of CUDA or OpenCL, so that it can follow them from their start.
"""

from . import _agent, _notebook
from ._block import profile
from ._diff import Diff, diff
from ._errors import Error, NothingProfiled, ProfileWarning, TimedOut, UsageError
from ._kernel import Advice, Kernel, Metrics
from ._notebook import load_ipython_extension
from ._report import Report, load
from ._run import run
from ._sweep import Sweep, SweepRow, sweep

__all__ = [
    "Advice",
    "Diff",
    "Error",
    "Kernel",
    "Metrics",
    "NothingProfiled",
    "ProfileWarning",
    "Report",
    "Sweep",
    "SweepRow",
    "TimedOut",
    "UsageError",
    "diff",
    "load",
    "load_ipython_extension",
    "profile",
    "run",
    "sweep",
]

_agent.prepare()
_notebook.join_running_shell()
