"""A report's file. Everything in it is read through the command, when it is first asked for."""

from __future__ import annotations

import functools
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _command, _frame, _page
from ._errors import Error
from ._kernel import Kernel, kernel_from

if TYPE_CHECKING:
    import pandas

SUFFIX = ".acurep"


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class Scratch:
    """A temporary folder for a report that is not saved yet. A forked child leaves it alone."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="acu-")).absolute()
        self.report = self.folder / f"report{SUFFIX}"
        self.output = self.folder / "output"
        weakref.finalize(self, _remove, self.folder, os.getpid())


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class Report:
    """A profile or a trace. It shows itself as its overview."""

    def __init__(
        self,
        path: Path,
        options: Mapping[str, object] | None = None,
        scratch: Scratch | None = None,
    ) -> None:
        self._path = path
        given = (options or {}).items()
        self._options = {name: x for name, x in given if name not in _command.VIEWS}
        self._view = {name: x for name, x in given if name in _command.VIEWS and x is not None}
        self._scratch = scratch
        self._identity = None if scratch else _identity(path)
        self._is_open = False

    @property
    def path(self) -> Path:
        """Unless the report was loaded, this file goes when the report does."""
        if self._is_open:
            raise Error("The report can be read only after its block has ended.")
        if not self._scratch and _identity(self._path) != self._identity:
            raise Error(f"{self._path} has changed since it was loaded. Load it again.")
        return self._path

    def _words(self, options: Mapping[str, object]) -> list[str]:
        return _command.spell({**self._options, **options, "import": self.path})

    def _read(self, *first: str, **options: object) -> bytes:
        output, notices, _ = _command.call([*first, *self._words(options)])
        # A new report's warnings came as it was made.
        if not self._scratch:
            _command.warn(notices)
        return output

    def text(self, **options: object) -> str:
        """What `acu --import` prints with these options, such as page="source"."""
        view = {} if {"print_summary", *_command.VIEWS} & options.keys() else self._view
        return _command.decode(self._read(**view, **options))

    def json(self, **options: object) -> dict[str, Any]:
        """The same with --json. See docs/reference/formats.md."""
        document: dict[str, Any] = json.loads(self.text(**options, json=True))
        return document

    def html(self, **options: object) -> str:
        """The web page, which needs no other file."""
        return _page.write(self._words({"group_by": self._view.get("group_by"), **options}))

    @functools.cached_property
    def overview(self) -> dict[str, Any]:
        """The verdict, the next steps and a row for each kernel."""
        return self.json(page="overview", group_by=self._view.get("group_by"))

    @property
    def kind(self) -> str:
        """One of "profile", "live" and "trace"."""
        return str(self.overview["kind"])

    @property
    def partial(self) -> str | None:
        """Why launches may be missing, or None."""
        reason: str | None = self.overview["reports"][0]["partial"]
        return reason

    @property
    def notes(self) -> list[str]:
        return list(self.overview["reports"][0]["notes"])

    @property
    def output(self) -> str | None:
        """What the program of run() wrote to its standard output and error."""
        if self._scratch and self._scratch.output.exists():
            return _command.decode(self._scratch.output.read_bytes())
        return None

    @functools.cached_property
    def kernels(self) -> list[Kernel]:
        """Every launch, in order. Those of a trace have only their duration."""
        if self.kind == "trace":
            kinds = self._options.get("trace_kinds") or "kernel"
            events = self.json(page="trace", trace_kinds=kinds)["events"]
            return [kernel_from(event) for event in events if event["kind"] == "kernel"]
        return [kernel_from(member) for member in self.json(page=None)["reports"][0]["kernels"]]

    def to_pandas(self, **options: object) -> pandas.DataFrame:
        """A row for each launch, or for each event of a trace. Absent values are NaN.

        The frame's attrs have each metric's "units", and the "reasons" for its absent values.
        """
        _frame.require_pandas()
        frame = _frame.frame_from(self._read(_frame.COLUMNS_OPTION, **options))
        if frame.empty:
            # The columns come with the rows, so take them from one that no filter rejects.
            given = {**self._options, **options}
            chosen = {name: x for name, x in given.items() if name in _command.CHOICES}
            words = _command.spell({**chosen, "import": self.path})
            return _frame.frame_from(_command.call([_frame.CHECK_OPTION, *words])[0]).iloc[:0]
        if "start_ns" in frame:
            return frame.sort_values("start_ns", kind="stable", ignore_index=True)
        return frame

    def save(self, path: _command.StrPath) -> Path:
        """Writes the whole report, in place of any such file. Returns its path, with the suffix."""
        name = os.fspath(path)
        target = Path(name if name.endswith(SUFFIX) else name + SUFFIX)
        if not (target.exists() and target.samefile(self.path)):
            shutil.copyfile(self.path, target)
        return target

    def __repr__(self) -> str:
        if self._is_open:
            return "<acu.Report of a block that has not ended>"
        output, notices, _ = _command.call(self._words({"page": "overview", **self._view}))
        return (_command.decode(output) + notices).rstrip("\n")

    def _repr_html_(self) -> str | None:
        if self._is_open or "page" in self._view:
            return None
        if self.path.stat().st_size > _page.EMBEDDED_MAX_BYTES:
            return None
        return _page.embed(self.html())

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.path.read_bytes(), {**self._options, **self._view})


def _restore(content: bytes, options: Mapping[str, object]) -> Report:
    scratch = Scratch()
    scratch.report.write_bytes(content)
    return Report(scratch.report, options, scratch)


def load(path: _command.StrPath, **options: object) -> Report:
    """Opens a saved report. Options that choose launches and metrics narrow it."""
    found = Path(path).absolute()
    if not found.is_file() and os.path.isfile(f"{found}{SUFFIX}"):
        found = Path(f"{found}{SUFFIX}")
    report = Report(found, options)
    _command.call([_frame.CHECK_OPTION, *report._words(report._view)])
    return report
