"""The device route, against stock replay of only the counters that the route can give."""

from .against_stock import collected_metrics, measure_stock, show
from .default_options import PROFILE, STOCK_LAUNCHES, show_launches
from .measuring import CORE_METRICS, measure, read_report

TARGET = 20


def device_route(machine, command, wait):
    options = ["--counter-access=device", f"--profile-from-start={not wait}"]
    metrics = "--metrics=" + ",".join(CORE_METRICS)
    acu = show("acu", measure(machine, *PROFILE, *options, metrics, *command))
    each_ms = show_launches(machine, acu)
    kernels, device = read_report(machine)
    counters = [name for name in CORE_METRICS if name in collected_metrics(kernels)]
    stock = show("stock", measure_stock(machine, command, wait, counters, STOCK_LAUNCHES))
    stock_ms = 1000 * stock["seconds"] / stock["launches"]
    print(f"  {len(counters)} of {len(CORE_METRICS)} counters in {device['passes']} passes")
    print(
        f"  {each_ms:.2f} ms a launch; stock takes {stock_ms:.0f} in {stock['passes']:.0f} passes"
    )
    print(f"  {stock_ms / each_ms:.1f} times as fast as stock (target: {TARGET})")
    return device["route"] == "device" and stock_ms / each_ms >= TARGET
