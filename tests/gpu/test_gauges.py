"""The gauges of a trace or a profile, beside what nvidia-smi says of the same device."""

import json

import pytest
from harness import cuda_script
from profiles import profile
from timelines import trace_timeline

LIMITS = "clocks.max.sm,clocks.max.memory,power.max_limit,temperature.gpu"


def limits_of(machine, device):
    query = [f"--id={device}", f"--query-gpu={LIMITS}", "--format=csv,noheader,nounits"]
    return map(float, machine.run("nvidia-smi", *query).out.split(","))


def test_alone_a_profile_keeps_the_clocks_that_it_ran_at(cuda):
    script = cuda_script("alloc:a launch:increment:a sync sleep:500")
    profile(cuda, "--metrics=ppu__time_duration.sum", *script)
    (report,) = json.loads(cuda.acu("-i", "r", "--json").out)["reports"]
    (device,) = report["devices"]
    core, memory, _, _ = limits_of(cuda, device["index"])

    for name, limit in ("core_mhz", core), ("memory_mhz", memory):
        clock = device["clocks"][name]
        assert clock["samples"] > 1 and 100 < clock["minimum"] <= clock["maximum"] <= limit
    assert device["clocks"]["throttling"]["samples"] > 1


def test_alone_gauges_are_plausible_and_each_has_values_or_a_reason(cuda):
    script = "alloc:a:device:268435456 launch:increment:a:2000 sync sleep:300"
    timeline = trace_timeline(cuda, *cuda_script(script))
    print({name: timeline.values(name) for name in timeline.counters}, timeline.absent)
    (gauges,) = timeline.about["reports"][0]["gauges"]
    core, memory, watts, degrees = limits_of(cuda, gauges["device"])

    assert all(100 < x <= core for x in timeline.values("Core clock"))
    assert all(100 < x <= memory for x in timeline.values("Memory clock"))
    assert all(5 < x < 2 * watts for x in timeline.values("Power"))
    assert timeline.values("Temperature")[-1] == pytest.approx(degrees, abs=15)
    assert set(timeline.values("Throttled")) <= {0, 1}
    for name in "PCIe sent", "PCIe received", "Links sent", "Links received":
        assert name in timeline.absent or all(0 <= x < 2e6 for x in timeline.values(name))
    # The kernel streams 256 MiB each time, which no cache holds.
    assert "Memory bandwidth" in timeline.absent or (
        20 < max(timeline.values("Memory bandwidth")) <= 100
    )
    kernels = [x for x in timeline.slices if x.name == "increment"]
    times = [time for time, _ in timeline.counters["Power"]]
    assert len(kernels) == 2000 and times[0] < kernels[-1].end < times[-1]


def test_an_allocation_is_in_the_timeline_until_it_is_freed(cuda):
    size = 256 << 20
    timeline = trace_timeline(cuda, *cuda_script(f"alloc:a:device:{size} sync free:a"))
    amounts = timeline.allocated["Device memory allocated"]
    # The module has a few bytes of its own.
    assert size <= max(amounts) < size * 1.01 and amounts[-1] < size * 0.01
