"""Monitoring on the real driver. The counters see the whole GPU, so each test needs it alone."""

import time

import pytest
from harness import ACU, WORKLOADS, cuda_script
from monitored import GAPS, counting, settled_count, wait_for_sampler
from profiles import INSTRUCTIONS, METRICS, profile
from service import Service, wait_until

CARD = "0"
READ, WRITTEN = "dram__bytes_read", "dram__bytes_write"
WARPS, CYCLES = "sm__warps_active_realtime", "sm__cycles_active"
ACCUMULATE = WORKLOADS / "accumulate"


def counts_of(service, names, *command):
    settled_count(service, CARD, names[0])
    before = service.metrics().by("name", "acu_hardware_events_total", card=CARD)
    run = service.user(1001).run(*command)
    assert run.status == 0, run.err
    settled_count(service, CARD, names[0])
    after = service.metrics().by("name", "acu_hardware_events_total", card=CARD)
    print(service.metrics().text, service.log)
    assert service.metrics().value(GAPS, card=CARD, reason="failure") == 0
    return [after[name] - before[name] for name in names]


def test_alone_dram_bytes_match_a_known_copy(cuda):
    # About one more write of all that the program allocated shows too, so the copies are many.
    size, copies = 2 << 30, 500
    names = [READ, WRITTEN]
    with Service(cuda, counting(names)) as service:
        counts = counts_of(service, names, WORKLOADS / "copies", size, copies)
    print(counts, "of", size * copies)
    assert counts == pytest.approx([size * copies] * 2, rel=0.02)


def test_alone_the_fastest_counters_do_not_wrap_around(cuda):
    names = [WARPS, CYCLES, "sm__inst_executed_realtime"]
    with Service(cuda, counting(names)) as service:
        warps, cycles, instructions = counts_of(service, names, ACCUMULATE, 10_000, 0)
    print(warps, cycles, instructions)
    assert 40 < warps / cycles <= 64
    assert instructions == pytest.approx(10_000 * 12_582_912, rel=0.001)


def test_alone_monitoring_yields_to_a_live_session(cuda):
    configuration = "[access]\ndevice-counters = 1001\n" + counting([READ])
    with Service(cuda, configuration) as service:
        wait_for_sampler(service, CARD)
        result = profile(service.user(1001), "--live", ACCUMULATE, 300, 0, print_records=False)
        # Each launch reads two arrays of 64 MiB.
        assert result.records[-1]["dram__bytes_read.sum"] == pytest.approx(128 << 20, rel=0.05)
        wait_for_sampler(service, CARD)
        assert service.metrics().value(GAPS, card=CARD, reason="profile") > 0


def test_alone_profiles_succeed_while_monitoring(cuda):
    configuration = "[access]\ndevice-counters = 1001\n" + counting([[READ], [CYCLES]], "periodic")
    options = [METRICS, "--section=LaunchStats", "-k", "accumulate", ACCUMULATE, 2, 0]
    with Service(cuda, configuration) as service:
        user = service.user(1001)
        for access, socket in ("context", service.socket), ("context", "none"), ("device", None):
            wait_for_sampler(service, CARD)
            env = socket and {"ACU_SOCKET": str(socket)}
            result = profile(user, f"--counter-access={access}", *options, env=env)
            assert [record[INSTRUCTIONS] for record in result.records] == [12_582_912] * 2
            assert "busy" not in result.run.err and "waits" not in result.run.err
        wait_for_sampler(service, CARD)
        assert "they are free" in user.acu("--doctor").out

        holder = user.start(ACU, METRICS, *cuda_script("alloc:a launch:increment:a sync wait"))
        assert holder.stdout.readline().startswith("waiting")
        holder.kill()
        holder.communicate()
        start = time.monotonic()
        wait_for_sampler(service, CARD)
        print(f"resumed {time.monotonic() - start:.2f} s after a kill", service.log)
        wait_until(lambda: len(service.metrics().find("acu_hardware_events_total")) == 2)
        print(service.metrics().text)
        assert service.metrics().value(GAPS, card=CARD, reason="profile") > 0
