"""Finds the acu command, spells its options, and reads its notices."""

from __future__ import annotations

import fcntl
import functools
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, Union

from ._errors import Error, NothingProfiled, ProfileWarning, UsageError

StrPath = Union[str, "os.PathLike[str]"]

DURATION = "ppu__time_duration.sum"
# The options that choose what to measure.
CHOICES = frozenset({"set", "section", "metrics"})
# Those that choose how a report is shown, and narrow nothing.
VIEWS = frozenset({"page", "group_by"})
# The options that take several values: between commas, or by being repeated.
_WITH_COMMAS = frozenset({"metrics", "section", "devices", "collectives", "trace_kinds"})
_REPEATED = frozenset(
    "set section_folder section_folder_recursive hgtx_include hgtx_exclude nvtx_include "
    "nvtx_exclude diff fail_if".split()
)
_TAKE_PATTERNS = frozenset({"kernel_name", "operator", "module"})
AGENT_FILE = "libacu-agent.so"

ERROR = "==ERROR== "
WARNING = "==WARNING== "
PROGRESS = "==PROF== "

# Below a folder that holds the package: first as pip installs them, then as they are built.
_LAYOUTS = (("bin/acu", "libexec/acu"), ("client/acu", "agent"))
_PACKAGE = Path(__file__).absolute().parent


class Installation(NamedTuple):
    command: str
    agent: str


@functools.lru_cache(maxsize=None)
def installation() -> Installation:
    for root in _PACKAGE.parents:
        for command, agent_folder in _LAYOUTS:
            agent = root / agent_folder / AGENT_FILE
            if os.path.isfile(root / command) and os.path.isfile(agent):
                return Installation(str(root / command), str(agent))
    raise Error(f"The installation is incomplete: no folder above {_PACKAGE} has bin/acu.")


def values_of(given: object) -> list[object]:
    return list(given) if isinstance(given, (list, tuple, set, frozenset)) else [given]


def spell(options: Mapping[str, object]) -> list[str]:
    """launch_count=3 is --launch-count=3. A list gives several values, and None gives none."""
    words = []
    for name, given in options.items():
        values = values_of(given)
        if name in _WITH_COMMAS and len(values) > 1:
            values = [",".join(map(str, values))]
        if name not in _REPEATED and len(values) > 1:
            hint = ' "regex:a|b" matches several names.' if name in _TAKE_PATTERNS else ""
            raise UsageError(f"{name} takes one value, not {len(values)}.{hint}")
        for value in values:
            if isinstance(value, bool):
                value = "yes" if value else "no"
            if value is not None:
                text = os.fsdecode(value) if isinstance(value, os.PathLike) else value
                words.append(f"--{name.replace('_', '-')}={text}")
    return words


def literal(path: Path) -> str:
    """For the name of an output file, in which a percent sign starts a pattern."""
    return str(path).replace("%", "%%")


def decode(output: bytes) -> str:
    return output.decode(errors="backslashreplace")


def notices(text: str, *prefixes: str) -> list[str]:
    lines = text.split("\n")
    return [line.split(" ", 1)[1] for line in lines if line.startswith(prefixes)]


def failure(status: int, text: str) -> Error:
    """For an acu that ran no program, so that the status is its own."""
    causes = notices(text, ERROR) + notices(text, WARNING)
    kind = {2: UsageError, 3: NothingProfiled}.get(status, Error)
    error = kind("\n".join(causes) or f"acu ended with status {status}.\n{text}".strip())
    error.status = status
    return error


def warn(text: str) -> None:
    """Passes acu's warnings on, as coming from the user's own line."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in (
        __package__,
        "acu_report",
        "contextlib",
        "functools",
    ):
        level, frame = level + 1, frame.f_back
    for message in notices(text, WARNING):
        warnings.warn(message, ProfileWarning, stacklevel=level)


def command_line(status_fd: int, words: Sequence[str]) -> list[str]:
    """acu writes its status there, as wait() gives 0 to a program that ignores SIGCHLD."""
    return [installation().command, f"--python-status={status_fd}", *words]


def status_file() -> BinaryIO:
    """Above the standard descriptors, which the program may have closed."""
    with tempfile.TemporaryFile() as file:
        return open(fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, 3), "rb", buffering=0)


def status_from(line: bytes, waited: int = 0) -> int:
    """An acu that was killed has written none."""
    return int(line) if line.endswith(b"\n") else waited or -signal.SIGKILL


def call(words: Sequence[str], accepted: Collection[int] = (0,)) -> tuple[bytes, str, int]:
    """Returns the output, the notices and the status."""
    with status_file() as told:
        done = subprocess.run(
            command_line(told.fileno(), words),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            pass_fds=[told.fileno()],
        )
        told.seek(0)
        status = status_from(told.read(), done.returncode)
    if status not in accepted:
        raise failure(status, decode(done.stderr))
    return done.stdout, decode(done.stderr), status
