"""What a profile records of the conditions that can change its values."""

import csv
import json
import re

import pytest
from harness import cuda_script, opencl_script
from made_up import Launch, write_report

DURATION = "--metrics=ppu__time_duration.sum"
SHORT = cuda_script("alloc:a launch:increment:a sync")
LONGER = cuda_script("alloc:a launch:increment:a sync sleep:450")


def profile(machine, name, management, *arguments):
    return machine.acu(DURATION, "-o", name, *arguments, env={"DOUBLE_MANAGEMENT": management})


def report_of(machine, name):
    return json.loads(machine.acu("--import", name, "--json").out)["reports"][0]


def differences(machine, *names):
    return re.findall(r"differ in (.*), which", machine.acu("--diff", *names).err)


def test_even_a_short_profile_has_its_settings_route_and_clocks(double):
    # The thermometer is stuck, but a profile reads no gauge beyond the clocks.
    run = profile(double, "r", "stuck", "--cache-control=all", "--replay-window=7", *SHORT)
    assert "==WARNING==" not in run.err
    report = report_of(double, "r")
    assert report["settings"] == {
        "replay_mode": "kernel",
        "replay_window": 7,
        "flush_caches": True,
        "lock_clocks": False,
    }
    (device,) = report["devices"]
    assert (device["route"], device["passes"]) == ("context", 1)
    samples = device["clocks"]["core_mhz"]["samples"]
    assert device["clocks"] == {
        "core_mhz": {"samples": samples, "minimum": 1095, "maximum": 1095},
        "memory_mhz": {"samples": samples, "minimum": 2619, "maximum": 2619},
        "throttling": {"samples": samples, "throttled": {}},
    }


def test_throttling_is_counted_and_a_warning_unless_it_was_chosen(double):
    hot = profile(double, "hot", "hot", *LONGER)
    for err in hot.err, double.acu("--import", "hot").err:
        causes = re.findall(r"==WARNING== The clocks of device 1 were throttled (.*),", err)
        assert causes == ["by the power cap", "by heat"]
    throttling = report_of(double, "hot")["devices"][0]["clocks"]["throttling"]
    assert throttling["throttled"] == dict.fromkeys(causes, throttling["samples"] - 1)

    assert "==WARNING==" not in profile(double, "held", "held", *SHORT).err
    throttling = report_of(double, "held")["devices"][0]["clocks"]["throttling"]
    assert list(throttling["throttled"]) == ["by a clock setting"]

    assert differences(double, "hot", "held") == ["their core clocks", "throttling"]
    assert differences(double, "hot", "hot") == []
    write_report(double.folder / "unread", [Launch("increment")])
    assert differences(double, "hot", "unread") == ["their devices or counter routes"]


def test_clocks_that_cannot_be_read_are_absent(pocl):
    pocl.acu(DURATION, "-o", "r", *opencl_script("launch:increment sync"))
    clocks = report_of(pocl, "r")["devices"][0]["clocks"]
    assert [list(gauge) for gauge in clocks.values()] == [["absent"]] * 3


@pytest.mark.parametrize("management", ["mps", "mps host_pids", "graphics"])
def test_launches_under_mps_are_labelled_in_every_format(double, management):
    def shown(*options):
        return double.acu("--import", "r", *options).out

    is_shared = "mps" in management
    label = "any other client of MPS" * is_shared
    run = profile(double, "r", management, *SHORT)
    assert run.err.count("==WARNING== MPS runs on device 1.") == is_shared
    assert re.findall("Shared with: (.*)", shown()) == [label] * is_shared
    long = csv.DictReader(shown("--csv").splitlines())
    remarks = [row["Rule Description"] for row in long if row["Rule Name"] == "SharedWith"]
    assert remarks == [label] * is_shared
    (wide,) = csv.DictReader(shown("--csv", "--page=raw").splitlines())
    assert wide["Shared With"] == label
    assert report_of(double, "r")["kernels"][0]["under_mps"] is is_shared
