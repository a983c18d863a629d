"""The device route as an ordinary user, against stock replay.

Stock runs twice: with the same request, and with only the counters that the route could give.
"""

from harness import ACU, WORKLOADS
from service import Service

from .against_stock import collected_metrics, instructions_agree, measure_stock, show
from .measuring import CORE_METRICS, measure, read_report

COMMAND = [WORKLOADS / "accumulate", 256, 0]
UID, TARGET = 1001, 3


def device_route(machine):
    options = ["-o", "r", "--counter-access", "device", "--metrics", ",".join(CORE_METRICS)]
    with Service(machine, f"[access]\ndevice-counters = {UID}\nclocks = none\n") as service:
        user = service.user(UID)
        acu = show("acu", measure(user, ACU, *options, *COMMAND))
        kernels, device = read_report(user)
    counters = [name for name in CORE_METRICS if name in collected_metrics(kernels)]
    stock = show("stock", measure_stock(machine, COMMAND, False, CORE_METRICS))
    fewer = show("fewer", measure_stock(machine, COMMAND, False, counters))

    complete = sum(kernel["passes"] == device["passes"] for kernel in kernels)
    speedup = stock["seconds"] / acu["seconds"]
    print(f"  {len(counters)} of {len(CORE_METRICS)} counters in {device['passes']} passes")
    print(f"  stock has {stock['passes']:.0f} passes, and {fewer['passes']:.0f} for those alone")
    print(f"  {complete} launches with every pass; stock has {stock['launches']:.0f}")
    do_counts_agree = instructions_agree(kernels, stock)
    print(f"  {speedup:.1f} times as fast as stock (target: {TARGET})")
    print(f"  {fewer['seconds'] / acu['seconds']:.1f} times as fast as stock with those alone")
    is_same_work = device["route"] == "device" and complete == stock["launches"]
    return is_same_work and do_counts_agree and speedup >= TARGET
