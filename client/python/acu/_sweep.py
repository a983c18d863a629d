"""Measures one function under each of several configurations."""

from __future__ import annotations

import statistics
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _agent, _command, _frame
from ._block import record
from ._errors import Error, NothingProfiled, UsageError
from ._kernel import Kernel, Metrics
from ._report import Report

if TYPE_CHECKING:
    import pandas

# They count launches over the whole sweep, and would leave later configurations without any.
_COUNTING = (
    "kernel_id launch_count launch_last launch_skip launch_skip_before_match samples_per_kernel "
    "time_budget mode trace"
).split()
_RANGE_DOMAIN = "acu"

# The places of a row, and of the call among that row's.
_Call = tuple[int, int]


@dataclass
class SweepRow:
    config: Any
    #: The device's time for the kernels of each call, measured without counters or replay.
    times_ns: list[float] = field(default_factory=list)
    #: The launches of one call, with their counters and advice.
    kernels: list[Kernel] = field(default_factory=list)
    #: Why there is no time, as for a configuration that does not compile.
    reason: str | None = None
    # Of each launch of a timed call, since the counters that were chosen may lack the duration.
    _durations_ns: list[float] = field(default_factory=list, init=False, repr=False)

    @property
    def time_ns(self) -> float | None:
        """The median."""
        return statistics.median(self.times_ns) if self.times_ns else None

    @property
    def kernel(self) -> Kernel | None:
        """The longest of the launches."""
        durations = self._durations_ns
        if len(durations) != len(self.kernels):
            durations = [kernel.duration_ns or 0 for kernel in self.kernels]
        return self.kernels[durations.index(max(durations))] if self.kernels else None

    @property
    def metrics(self) -> Metrics:
        """Those of the longest launch."""
        return self.kernel.metrics if self.kernel else Metrics({})


class Sweep(list[SweepRow]):
    """A row for each configuration, in their order. It shows itself with the fastest first."""

    def ranked(self) -> list[SweepRow]:
        return sorted(self, key=lambda row: (row.time_ns is None, row.time_ns))

    @property
    def best(self) -> SweepRow:
        row = self.ranked()[0]
        if row.time_ns is None:
            raise Error(f"No configuration has a time: {row.reason}")
        return row

    def to_pandas(self) -> pandas.DataFrame:
        """The members of a configuration that is a mapping each get a column."""
        _frame.require_pandas()
        import pandas

        records = []
        for row in self:
            own = {
                "time_ns": row.time_ns,
                "reason": row.reason,
                "launches": len(row.kernels),
                "kernel": row.kernel and row.kernel.name,
                **{name: float("nan") if x is None else x for name, x in row.metrics.items()},
            }
            config = row.config if isinstance(row.config, Mapping) else {"config": row.config}
            records.append({f"config_{k}" if k in own else k: x for k, x in config.items()} | own)
        return pandas.DataFrame(records)

    def __repr__(self) -> str:
        lines = [("Time", "Slower", "Configuration", "Advice")]
        fastest = self.ranked()[0].time_ns if self else None
        for row in self.ranked():
            advice = row.kernel.advice[0].title if row.kernel and row.kernel.advice else ""
            time = "" if row.time_ns is None else f"{row.time_ns / 1000:.2f} us"
            ratio = f"{row.time_ns / fastest:.2f}x" if row.time_ns and fastest else ""
            lines.append((time, ratio, str(row.config), (row.reason or advice).split("\n")[0]))
        first, second, third = (max(len(line[i]) for line in lines) for i in range(3))
        return "\n".join(
            f"{a:>{first}}  {b:>{second}}  {c:{third}}  {d}".rstrip() for a, b, c, d in lines
        )


