"""The gauges that a trace samples, against the doubles of NVML and HGML."""

import itertools

import pytest
from harness import cuda_script
from test_ppu import ppu  # noqa: F401
from timelines import trace_timeline

PROGRAM = cuda_script("alloc:a launch:increment:a sync sleep:350")
MIB, GIB = 2**20 / 1e6, 2**30 / 1e6
NO_FUNCTION = "the driver's management library lacks the function"


def constants(timeline):
    values = {name: set(timeline.values(name)) for name in timeline.counters}
    return {name: found.pop() for name, found in values.items() if len(found) == 1}


def sample(machine, settings="", program=PROGRAM, **environment):
    return trace_timeline(machine, *program, env={"DOUBLE_MANAGEMENT": settings, **environment})


def test_the_used_device_is_sampled_and_nothing_is_set(double):
    timeline = sample(double, "hot", DOUBLE_LINKS="2")
    assert constants(timeline) == {
        **constants(timeline),
        "Core clock": 1095,
        "Memory clock": 2619,
        "Power": 312.5,
        "Cores busy": 90,
        "Memory busy": 0,
        "Memory bandwidth": 30,
        "PCIe sent": pytest.approx(60 * MIB),
        "PCIe received": pytest.approx(63 * MIB),
        "Throttled by the power cap": 1,
        "Throttled by heat": 1,
    }
    assert timeline.values("Throttled")[:2] == [0, 1]
    times, degrees = zip(*timeline.counters["Temperature"])
    assert degrees == tuple(range(40, 40 + len(times)))
    assert all(b - a >= 100e6 for a, b in zip(times, times[1:]))
    for name, rate in ("Links sent", GIB), ("Links received", 2 * GIB):
        assert pytest.approx(rate, rel=0.1) in timeline.values(name)
    assert timeline.absent == {"Voltage": NO_FUNCTION}
    (group,) = [name for name in timeline.groups if name.startswith("Gauges of ")]
    assert ", device 1 (" in group
    assert not (double.folder / "clocks").exists()


def test_a_dip_of_the_clock_between_two_readings_is_shown(double):
    clock = [mhz for _, mhz in sorted(sample(double, "dip").counters["Core clock"])]
    assert [mhz for mhz, _ in itertools.groupby(clock)] == [1095, 900, 1095]


def test_an_older_device_gives_what_it_has(double):
    # It takes two readings, even on a busy machine.
    timeline = sample(double, "older flaky", [*PROGRAM, "sleep:1000"])
    found = constants(timeline)
    assert (found["Power"], found["PCIe sent"], found["PCIe received"]) == (250, 1.024, 2.048)
    assert timeline.absent == {
        "Temperature": "the device does not answer",
        "Voltage": NO_FUNCTION,
        "Memory bandwidth": "the device does not support it",
        **dict.fromkeys(["Links sent", "Links received"], "the device has no link that is up"),
    }
    assert set(timeline.absent) & set(timeline.counters) == {"Temperature"}
    assert all(degrees % 2 == 0 for degrees in timeline.values("Temperature"))


def test_a_getter_that_never_returns_costs_only_the_gauges(double):
    timeline = sample(double, "stuck")
    assert [x for x in timeline.slices if x.name == "increment"]
    assert not timeline.counters and "did not answer" in timeline.absent["Power"]


def test_hgml_is_asked_only_for_what_it_is_known_to_have(ppu):  # noqa: F811
    names = {"Core clock", "Memory clock", "Links sent", "Links received"}
    assert set(sample(ppu).counters) == names


def test_the_service_takes_the_drivers_word_for_who_uses_a_device(double, serve):
    assert constants(sample(serve(double).user(1001)))["Power"] == 312.5
    unlisted = sample(serve(double, DOUBLE_MANAGEMENT="host_pids").user(1001))
    assert not unlisted.counters and "listed no process" in unlisted.absent["Power"]
    failed = sample(serve(double, DOUBLE_MANAGEMENT="no_list").user(1001))
    assert not failed.counters and "could not list the processes" in failed.absent["Power"]
