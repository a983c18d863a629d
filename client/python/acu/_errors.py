"""What the package raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._report import Report


class Error(Exception):
    """acu, or the program that it ran, has failed."""

    #: The exit status of acu, or a signal's number negated.
    status: int | None = None
    #: What was measured until then, if a report was begun.
    report: Report | None = None


class UsageError(Error, ValueError):
    """An option or its value is wrong."""


class NothingProfiled(Error):
    """There was no launch, or the filters left none. The message says which."""


class TimedOut(Error):
    """The program was ended at its time limit."""


class ProfileWarning(UserWarning):
    """A warning that the command would have printed."""
