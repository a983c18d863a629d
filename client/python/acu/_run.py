"""Profiles another program."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence

from . import _command, _recording
from ._errors import Error, TimedOut
from ._report import Report, Scratch

_TIMED_OUT = 124
_END_SECONDS = 5
_OUTPUT_BYTES_SHOWN = 2000


def _wait(process: subprocess.Popen[bytes]) -> int:
    """An exception, such as Ctrl-C's, leaves nothing running."""
    try:
        return process.wait()
    except BaseException:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_END_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise


def _last_output(scratch: Scratch) -> str:
    with open(scratch.output, "rb") as output:
        output.seek(max(0, scratch.output.stat().st_size - _OUTPUT_BYTES_SHOWN))
        return _command.decode(output.read())


def _failure(status: int, log: str, output: str, has_timed_out: bool) -> Error:
    endings = [x for x in _command.notices(log, _command.PROGRESS) if " terminated " in x]
    if has_timed_out:
        causes = _command.notices(log, _command.WARNING) or _command.notices(output, _command.ERROR)
        return TimedOut("\n".join(causes))
    if not endings or endings[-1].endswith((" status 0", " by acu")):
        # Errors from before the program's start, and after its end, are not in the log.
        return _command.failure(status, log if _command.ERROR in log else log + output)
    causes = [*_command.notices(log, _command.ERROR), f"{endings[-1]}."]
    return Error("\n".join(causes) + (f" Its last output:\n{output}".rstrip() if output else ""))


def run(
    command: Sequence[_command.StrPath] | _command.StrPath,
    *,
    mode: str = "profile",
    timeout: float | None = None,
    cwd: _command.StrPath | None = None,
    env: Mapping[str, str] | None = None,
    **options: object,
) -> Report:
    """Profiles or traces a program and the processes that it starts, with the command's options.

    The program gets no input, and its output goes to the report's `output`. If it fails, or is
    ended after `timeout` seconds, the exception's `report` has what was measured until then.
    """
    scratch = Scratch()
    log = scratch.folder / "notices"
    program = [command] if isinstance(command, (str, os.PathLike)) else command
    options["timeout"] = timeout
    words, reading_options = _recording.plan((), mode, options, scratch.report)
    words += [f"--log-file={_command.literal(log)}", "--", *(os.fspath(x) for x in program)]
    start = time.monotonic()
    with open(scratch.output, "wb") as output, _command.status_file() as told:
        process = subprocess.Popen(
            _command.command_line(told.fileno(), words),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=cwd,
            env=env,
            start_new_session=True,
            pass_fds=[told.fileno()],
        )
        waited = _wait(process)
        told.seek(0)
        status = _command.status_from(told.read(), waited)
    notices = _command.decode(log.read_bytes()) if log.exists() else ""
    report = Report(scratch.report, reading_options, scratch)
    if not status:
        _command.warn(notices)
        return report
    has_timed_out = (
        status == _TIMED_OUT and timeout is not None and time.monotonic() - start >= timeout
    )
    error = _failure(status, notices, _last_output(scratch), has_timed_out)
    error.status = status
    error.report = report if scratch.report.exists() else None
    raise error
