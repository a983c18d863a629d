"""acud, as root, reads the counters for an ordinary user."""

import re
import statistics

import pytest
from harness import TESTS, WORKLOADS, cuda_script, finish
from profiles import INSTRUCTIONS, profile
from service import Service

DEVICE = "--counter-access=device"
CONFIGURATION = "[access]\ndevice-counters = 1001\nclocks = none\n"
READ = "dram__bytes_read.sum"
DURATION = "ppu__time_duration.sum"
OCCUPANCY = "cu__warps_active.avg.pct_of_peak_sustained_active"
SHARES = [
    f"{stem}.avg.pct_of_peak_sustained_elapsed"
    for stem in ("cu__throughput", "ppu__compute_memory_throughput", "ppu__dram_throughput")
]
# Far more than the L2 cache holds.
ELEMENTS = 1 << 28
ACCUMULATE = ["-k", "accumulate", WORKLOADS / "accumulate", 4, 0]


class ConfinedService(Service):
    """With the capabilities of the systemd unit and no others."""

    def command(self, *options):
        (unit,) = (TESTS.parent / "systemd").glob("acud.service*")
        names = re.search("^CapabilityBoundingSet=(.*)", unit.read_text(), re.M)[1]
        kept = names.lower().replace("cap_", "+").replace(" ", ",")
        limits = ["--no-new-privs", f"--bounding-set=-all,{kept}"]
        return ["setpriv", *limits, *super().command(*options)]


@pytest.fixture
def service(cuda):
    with ConfinedService(cuda, CONFIGURATION) as confined:
        yield confined
        print(confined.log)


def test_alone_the_device_route_agrees_with_the_context_route(cuda, service):
    user = service.user(1001)
    metrics = [INSTRUCTIONS, READ, DURATION, OCCUPANCY, *SHARES]
    options = ["--metrics", ",".join(metrics), *ACCUMULATE]
    sampled = profile(user, DEVICE, *options).records
    exact = profile(user, "--counter-access=context", *options).records
    assert len(sampled) == len(exact) == 4
    for ours, theirs in zip(sampled, exact):
        print({name: (ours.values.get(name), theirs[name]) for name in metrics})
    for ours, theirs in zip(sampled, exact):
        assert ours[INSTRUCTIONS] == theirs[INSTRUCTIONS]
        assert ours[READ] == pytest.approx(theirs[READ], rel=0.02)
        assert ours[OCCUPANCY] == pytest.approx(theirs[OCCUPANCY], rel=0.05)
        for name in DURATION, *SHARES:
            assert ours[name] == pytest.approx(theirs[name], rel=0.15), name


def test_alone_the_service_gives_an_ordinary_user_live_counters(cuda, service):
    command = cuda_script(f"alloc:a:device:{4 * ELEMENTS} launch:read_once:a:300 sync")
    records = profile(service.user(1001), "--live", *command, print_records=False).records
    assert len(records) == 300
    assert statistics.median(x[READ] for x in records) == pytest.approx(4 * ELEMENTS, rel=0.05)


def test_alone_each_of_many_short_launches_gets_its_own_samples(cuda):
    """A launch that got its neighbour's samples would have another count."""
    turn = "launch:increment:a launch:increment:b fill:b:1 "
    script = cuda_script(f"alloc:a alloc:b:device:1048576 {turn * 1000}")
    run = profile(cuda, DEVICE, f"--metrics={INSTRUCTIONS}", *script, print_records=False)
    small, large, *rest = (record[INSTRUCTIONS] for record in run.records)
    assert 0 < small < large and rest == [small, large] * 999


def test_alone_the_default_set_has_a_value_or_a_reason_for_every_row(cuda, service):
    user = service.user(1001)
    result = profile(user, DEVICE, *ACCUMULATE)
    record = result.records[-1]
    assert "Applications running" not in result.run.err
    assert record.has_all_passes and all(record.absences.values())
    assert all(0 < record[name] <= 100 for name in (OCCUPANCY, *SHARES))


def test_alone_a_long_measurement_loses_no_samples(cuda, service):
    size, launches = 2 << 30, 100
    script = f"alloc:a:device:{size} profiler:start launch:read_once:a:{launches} profiler:stop"
    options = [DEVICE, "--replay-mode=range", f"--metrics={READ}"]
    (record,) = profile(service.user(1001), *options, *cuda_script(script)).records
    print(record[READ], "of", size * launches)
    assert record[READ] == pytest.approx(size * launches, rel=0.02)


def test_alone_work_between_launches_is_not_counted(cuda):
    script = cuda_script(
        "alloc:a alloc:b:pinned alloc:c:device:268435456 launch:increment:a launch:advance:c"
        " fill:c:1 launch:increment:a launch:increment:b print:a print:b"
    )
    for metrics in [INSTRUCTIONS], [INSTRUCTIONS, *SHARES]:
        result = profile(cuda, DEVICE, "-k", "increment", "--metrics", ",".join(metrics), *script)
        assert result.run.said == ["a = 2", "b = 1"]
        assert len({record[INSTRUCTIONS] for record in result.records}) == 1


def test_alone_a_hidden_write_to_host_memory_is_not_replayed(cuda):
    script = cuda_script("alloc:a:pinned point:a launch:increment_hidden:a print:a")
    result = profile(cuda, DEVICE, "--metrics", ",".join([INSTRUCTIONS, *SHARES]), *script)
    assert result.run.said == ["a = 1"] and "not replayed" in repr(result.records[0])


def test_alone_launches_beside_untouched_host_memory_are_replayed(cuda):
    script = cuda_script("alloc:a alloc:b:pinned launch:increment:a:2")
    result = profile(cuda, DEVICE, "--metrics", ",".join([INSTRUCTIONS, *SHARES]), *script)
    assert [record.has_all_passes for record in result.records] == [True, True]


def test_alone_another_user_on_the_gpu_stops_the_samples(cuda, service):
    neighbour = service.user(1002).start(*cuda_script("alloc:a say:up wait"))
    assert neighbour.stdout.readline() == "up\n"
    result = profile(service.user(1001), DEVICE, "--metrics", INSTRUCTIONS, *ACCUMULATE)
    finish(neighbour, "\n")
    records = result.records
    assert len(records) == 4 and "Applications running on device" in result.run.err
    assert all("another user" in record.absences[INSTRUCTIONS] for record in records)
