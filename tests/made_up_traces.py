"""Writes traces with chosen events; see proto/schemas/trace.proto."""

import struct
from dataclasses import dataclass

from made_up import DEVICE, END, FUNCTION, HEADER, PROCESS, SESSION, record, varint

TRACE, TELEMETRY = 11, 12
KINDS = "kernel copy fill runtime driver sync range context gap".split()
# At this size a double of microseconds is good to only 250 ns.
ORIGIN_NS = 1_798_000_000 * 10**9


@dataclass
class Event:
    kind: str
    name: object
    start: int
    end: int
    id: int = 0
    stream: int = 7
    thread: int = 11
    communicates: bool = False
    size: int = 0
    device: int = 0
    found_nothing: bool = False
    domain: str = ""

    @property
    def site(self):
        """Fields by number, with a kernel's name in the place of its function."""
        place = (4, self.device), (5, 1), (6, self.stream), (7, self.thread)
        marks = (11, int(self.communicates)), (12, int(self.found_nothing)), (13, self.domain)
        return (1, KINDS.index(self.kind)), (2, self.name), *place, *marks


def packed_steps(numbers):
    steps = (b - a for a, b in zip([0, *numbers], numbers))
    return b"".join(varint(2 * x if x >= 0 else -2 * x - 1) for x in steps)


def site_message(site, functions):
    fields = dict(site)
    if KINDS[fields[1]] != "kernel":
        return fields
    return fields | {2: "", 3: functions[fields[2]], 7: 0, 8: [4, 1, 1], 9: [32, 1, 1]}


def batch_message(events, functions):
    sites = [x.site for x in events]
    places = {site: i for i, site in enumerate(dict.fromkeys(sites))}
    return {
        2: [site_message(site, functions) for site in places],
        3: b"".join(varint(places[site]) for site in sites),
        4: packed_steps([ORIGIN_NS + x.start for x in events]),
        5: b"".join(varint(x.end - x.start) for x in events),
        6: packed_steps([x.id for x in events]),
        7: b"".join(varint(x.size) for x in events if x.kind in ("copy", "fill")),
    }


def gauge_record(times, *series):
    """A series is a gauge's number, its values, and further fields."""
    listed = [{1: gauge, 2: struct.pack(f"<{len(x)}f", *x), **more} for gauge, x, more in series]
    return record(TELEMETRY, {2: 100, 3: packed_steps([ORIGIN_NS + x for x in times]), 4: listed})


def write_trace(path, events, host="host", rank=None, name="app", more=b""):
    kernels = dict.fromkeys(x.name for x in events if x.kind == "kernel")
    functions = {name: i for i, name in enumerate(kernels)}
    batches = (events[i : i + 4096] for i in range(0, len(events), 4096))
    devices = sorted({0, *(x.device for x in events)})
    records = [
        record(SESSION, {3: host, 4: ORIGIN_NS // 1000, 5: {19: 2 ** len(KINDS) - 1}}),
        *(record(DEVICE, {1: i, 2: i, 4: "Made-up GPU"}) for i in devices),
        record(PROCESS, {2: 4711, 3: name, 4: [] if rank is None else {1: rank}}),
        *(record(FUNCTION, {1: i, 2: x, 3: x, 4: x}) for x, i in functions.items()),
        *(record(TRACE, batch_message(batch, functions)) for batch in batches),
        more,
        record(END, {}),
    ]
    path.write_bytes(HEADER + b"".join(records))
