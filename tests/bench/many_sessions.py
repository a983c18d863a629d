"""The service under load. It runs on the doubles, as root."""

import os
import shlex
import statistics
import time
from operator import sub

from cgroups import Group
from crowd import FIRST_UID, crowd_losses, is_whole, member_command
from harness import ACU, Machine, cuda_script, double_machine, finish, opencl_script
from monitored import LISTEN
from service import Service, public

from .measuring import succeed

SESSIONS = 1000
WARM_UP = 20
GROWTH_MAX_KILOBYTES = 256
CROWD = 400
CAP_MEBIBYTES = 4096
PROCESSES = 30
ADDED_MAX_MILLISECONDS = 20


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


def under_a_cap(machine):
    """400 users at once, all with counters. The cap holds them, their programs and the service."""
    with Group("memory") as cap:
        cap.limit_memory(CAP_MEBIBYTES)
        with Service(double_machine(machine.folder), prefix=cap.prefix) as service:
            start, crowd = time.perf_counter(), {}
            for number in range(1, CROWD + 1):
                user = service.user(FIRST_UID + number)
                user.prefix = cap.prefix
                crowd[number] = user.start(*member_command(number, is_counted=True))
            whole = sum(is_whole(finish(x), number, True) for number, x in crowd.items())
            queued = service.log.count("queued for")
        print(f"  {whole} of {CROWD} whole in {time.perf_counter() - start:.0f} s; {queued} queued")
        print(f"  peak {cap.peak_mebibytes()} MiB of {CAP_MEBIBYTES}, with cached files")
    return whole == CROWD


def added_milliseconds(user, option, program):
    """Runs with and without the agent take turns, so that both meet the same load."""
    line = shlex.join(map(public, program))
    # A pause, as the kernel moves a process between groups faster soon after another.
    script = f"""timed() {{
            sleep 0.1; a=$(date +%s%N); env "$@" {line} >&2; echo $(($(date +%s%N) - a))
        }}
        for i in $(seq {PROCESSES}); do
            timed -u CUDA_INJECTION64_PATH -u OPENCL_LAYERS; timed
        done >times"""
    succeed(user.run(ACU, option, "sh", "-c", script))
    times = [int(x) / 1e6 for x in (user.folder / "times").read_text().split()]
    return statistics.median(times[::2]), statistics.median(map(sub, times[1::2], times[::2]))


def cost_per_process(machine):
    """What --trace and --monitor add to each process of a job that has its own control group."""
    pocl = Machine(machine.folder, OCL_ICD_VENDORS="pocl.icd")
    cases = {
        "doubles": (double_machine(machine.folder), cuda_script("alloc:a launch:increment:a sync")),
        "PoCL": (pocl, opencl_script("launch:increment sync")),
    }
    most = 0
    for name, (devices, program) in cases.items():
        with Service(devices, LISTEN + "[access]\nclocks = none") as service, Group("") as job:
            user = service.user(FIRST_UID)
            user.prefix = job.prefix
            for option in "--trace", "--monitor":
                bare, added = added_milliseconds(user, option, program)
                load = os.getloadavg()[0]
                print(f"  {name}: {option} adds {added:.1f} ms to {bare:.1f}, at load {load:.1f}")
                most = max(most, added)
    print(f"  target: {ADDED_MAX_MILLISECONDS} ms")
    return most < ADDED_MAX_MILLISECONDS
