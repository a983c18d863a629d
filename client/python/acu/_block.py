"""Profiles a block of this process. An acu holds its session, as it does a program's."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence

from . import _agent, _command, _recording
from ._errors import Error
from ._report import Report, Scratch

_STANDARD_INPUT = 0
_END_SECONDS = 5

# The agent has one session at a time.
_turn = threading.Lock()


class _Client:
    """See client/run/block.h."""

    def __init__(self, words: Sequence[str], scratch: Scratch) -> None:
        self._notices = scratch.folder / "notices"
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(None)
        theirs.setblocking(True)
        self._received = b""
        self._has_ended = False
        with theirs, open(self._notices, "wb") as notices:
            words = [_agent.BLOCK_OPTION, *words, "--", *_agent.program()]
            # In a session of its own, Ctrl-C does not reach it.
            self._first_process = subprocess.Popen(
                _command.command_line(_STANDARD_INPUT, words),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=notices,
                start_new_session=True,
            )

    def _receive(self) -> None:
        """Its last line is its status. The channel may never end, as a fork can have a copy."""
        more = self._channel.recv(1 << 16)
        self._received += more
        self._has_ended = not more or more.endswith(b"\n")

    def await_socket(self) -> bytes:
        self._first_process.wait()
        while b"\0" not in self._received and not self._has_ended:
            self._receive()
        if self._has_ended:
            raise _command.failure(*self.finish())
        return self._received

    def _await_end(self) -> None:
        # Unlike closing, this reaches it even if a forked child has a copy of the channel.
        self._channel.shutdown(socket.SHUT_WR)
        while not self._has_ended:
            self._receive()

    def finish(self) -> tuple[int, str]:
        """Returns its status and its notices."""
        self._await_end()
        status = _command.status_from(self._received.rpartition(b"\0")[2])
        return status, _command.decode(self._notices.read_bytes())

    def close(self) -> None:
        group = self._first_process.pid
        self._channel.settimeout(_END_SECONDS)
        for number in signal.SIGTERM, signal.SIGKILL:
            if not self._has_ended:
                with contextlib.suppress(ProcessLookupError, socket.timeout):
                    os.killpg(group, number)
                    self._await_end()
        self._channel.close()
        self._first_process.wait()
        # The first process of a container gets it back as a child.
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-group, 0)


@contextlib.contextmanager
def _session(
    words: Sequence[str], report: Report, scratch: Scratch, on_notices: Callable[[str], None]
) -> Iterator[None]:
    pid, client, has_begun = os.getpid(), _Client(words, scratch), False
    try:
        try:
            path = client.await_socket()
            # Ctrl-C may come just as the call returns.
            has_begun = True
            try:
                _agent.begin(path)
            except Error:
                has_begun = False
                raise
            yield
        finally:
            if has_begun and os.getpid() == pid:
                # The wait for the device is here, and Ctrl-C is raised only after it.
                try:
                    _agent.end()
                finally:
                    status, notices = client.finish()
    finally:
        if os.getpid() == pid:
            client.close()
            report._is_open = False
    if os.getpid() != pid:
        return
    if status:
        error = _command.failure(status, notices)
        error.report = report
        raise error
    on_notices(notices)


@contextlib.contextmanager
def record(
    arguments: Sequence[str],
    mode: str,
    options: Mapping[str, object],
    on_notices: Callable[[str], None],
) -> Iterator[Report]:
    scratch = Scratch()
    words, reading_options = _recording.plan(arguments, mode, options, scratch.report)
    report = Report(scratch.report, reading_options, scratch)
    report._is_open = True
    if not _turn.acquire(blocking=False):
        raise Error("Another block is being profiled in this process, and blocks cannot overlap.")
    try:
        with _session(words, report, scratch, on_notices):
            yield report
    finally:
        _turn.release()


def profile(
    *arguments: str, mode: str = "profile", **options: object
) -> contextlib.AbstractContextManager[Report]:
    """Profiles or traces the launches that this process makes, on any thread, within the block.

    The options are those of the command, such as set="full" or kernel_name="regex:gemm". The
    arguments are further words of its command line. The report can be read once the block has
    ended, also by an exception.
    """
    return record(arguments, mode, options, _command.warn)
