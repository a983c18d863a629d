"""The service under load. It runs on the doubles, as root."""

import time

from crowd import crowd_losses
from harness import cuda_script, double_machine
from service import Service

from .measuring import succeed

SESSIONS = 1000
WARM_UP = 20
GROWTH_MAX_KILOBYTES = 256


def run_sessions(service, count):
    """Every twentieth takes a lease, and every one is another user's."""
    for i in range(count):
        options = [] if i % 20 == 0 else ["--counter-access=none"]
        script = cuda_script("alloc:a launch:increment:a")
        succeed(service.user(64000 + i).acu("--metrics=smsp__inst_executed.sum", *options, *script))
    return service.footprint()


def many_sessions(machine):
    """1,000 sessions in a row, and then 64 at once."""
    with Service(double_machine(machine.folder)) as service:
        descriptors, kilobytes = run_sessions(service, WARM_UP)
        start = time.perf_counter()
        descriptors_after, kilobytes_after = run_sessions(service, SESSIONS)
        print(f"  {SESSIONS} sessions in {time.perf_counter() - start:.0f} s")
        print(f"  monitor: {descriptors} descriptors and {kilobytes} KiB before them")
        print(f"           {descriptors_after} descriptors and {kilobytes_after} KiB after")

        start = time.perf_counter()
        losses = crowd_losses(service, 64, counted=64)
        print(f"  64 users at once: {time.perf_counter() - start:.0f} s, {len(losses)} incomplete")
    print(f"  targets: no more descriptors, under {GROWTH_MAX_KILOBYTES} KiB more, none incomplete")
    has_grown = kilobytes_after - kilobytes >= GROWTH_MAX_KILOBYTES
    return descriptors_after <= descriptors and not has_grown and not losses
