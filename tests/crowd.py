"""Many users of one service, all in session at the same moment."""

import os

from harness import ACU, cuda_script, finish

FIRST_UID = 63000
INPUT = "smsp__inst_executed.sum"
BLOCK_BYTES = 1024


def member_command(number, is_counted, first=""):
    """Its grid and its data carry its number, so a record in the wrong report shows."""
    script = f"{first} alloc:a:device:{number * BLOCK_BYTES} fill:a:{number} launch:increment:a:3"
    options = [f"--metrics={INPUT}"] + ([] if is_counted else ["--counter-access=none"])
    return ACU, *options, *cuda_script(f"{script} print:a")


def start_member(service, number, is_counted):
    return service.user(FIRST_UID + number).start(*member_command(number, is_counted, "wait"))


def is_whole(run, number, is_counted):
    inputs = [number + i if is_counted else None for i in range(3)]
    seen = [(kernel.grid[0], kernel.values.get(INPUT)) for kernel in run.kernels]
    return (run.status, run.said, seen) == (0, [f"a = {number + 3}"], [(number, x) for x in inputs])


def crowd_losses(service, size, counted):
    """The runs that lack anything. The first `counted` users queue for the counters."""
    crowd = {
        number: start_member(service, number, number <= counted) for number in range(1, size + 1)
    }
    for process in crowd.values():
        process.stdout.readline()
    assert len(os.listdir(service.sessions)) == size
    for process in crowd.values():
        process.stdin.write("\n")
        process.stdin.flush()
    runs = {number: finish(process) for number, process in crowd.items()}
    return [run for number, run in runs.items() if not is_whole(run, number, number <= counted)]
