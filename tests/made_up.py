"""Writes reports with chosen names and values; see proto/schemas/report.proto."""

import math
import re
import struct
import zlib
from dataclasses import dataclass, field

HEADER = b"\x89ACUREP\n" + struct.pack("<I", 1)
SESSION, DEVICE, PROCESS, FUNCTION, KERNEL, NOTE, END, STALL_REASON, CODE, SOURCE = range(1, 11)
CALLER = 13
DURATION = "ppu__time_duration.sum"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(number, value):
    """A dict is a message by field number, and a list a repeated field."""
    if isinstance(value, list):
        return b"".join(encode(number, item) for item in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, dict):
        value = b"".join(encode(*item) for item in value.items())
    body = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(body)) + body


def frame(body):
    head = struct.pack("<II", len(body), zlib.crc32(body))
    return head + struct.pack("<I", zlib.crc32(head)) + body


def record(kind, message):
    return frame(encode(kind, message))


def bodies(report):
    at = len(HEADER)
    while at < len(report):
        (size,) = struct.unpack_from("<I", report, at)
        yield report[at + 12 : at + 12 + size]
        at += 12 + size


@dataclass
class Launch:
    name: str
    # A string in the place of a value is why it is absent.
    duration: object = 1000
    grid: int = 1
    metrics: dict = field(default_factory=dict)
    source_counters: object = None
    caller: int = 0

    @property
    def values(self):
        return {DURATION: self.duration, **self.metrics}


def short_name(demangled):
    head = re.split("[<(]", demangled)[0] if demangled.startswith("void ") else ""
    return re.split("::| ", head)[-1] or demangled.split("(")[0]


def kernel_record(number, launch, function, columns):
    values = [launch.values.get(name, "it was left out") for name in columns]
    kernel = {1: number, 4: function, 7: [launch.grid, 1, 1], 8: [32, 1, 1], 9: 1}
    kernel[10] = [math.nan if isinstance(x, str) else float(x) for x in values]
    kernel[11] = [{1: x, 2: i} for i, x in enumerate(values) if isinstance(x, str)]
    return record(KERNEL, {**kernel, 16: launch.source_counters or [], 60: launch.caller or []})


def write_report(path, launches, device="Made-up GPU", units=None, more=b"", ended=True, **session):
    """`more` holds further records, and `session` may have a command, settings and sections."""
    units = {DURATION: "nsecond", **(units or {})}
    columns = list({name: None for launch in launches for name in launch.values})
    functions = {name: i for i, name in enumerate({launch.name: None for launch in launches})}
    described = [{1: name, 2: units.get(name, ""), 3: f"About {name}"} for name in columns]
    fields = {"command": 2, "settings": 5, "sections": 6}
    records = [
        record(SESSION, {3: "host", **{fields[key]: value for key, value in session.items()}}),
        record(DEVICE, {4: device, 7: "context", 10: described}),
        record(PROCESS, {2: 4711, 3: "app"}),
        *(record(FUNCTION, {1: i, 2: x, 3: x, 4: short_name(x)}) for x, i in functions.items()),
        more,
        *(kernel_record(i, x, functions[x.name], columns) for i, x in enumerate(launches)),
        record(END, {}) if ended else b"",
    ]
    path.write_bytes(HEADER + b"".join(records))
