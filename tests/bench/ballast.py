"""What it costs that the GPU is full of data which the kernels do not touch."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ACU, WORKLOADS, finish

from .measuring import CORE_METRICS, figures_of, read_report

LAUNCHES, BALLAST_GIB = 256, 60
GIB = 1 << 30
SAMPLE_SECONDS = 0.05


def resident_bytes(root):
    """Of a process and all its descendants."""
    children, pages = {}, {}
    for path in Path("/proc").glob("[0-9]*"):
        try:
            fields = (path / "stat").read_text().rpartition(")")[2].split()
            parent, pages[int(path.name)] = int(fields[1]), int(fields[21])
        except (OSError, IndexError):
            continue  # It has just ended.
        children.setdefault(parent, []).append(int(path.name))
    family = [root]
    for pid in family:
        family += children.get(pid, [])
    return sum(pages.get(pid, 0) for pid in family) * os.sysconf("SC_PAGE_SIZE")


def run_sampled(machine, *command):
    """The run, and the most memory that its processes had resident together."""
    process = machine.start(*command)
    peak = 0
    with ThreadPoolExecutor() as pool:
        run = pool.submit(finish, process)
        while not run.done():
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(SAMPLE_SECONDS)
    return run.result(), peak


def profile_beside(machine, gibibytes):
    acu = [ACU, "-f", "-o", "r", "--measure-each-launch", "--metrics", ",".join(CORE_METRICS)]
    run, peak = run_sampled(machine, *acu, WORKLOADS / "accumulate", LAUNCHES, gibibytes)
    seconds = figures_of(run)["seconds"]
    kernels, device = read_report(machine)
    complete = sum(x["name"] == "accumulate" and x["passes"] == device["passes"] for x in kernels)
    print(f"  beside {gibibytes:2} GiB: {1000 * seconds / LAUNCHES:6.1f} ms a launch,", end=" ")
    print(f"{complete} launches with every pass, {peak / GIB:.2f} GiB of host memory")
    return seconds, complete == LAUNCHES and 0 < peak < 2 * GIB


def ballast(machine):
    empty_seconds, is_empty_sound = profile_beside(machine, 0)
    full_seconds, is_full_sound = profile_beside(machine, BALLAST_GIB)
    ratio = full_seconds / empty_seconds
    print(f"  {ratio:.2f} times as long (targets: at most 2, and under 2 GiB of host memory)")
    return is_empty_sound and is_full_sound and ratio <= 2
