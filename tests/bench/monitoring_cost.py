"""What monitoring costs the machine, and how soon it makes way for a profile."""

import time
from pathlib import Path

from harness import ACU, TESTS, cuda_script, finish
from monitored import GAPS, LISTEN, wait_for_sampler
from service import Service

from .measuring import best_seconds_on_busy_gpu, slowdowns_of_busy_gpu

CARD = "0"
SHIPPED = (TESTS.parent / "systemd/acud.conf").read_text().split("[monitoring]")[1]
IDLE_SECONDS, SCRAPE_SECONDS = 10, 5


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def idle_share(service):
    parts = {name: service.children(f"acud-{name}") for name in ("exporter", "sampler")}
    parts["monitor"] = [service.process.pid]
    before = {name: sum(map(cpu_seconds, pids)) for name, pids in parts.items()}
    for _ in range(IDLE_SECONDS // SCRAPE_SECONDS):
        time.sleep(SCRAPE_SECONDS)
        service.metrics()
    shares = {x: (sum(map(cpu_seconds, parts[x])) - before[x]) / IDLE_SECONDS for x in parts}
    listed = ", ".join(f"{name} {share:.2%}" for name, share in shares.items())
    print(f"  idle: {sum(shares.values()):.2%} of a core (target: under 1%): {listed}")
    return sum(shares.values())


def handover_seconds(service):
    """From a profile's request to its lease, and from its end or death to the next samples."""
    waits, resumptions = [], []
    for ends_well in True, False:
        waited = service.metrics().value("acud_lease_wait_seconds_total")
        script = cuda_script("alloc:a launch:increment:a sync wait")
        holder = service.user(0).start(ACU, "--metrics=smsp__inst_executed.sum", *script)
        holder.stdout.readline()
        start = time.monotonic()
        if not ends_well:
            holder.kill()
        finish(holder, "\n")
        wait_for_sampler(service, CARD)
        resumptions.append(time.monotonic() - start)
        waits.append(service.metrics().value("acud_lease_wait_seconds_total") - waited)
    print(f"  yields in {max(waits) * 1000:.0f} ms (target: 200);", end=" ")
    print(
        "resumes {:.2f} s after an end and {:.2f} s after a kill (target: 2)".format(*resumptions)
    )
    return max(waits), max(resumptions)


def monitoring_cost(machine):
    (bare,) = best_seconds_on_busy_gpu(machine, [[]])
    with Service(machine, f"{LISTEN}counter-profile = default\n{SHIPPED}") as service:
        wait_for_sampler(service, CARD)
        idle = idle_share(service)
        variants = {"counters and gauges": [], "with acu --monitor too": [ACU, "--monitor"]}
        slowdowns = slowdowns_of_busy_gpu(service.user(0), variants, bare)
        lost = service.metrics().value(GAPS, card=CARD, reason="failure")
        print(f"  {lost:.1f} s without counters through failures")
        wait, resumption = handover_seconds(service)
    is_cheap = idle < 0.01 and max(slowdowns.values()) < 0.01
    return is_cheap and not lost and wait <= 0.2 and resumption <= 2
