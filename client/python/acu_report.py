"""Reads acu's reports with the calls of the vendor's module of this name."""

from __future__ import annotations

import functools
import os
import re
import warnings
from collections.abc import Iterator
from typing import Any

import acu


class IMetric:
    ValueKind_UNKNOWN, ValueKind_STRING, ValueKind_DOUBLE, ValueKind_UINT64 = range(4)

    def __init__(self, metrics: acu.Metrics, name: str) -> None:
        self._name = name
        self._value, self._unit = metrics[name], metrics.unit(name)
        self._reason = metrics.reason(name)

    def name(self) -> str:
        return self._name

    def unit(self) -> str:
        return self._unit or ""

    def has_value(self) -> bool:
        return self._value is not None

    def value(self) -> float | str | None:
        return self._value

    def kind(self) -> int:
        if isinstance(self._value, int) and self._value >= 0:
            return self.ValueKind_UINT64
        if isinstance(self._value, str):
            return self.ValueKind_STRING
        return self.ValueKind_UNKNOWN if self._value is None else self.ValueKind_DOUBLE

    def _measured(self) -> float | str:
        """A number in place of an absent value would pass for a measurement."""
        if self._value is None:
            raise acu.Error(f"{self._name} has no value: {self._reason}.")
        return self._value

    def as_double(self) -> float:
        return float(self._measured())

    def as_uint64(self) -> int:
        return int(self._measured())

    def as_string(self) -> str:
        return str(self._measured())

    def __str__(self) -> str:
        return self._name


class IAction:
    """One launch."""

    NameBase_FUNCTION, NameBase_DEMANGLED, NameBase_MANGLED = range(3)

    def __init__(self, context: IContext, kernel: acu.Kernel, place: int) -> None:
        self._context, self._kernel, self._place = context, kernel, place

    def name(self, base: int = NameBase_FUNCTION) -> str:
        return str(self._kernel.json[("name", "demangled", "mangled")[base]])

    @functools.cached_property
    def _metrics(self) -> acu.Metrics:
        own = self._kernel.json["metrics"]
        return acu.Metrics({**self._context._attributes[self._kernel.device], **own})

    def metric_names(self) -> tuple[str, ...]:
        return tuple(self._metrics)

    def metrics(self) -> dict[str, IMetric]:
        return {name: self[name] for name in self}

    def metric_by_name(self, name: str) -> IMetric | None:
        metrics = self._metrics_with(name)
        return IMetric(metrics, name) if name in metrics else None

    def _metrics_with(self, name: str) -> acu.Metrics:
        """The report may have the value under another name, which only the command knows."""
        if name in self._metrics or not re.fullmatch(r"[\w.]+", name):
            return self._metrics
        found = self._context._look_up(name)[self._place]
        return acu.Metrics(found) if name in found else self._metrics

    def source_files(self) -> dict[str, str]:
        """By path, the text of the report's sources. It is empty without --import-source yes."""
        return dict(self._context._sources)

    def __getitem__(self, name: str) -> IMetric:
        return IMetric(self._metrics_with(name), name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._metrics)

    def __len__(self) -> int:
        return len(self._metrics)

    def __str__(self) -> str:
        return self.name()


class IRange(list[IAction]):
    """The launches of one stream."""

    def num_actions(self) -> int:
        return len(self)

    def action_by_idx(self, index: int) -> IAction:
        return self[index]


class IContext(list[IRange]):
    """A report."""

    def __init__(self, report: acu.Report) -> None:
        if report.kind == "trace":
            raise acu.Error(f"{report.path} holds a trace, not a profile. Use acu.load().")
        self._report = report
        self._looked_up: dict[str, list[dict[str, dict[str, Any]]]] = {}
        streams: dict[tuple[object, ...], IRange] = {}
        for place, kernel in enumerate(report.kernels):
            key = tuple(kernel.json[x] for x in ("host", "pid", "device", "context", "stream"))
            streams.setdefault(key, IRange()).append(IAction(self, kernel, place))
        super().__init__(streams.values())

    @functools.cached_property
    def _attributes(self) -> dict[int, dict[str, dict[str, Any]]]:
        """By device, in the form of a kernel's metrics."""
        return {
            device["index"]: {
                "device__attribute_display_name": {"text": device["name"]},
                **{f"device__attribute_{k}": {"value": x} for k, x in device["attributes"].items()},
            }
            for device in self._report.json(launch_count=1)["reports"][0]["devices"]
        }

    @functools.cached_property
    def _sources(self) -> dict[str, str]:
        sources = self._report.json(page="source")["reports"][0]["sources"]
        return {x["path"]: "".join(f"{line}\n" for line in x.get("lines", ())) for x in sources}

    def _look_up(self, name: str) -> list[dict[str, dict[str, Any]]]:
        """For each launch, what `--metrics name` gives."""
        if name not in self._looked_up:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                kernels = self._report.json(metrics=name)["reports"][0]["kernels"]
            self._looked_up[name] = [kernel["metrics"] for kernel in kernels]
        return self._looked_up[name]

    def num_ranges(self) -> int:
        return len(self)

    def range_by_idx(self, index: int) -> IRange:
        return self[index]


def load_report(path: str | os.PathLike[str]) -> IContext:
    return IContext(acu.load(path))
