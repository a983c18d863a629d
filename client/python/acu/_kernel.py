"""One launch of a report, made from the command's JSON."""

from __future__ import annotations

import difflib
from dataclasses import dataclass, field
from typing import Any, Optional, Union

from ._command import DURATION

Value = Optional[Union[float, str]]


class Metrics(dict[str, Value]):
    """Values by name, each in its base unit. One that could not be measured is None."""

    def __init__(self, members: dict[str, dict[str, Any]]) -> None:
        super().__init__((name, x.get("value", x.get("text"))) for name, x in members.items())
        self._members = members

    def __missing__(self, name: str) -> Value:
        nearest = difflib.get_close_matches(str(name), self, n=1)
        hint = f"; the nearest that was is {nearest[0]}" if nearest else ""
        raise KeyError(f"Metric {name} was not collected{hint}.")

    def reason(self, name: str) -> str | None:
        """Why the value is None. None if there is a value."""
        return self._member(name, "absent")

    def unit(self, name: str) -> str | None:
        return self._member(name, "unit")

    def _member(self, name: str, key: str) -> str | None:
        if name not in self:
            self.__missing__(name)
        return self._members[name].get(key)


@dataclass(frozen=True)
class Advice:
    rule: str
    #: OPT for a chance to gain, INF for information.
    type: str
    title: str
    evidence: str
    next_step: str
    #: The line or instruction, with its text, file, line, function, offset and share_pct.
    place: dict[str, Any] | None

    def __str__(self) -> str:
        where = f" at {self.place['text']}" if self.place else ""
        return f"{self.title}{where}. {self.evidence} {self.next_step}".strip()


@dataclass(frozen=True)
class Kernel:
    """A launch of a kernel, or of a whole graph or range."""

    name: str
    grid: tuple[int, ...] | None
    block: tuple[int, ...] | None
    device: int
    metrics: Metrics = field(repr=False)
    advice: list[Advice] = field(repr=False)
    #: All that --json has of it. See docs/reference/formats.md.
    json: dict[str, Any] = field(repr=False)

    @property
    def duration_ns(self) -> float | None:
        """Without counters, as the overview has it, if the launch was replayed."""
        value = self.json.get("undisturbed_ns") or self.metrics.get(DURATION)
        return None if isinstance(value, str) else value


def kernel_from(member: dict[str, Any]) -> Kernel:
    """Takes a launch of a profile, or a kernel's event in a trace."""
    if "metrics" in member:
        metrics = member["metrics"]
    else:
        metrics = {DURATION: {"value": member["duration_ns"], "unit": "nsecond"}}
    advice = [
        Advice(x["rule"], x["type"], x["title"], x["evidence"], x["next_step"], x["place"])
        for x in member.get("advice", ())
    ]
    grid, block = (tuple(member[key]) if member[key] else None for key in ("grid", "block"))
    return Kernel(member["name"], grid, block, member["device"], Metrics(metrics), advice, member)
