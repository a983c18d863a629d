"""Profiles a block of this process. An acu holds its session, as it does a program's."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence

from . import _agent, _command
from ._errors import Error
from ._report import Report, Scratch

_SOCKET_PATH_BYTES = 256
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
        command = [_command.installation().command, _agent.BLOCK_OPTION, *words]
        with theirs, open(self._notices, "wb") as notices:
            # In a session of its own, Ctrl-C does not reach it.
            self._process = subprocess.Popen(
                [*command, "--", *_agent.program()],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=notices,
                start_new_session=True,
            )

    def await_socket(self) -> bytes:
        path = self._channel.recv(_SOCKET_PATH_BYTES)
        if not path.endswith(b"\0"):
            raise _command.failure(*self.finish())
        return path

    def finish(self) -> tuple[int, str]:
        """Returns its status and its notices."""
        # Unlike closing, this reaches it even if a forked child has a copy of the channel.
        self._channel.shutdown(socket.SHUT_WR)
        while self._channel.recv(1 << 16):
            continue
        return self._process.wait(), _command.decode(self._notices.read_bytes())

    def close(self) -> None:
        self._channel.close()
        self._process.terminate()
        try:
            self._process.wait(_END_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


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
                _agent.end()
                status, notices = client.finish()
                report._is_open = False
    finally:
        if os.getpid() == pid:
            client.close()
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
    words = [*arguments, *_command.spell_recording(mode, options, scratch.report)]
    report = Report(scratch.report, scratch=scratch)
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
