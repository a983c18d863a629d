"""Compares two reports."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from typing import Any

from . import _command, _page
from ._errors import UsageError
from ._report import Report, load

_RESULTS = {0: "passed", 4: "failed", 5: "not judged"}


class Diff:
    """What changed from one report to another. It shows itself as `acu --diff` does."""

    def __init__(self, before: Report, after: Report, options: Mapping[str, object]) -> None:
        if set(_command.spell(before._options)) != set(_command.spell(after._options)):
            raise UsageError("The reports are narrowed differently. Give the options to diff().")
        self.before, self.after = before, after
        self._options = {**before._options, **options}
        output, notices, status = _command.call(self._words(), _RESULTS)
        self._text = (_command.decode(output) + notices).rstrip("\n")
        #: Of the conditions in fail_if: "passed", "failed" or "not judged".
        self.result = _RESULTS[status]

    def _words(self) -> list[str]:
        return _command.spell({**self._options, "diff": [self.before.path, self.after.path]})

    @property
    def passed(self) -> bool:
        return self.result == "passed"

    @functools.cached_property
    def json(self) -> dict[str, Any]:
        """See docs/reference/formats.md."""
        output = _command.call(["--json", *self._words()], _RESULTS)[0]
        document: dict[str, Any] = json.loads(output)
        return document

    def html(self) -> str:
        return _page.write(self._words(), _RESULTS)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str | None:
        return _page.embed(self.html())


def diff(
    before: Report | _command.StrPath, after: Report | _command.StrPath, **options: object
) -> Diff:
    """Takes reports or their paths, and options such as fail_if="duration>+5%"."""
    reports = [x for x in (before, after) if isinstance(x, Report)]
    # A path is narrowed as the report beside it, or the other kernels would count as changes.
    filters = reports[0]._options if reports else {}
    first, second = (x if isinstance(x, Report) else load(x, **filters) for x in (before, after))
    return Diff(first, second, options)
