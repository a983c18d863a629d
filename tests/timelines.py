"""Reads the timelines that acu makes of traces."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

from made_up_traces import Event


@dataclass
class Slice:
    name: str
    start: int
    end: int
    track: str
    group: str
    args: dict = field(default=None, compare=False)


class Timeline:
    """Times are whole nanoseconds. Like a viewer, it insists that a lane's slices nest."""

    def __init__(self, path):
        document = json.loads(path.read_text("utf-8"), parse_float=Decimal)
        self.about, self.events = document["otherData"], document["traceEvents"]
        names = {x["tid"]: x["args"]["name"] for x in self.of("M") if "name" in x["args"]}
        self.groups = [x["args"]["name"] for x in self.of("M") if x["name"] == "process_name"]
        self.lanes = defaultdict(list)
        for x in self.of("X") + self.of("i"):
            start, duration = round(x["ts"] * 1000), round(x.get("dur", 0) * 1000)
            places = names[x["tid"]], names[x["pid"]]
            self.lanes[x["tid"]].append(
                Slice(x["name"], start, start + duration, *places, x.get("args"))
            )
        self.slices = [x for lane in self.lanes.values() for x in lane]
        for lane in self.lanes.values():
            ends = []
            for x in lane:
                ends = [end for end in ends if end > x.start]
                assert not ends or x.end <= ends[-1], x
                ends.append(x.end)

    def of(self, phase):
        return [x for x in self.events if x["ph"] == phase]

    def track(self, name):
        return [(x.name, x.start, x.end) for x in self.slices if x.track == name]

    def slice_at(self, event):
        time = round(event["ts"] * 1000)
        return [x for x in self.lanes[event["tid"]] if x.start <= time <= x.end][-1]

    @property
    def arrows(self):
        starts, ends = self.of("s"), self.of("f")
        assert [x["id"] for x in starts] == [x["id"] for x in ends]
        return [(self.slice_at(a), self.slice_at(b)) for a, b in zip(starts, ends)]

    def series(self, of_memory):
        """Lists of (time, value) by name."""
        found = defaultdict(list)
        for x in self.of("C"):
            (value,) = x["args"].values()
            if (x.get("cat") == "memory") == of_memory:
                found[x["name"]].append((round(x["ts"] * 1000), float(value)))
        return dict(found)

    @property
    def counters(self):
        return self.series(of_memory=False)

    @property
    def allocated(self):
        """The successive amounts of each kind of memory."""
        return {name: [x for _, x in found] for name, found in self.series(of_memory=True).items()}

    def values(self, counter):
        return [value for _, value in self.counters[counter]]

    @property
    def absent(self):
        """Why each gauge of the only device is."""
        ((gauges,),) = [report["gauges"] for report in self.about["reports"]]
        return gauges["absent"]


def trace_timeline(machine, *arguments, **options):
    run = machine.acu("-f", "--timeline=t.json", *arguments, **options)
    assert run.status == 0, run.err
    return Timeline(machine.folder / "t.json")


def training_step(shift=0):
    """Two launches and a graph in nested ranges, with a collective and a gap."""
    events = [
        Event("range", "step", 1000, 60_000),
        Event("range", "forward", 2000, 9000),
        Event("runtime", "cudaLaunchKernel", 3000, 8000, 1),
        Event("driver", "cuLaunchKernel", 4000, 7000, 1),
        Event("kernel", "gemm", 10_001, 30_003, 1),
        Event("driver", "cuLaunchKernelEx", 11_000, 14_000, 2),
        Event("kernel", "ncclAllReduce", 20_000, 40_000, 2, stream=9, communicates=True),
        Event("runtime", "cudaGraphLaunch", 15_000, 19_000, 3),
        Event("kernel", "left", 45_000, 52_000, 3),
        Event("kernel", "right", 48_000, 55_000, 3),
        Event("sync", "cudaDeviceSynchronize", 20_000, 56_000, 4),
        Event("gap", "collection was off", 61_000, 70_000),
        Event("runtime", "cudaMemcpyAsync", 71_000, 72_000, 5),
        Event("copy", "device to host", 73_000, 80_001, 5, size=4096),
    ]
    for event in events:
        event.start += shift
        event.end += shift
    return events[::-1]


STEP_ARROWS = [
    ("forward", "cudaLaunchKernel"),
    ("cudaLaunchKernel", "gemm"),
    ("step", "cuLaunchKernelEx"),
    ("cuLaunchKernelEx", "ncclAllReduce"),
    ("step", "cudaGraphLaunch"),
    ("cudaGraphLaunch", "left"),
    ("cudaGraphLaunch", "right"),
    ("cudaMemcpyAsync", "device to host"),
]
