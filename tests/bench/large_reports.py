"""The cost of printing."""

import subprocess

from harness import ACU, opencl_script


def printing_cost(machine, *options):
    """CPU seconds and peak megabytes. GNU time forks acu, so Python's memory is not counted."""
    run = machine.run(
        "time", "-f", "%U %S %M", ACU, "-i", "r.acurep", *options, stdout=subprocess.DEVNULL
    )
    user, system, kilobytes = map(float, run.err.split()[-3:])
    assert run.status == 0, run.err
    return user + system, kilobytes / 1000


def large_reports(machine):
    """Printing 100,000 kernels, beside a quarter as many."""
    formats = [
        "--page=details",
        "--page=raw --csv",
        "--csv",
        "--json",
        "--print-summary=per-kernel",
    ]
    costs = []
    for count in 25000, 100000:
        script = opencl_script(f"launch:increment:64:64:{count} sync")
        machine.acu("-f", "-o", "r", "--section=LaunchStats,Occupancy", *script)
        costs.append([printing_cost(machine, *options.split()) for options in formats])
    for options, (short, _), (long, megabytes) in zip(formats, *costs):
        print(f"  {options:28}{short:6.2f} s, then {long:6.2f} s in {megabytes:.0f} MB")
    print("  targets: under 100 MB, and about four times as long")
    return all(long < 6 * short and size < 100 for (short, _), (long, size) in zip(*costs))