def _release_locals(error: BaseException | None) -> None:
    """They may hold the memory that the next configuration needs."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


class _Sweeper:
    def __init__(self, run: Callable[..., object], rows: Sweep, options: dict[str, object]) -> None:
        self.run, self.rows, self.options = run, rows, options
        self.errors: dict[int, Exception] = {}

    def call(self, place: int) -> None:
        """A configuration that raises gets its reason, and is not called again."""
        row = self.rows[place]
        try:
            if place in self.errors:
                return
            if isinstance(row.config, Mapping):
                self.run(**row.config)
            else:
                self.run(row.config)
        except Exception as error:
            row.reason, row.times_ns = f"{type(error).__name__}: {error}", []
            _release_locals(error)
            self.errors[place] = error

    def working_places(self) -> list[int]:
        places = [place for place in range(len(self.rows)) if place not in self.errors]
        if not places:
            raise Error(f"Every configuration fails. {self.rows[0].reason}") from self.errors[0]
        return places

    def warm_up(self) -> None:
        for place in range(len(self.rows)):
            self.call(place)

    def measure(
        self,
        calls: Sequence[_Call],
        options: Mapping[str, object],
        on_notices: Callable[[str], None],
    ) -> tuple[Report, dict[_Call, list[Kernel]]]:
        """One session for all, as starting one costs far more than a call."""
        names = {f"sweep {place}.{number}": (place, number) for place, number in calls}
        launches = defaultdict(list)
        try:
            with record((), "profile", {**options, "nvtx": True}, on_notices) as report:
                for name, (place, _) in names.items():
                    with _agent.named_range(name):
                        self.call(place)
        except NothingProfiled:
            if any(place not in self.errors for place, _ in calls):
                raise
        if report.partial:
            raise Error(f"The sweep lacks launches: {report.partial}")
        for kernel in report.kernels:
            for around in kernel.json["ranges"]:
                if around["domain"] == _RANGE_DOMAIN:
                    launches[names[around["name"]]].append(kernel)
        return report, launches

    def time(self, places: Sequence[int], repeat: int) -> None:
        options = {k: x for k, x in self.options.items() if k not in _command.CHOICES}
        options.update(metrics=_command.DURATION, counter_access="none")
        # In turns, so that a drift of the clocks favours none.
        calls = [(place, number) for number in range(repeat) for place in places]
        counts = defaultdict(set)
        for (place, _), kernels in self.measure(calls, options, _command.warn)[1].items():
            row = self.rows[place]
            counts[place].add(len(kernels))
            row._durations_ns = [kernel.duration_ns or 0 for kernel in kernels]
            row.times_ns.append(sum(row._durations_ns))
            for kernel in kernels:
                row.reason = row.reason or kernel.metrics.reason(_command.DURATION)
        for row in self.rows:
            if row.reason or not row.times_ns:
                row.times_ns, row.reason = [], row.reason or "no launch was profiled"
        if any(len(counts[place]) > 1 for place in self.working_places()):
            _command.warn(
                f"{_command.WARNING}Calls of one configuration differ in their launches. If "
                "another thread launches meanwhile, leave its kernels out with kernel_name."
            )

    def count(self, places: Sequence[int]) -> None:
        notices: list[str] = []
        calls = [(place, 0) for place in places]
        report, launches = self.measure(calls, self.options, notices.append)
        devices = report.json(page=None, launch_count=1)["reports"][0]["devices"]
        passes = {device["index"]: device["passes"] or 0 for device in devices}
        kernels = {place: launches[place, 0] for place in places}
        lacking = {
            place: own
            for place, own in kernels.items()
            if any(_lacks_own_passes(kernel, passes[kernel.device]) for kernel in own)
        }
        # Without replay, passes come from repeats, which must be the configuration's own. A
        # session's first launch of each may be only timed.
        repeats = max(passes.values(), default=0) + 1
        for group in _group_unlike(lacking):
            calls = [(place, number) for number in range(repeats) for place in group]
            launches = self.measure(calls, self.options, notices.append)[1]
            kernels.update({call[0]: launches[call] for call in calls[-len(group) :]})
        for place in places:
            self.rows[place].kernels = [] if place in self.errors else kernels[place]
        # Otherwise they tell of values that later repeats have supplied.
        if not lacking:
            _command.warn("".join(notices))
        else:
            _command.warn(
                f"{_command.WARNING}Launches of {len(lacking)} of the configurations could not "
                "be replayed, so their counters come from their own further calls."
            )


def _group_unlike(kernels: Mapping[int, Sequence[Kernel]]) -> list[list[int]]:
    """Places with no kernel and shape in common can share a session, and its changes of pass."""
    groups: list[tuple[list[int], set[object]]] = []
    for place, own in kernels.items():
        shapes = {(x.device, x.name, x.json.get("variant"), str(x.grid), str(x.block)) for x in own}
        group = next((x for x in groups if x[1].isdisjoint(shapes)), None)
        if not group:
            group = [], set()
            groups.append(group)
        group[0].append(place)
        group[1].update(shapes)
    return [places for places, _ in groups]


def _lacks_own_passes(kernel: Kernel, passes: int) -> bool:
    return bool(kernel.json["source_launches"] > 1 or 0 < kernel.json["passes"] < passes)


def sweep(
    run: Callable[..., object], configs: Iterable[Any], *, repeat: int = 10, **options: object
) -> Sweep:
    """Calls run(config), or run(**config) for a mapping, and measures its launches.

    Each configuration is called once to warm up, `repeat` times for its time, and again for the
    counters that the options choose. One that raises gets a reason and no time.
    """
    if repeat < 1:
        raise UsageError(f"repeat takes a number from 1, not {repeat}.")
    for name in options.keys() & _COUNTING:
        raise UsageError(f"{name} cannot be used with a sweep, which measures every call.")
    rows = Sweep(SweepRow(config) for config in configs)
    if not rows:
        raise UsageError("A sweep needs at least one configuration.")
    sweeper = _Sweeper(run, rows, options)
    sweeper.warm_up()
    sweeper.time(sweeper.working_places(), repeat)
    sweeper.count(sweeper.working_places())
    return rows
