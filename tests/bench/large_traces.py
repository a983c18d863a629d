"""The cost of printing a trace. It needs no device."""

from made_up import END, record
from made_up_traces import ORIGIN_NS, TRACE, Event, batch_message, packed_steps, write_trace

from .large_reports import printing_cost

BATCH_LAUNCHES = 15000
BATCH_NAMES = 25000
PERIOD_NS = 3000
KERNELS = {f"kernel_{i}": i for i in range(50)}
PEAK_MEGABYTES = 100


def launch_batches(count):
    """As from CUPTI: some calls, and then their kernels. Only a batch's first step differs."""
    names, starts = list(KERNELS), range(0, BATCH_LAUNCHES * PERIOD_NS, PERIOD_NS)
    calls = [Event("runtime", "launch", x, x + 2000 + i % 97, i + 1) for i, x in enumerate(starts)]
    work = [Event("kernel", names[x.id % 50], x.end + 5000, x.end + 7100, x.id) for x in calls]
    events = [x for i in range(0, len(calls), 500) for x in calls[i : i + 500] + work[i : i + 500]]
    batch = batch_message(events, KERNELS)
    later_steps = batch[4].removeprefix(packed_steps([ORIGIN_NS]))
    for first in range(0, count, BATCH_LAUNCHES):
        yield batch | {4: packed_steps([ORIGIN_NS + first * PERIOD_NS]) + later_steps}


def name_batches(count):
    for first in range(0, count, BATCH_NAMES):
        numbers = range(first, first + BATCH_NAMES)
        yield batch_message([Event("range", f"step {i}", i, i + i % 977) for i in numbers], {})


def write_batches(path, batches):
    write_trace(path, [Event("kernel", name, 0, 1) for name in KERNELS])
    with path.open("ab") as file:
        file.truncate(file.tell() - len(record(END, {})))
        file.writelines(record(TRACE, batch) for batch in batches)
        file.write(record(END, {}))


def scales(machine, what, make_batches, count):
    pages = "--page=summary", "--page=trace"
    costs = []
    for size in count // 10, count:
        write_batches(machine.folder / "r.acurep", make_batches(size))
        costs.append([printing_cost(machine, page) for page in pages])
    print(f"  {count // 10:,} {what}, then {count:,}")
    for page, (short, few), (long, many) in zip(pages, *costs):
        print(f"    {page:16}{short:6.2f} s in {few:.0f} MB, then {long:6.2f} s in {many:.0f} MB")
    return all(
        long < 15 * short and size < PEAK_MEGABYTES for (short, _), (long, size) in zip(*costs)
    )


def large_traces(machine):
    met = [
        scales(machine, "launches with their calls", launch_batches, 30_000_000),
        scales(machine, "ranges, each with its own name", name_batches, 3_000_000),
    ]
    print(f"  targets: under {PEAK_MEGABYTES} MB, and about ten times as long")
    return all(met)
