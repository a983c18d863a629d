"""Hardware counters and gauges for Prometheus. The driver double shows card 1 of two."""

import contextlib
import os
import re
import signal

import pytest
from harness import ACU, DOUBLES, TESTS, cuda_script, finish
from monitored import EVENTS, GAPS, LISTEN, SAMPLED, counting, settled_count, wait_for_sampler
from service import ACUD, Service, process_status, public, wait_until, with_device_node

CARD = "1"
THREADS = "sm__threads_launched"
LAUNCH_THREADS = 1024
LAUNCHES = cuda_script("alloc:a launch:increment:a:3 sync")
# The doubles count a kernel only where CUPTI is loaded.
WITHOUT_A_LEASE = ["--counter-access=none", *LAUNCHES]
HOLD = [ACU, f"--metrics={THREADS}.sum", *cuda_script("alloc:a launch:increment:a sync wait")]
DOCUMENT = TESTS.parent / "docs/admin/monitoring.md"
SHIPPED = (TESTS.parent / "systemd/acud.conf").read_text().split("[monitoring]")[1]


def count_reaches(service, launches):
    def count():
        return service.metrics().value(EVENTS, card=CARD, name=THREADS) or 0

    wait_until(lambda: count() >= launches * LAUNCH_THREADS)
    return count() == launches * LAUNCH_THREADS


def kill_all(pids):
    """The sampler of the card that the driver hides is replaced now and then."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_nothing_is_served_unless_asked_for(double, serve):
    service = serve(double)
    assert "metrics" not in service.log and not service.children("acud-exporter")


def test_gauges_and_state_come_from_an_unprivileged_exporter(double, serve):
    service = serve(double, LISTEN)
    wait_until(lambda: service.metrics().by("card", "acu_device_up") == {"0": 1, "1": 1})
    service.user(1001).acu(f"--metrics={THREADS}.sum", *LAUNCHES)
    service.wait_until_idle()
    metrics = service.metrics()
    assert metrics.value("acu_device_core_clock_hertz", card=CARD) == 1095e6
    assert metrics.value("acu_device_memory_size_bytes", card=CARD) == 80 << 30
    assert len(metrics.find("acu_device_throttled", card=CARD)) == 6
    assert "voltage" not in metrics.text and "acu_sampler" not in metrics.text
    state = "sessions", "sessions_started_total", "leases_granted_total", "leases_waiting"
    assert [metrics.value(f"acud_{name}") for name in state] == [0, 1, 1, 0]

    (exporter,) = service.children("acud-exporter")
    status = process_status(exporter)
    assert "0" not in status["Uid"].split() and not int(status["CapPrm"], 16)


def test_a_stuck_driver_costs_only_the_gauges(double, serve):
    metrics = serve(double, LISTEN + "interval-seconds = 3600", DOUBLE_MANAGEMENT="stuck").metrics()
    assert "acu_device_up" not in metrics.text and "celsius" not in metrics.text
    assert metrics.value("acud_sessions") == 0


def test_a_device_is_down_if_its_driver_is_stuck_or_gives_only_errors(double, serve):
    configuration = LISTEN + "interval-seconds = 1"
    stuck = serve(double, configuration, DOUBLE_MANAGEMENT="stuck")
    lost = serve(double, configuration, DOUBLE_MANAGEMENT="lost")
    wait_until(lambda: stuck.metrics().value("acu_device_up", card=CARD) == 0)
    wait_until(lambda: len(lost.metrics().find("acu_device_up")) == 2)
    assert lost.metrics().by("card", "acu_device_up") == {"0": 1, "1": 0}


def test_counters_yield_to_a_profile_and_outlive_every_death(double, serve):
    service = serve(double, counting([THREADS]))
    user = service.user(1001)
    wait_for_sampler(service, CARD)
    user.acu(*WITHOUT_A_LEASE)
    assert count_reaches(service, 3) and "lost samples" not in service.log

    holder = user.start(*HOLD)
    assert holder.stdout.readline().startswith("waiting")
    metrics = service.metrics()
    assert metrics.value("acu_sampler_active", card=CARD) == 0
    assert metrics.value("acu_sampler_yields_total", card=CARD) == 1
    assert metrics.value(GAPS, card=CARD, reason="profile") > 0
    run = finish(holder, "\n")
    assert run.kernels[0][f"{THREADS}.sum"] == LAUNCH_THREADS and "waits" not in run.err

    wait_for_sampler(service, CARD)
    kill_all(service.children("acud-exporter") + service.children("acud-sampler"))
    wait_until(lambda: "exporter has ended" in service.log)
    wait_until(lambda: service.metrics().value(GAPS, card=CARD, reason="failure"))
    wait_for_sampler(service, CARD)
    user.acu(*WITHOUT_A_LEASE)
    assert count_reaches(service, 6)


def test_a_samplers_death_is_noticed_before_the_next_reading(double, serve):
    service = serve(double, counting([THREADS], interval=3600))
    wait_for_sampler(service, CARD)
    kill_all(service.children("acud-sampler"))
    wait_until(lambda: "card 1 has lost samples" in service.log)
    assert "once: acud's sampler died" in service.log
    wait_for_sampler(service, CARD)


@pytest.mark.parametrize("mode, sets", [("constant", 1), ("periodic", 2)])
def test_a_dropped_reading_is_logged_and_all_its_time_is_a_gap(double, serve, mode, sets):
    service = serve(double, counting([[THREADS]] * sets, mode), DOUBLE_FAULT="overflow")
    seconds = wait_until(lambda: service.metrics().value(GAPS, card=CARD, reason="failure"))
    assert seconds > 0.9 and "once: the buffer of device-wide samples overflowed" in service.log


def test_a_failed_drain_shows_before_the_next_reading(double, serve):
    service = serve(double, counting([THREADS], interval=3600), DOUBLE_FAULT="overflow")
    wait_until(lambda: service.metrics().value(GAPS, card=CARD, reason="failure"))
    assert "once: the buffer of device-wide samples overflowed" in service.log


def test_a_device_that_could_not_be_opened_is_tried_again(double, serve):
    cupti = double.folder / "libcupti.so"
    service = serve(double, counting([THREADS]), ACU_CUPTI_LIBRARY=cupti)
    wait_until(lambda: service.metrics().value(GAPS, card=CARD, reason="failure"))
    cupti.symlink_to(public(DOUBLES / "libcupti-double.so"))
    wait_for_sampler(service, CARD)


def test_a_sampler_that_hangs_does_not_keep_the_counters(double, serve):
    service = serve(double, counting([THREADS]), DOUBLE_FAULT="sampler_hang")
    wait_for_sampler(service, CARD)
    run = service.user(1001).acu(f"--metrics={THREADS}.sum", *LAUNCHES)
    assert [kernel[f"{THREADS}.sum"] for kernel in run.kernels] == [LAUNCH_THREADS] * 3


def test_counters_that_give_no_samples_are_absent_and_not_zero(double, serve):
    configuration = "[access]\ndevice-counters = 1001\n" + counting([THREADS])
    service = serve(double, configuration, DOUBLE_FAULT="mute_unit")
    wait_until(lambda: "gives no samples" in service.log)
    assert EVENTS not in service.metrics().text
    run = service.user(1001).acu("--counter-access=device", f"--metrics={THREADS}.sum", *LAUNCHES)
    assert "gives no samples" in run.out + run.err
    assert [f"{THREADS}.sum" in kernel.values for kernel in run.kernels] == [False] * 3


def test_a_private_acud_and_the_doctor_get_the_counters_too(double, serve):
    with Service(double, counting([THREADS]), with_device_node(0o666, minor=5)) as service:
        beside = ["nsenter", f"--target={service.process.pid}", "--mount", "--wd=."]
        user = service.user(0)
        wait_for_sampler(service, CARD)
        run = user.run(*beside, *HOLD, input="\n", env={"ACU_SOCKET": "none"})
        assert run.kernels[0][f"{THREADS}.sum"] == LAUNCH_THREADS and "waits" not in run.err
        wait_for_sampler(service, CARD)
        assert "they are free" in user.run(*beside, ACU, "--doctor").out


def test_the_device_route_works_beside_monitoring(double, serve):
    service = serve(double, "[access]\ndevice-counters = 1001\n" + counting([THREADS]))
    wait_for_sampler(service, CARD)
    run = service.user(1001).acu("--counter-access=device", f"--metrics={THREADS}.sum", *LAUNCHES)
    assert [kernel[f"{THREADS}.sum"] for kernel in run.kernels] == [LAUNCH_THREADS] * 3


def test_gpu_id_deals_the_sets_out_and_periodic_takes_turns(double, serve):
    sets = [["dram__bytes_read.sum"], [THREADS]]
    dealt = serve(double, counting(sets, "gpu-id"))
    rotating = serve(double, counting(sets, "periodic"))
    assert settled_count(dealt, CARD, THREADS) == 0
    assert list(dealt.metrics().by("name", EVENTS, card=CARD)) == [THREADS]
    wait_until(lambda: len(rotating.metrics().find(SAMPLED, card=CARD)) == 2)


def check(machine, text, *options):
    (machine.folder / "c").write_text(text)
    return machine.run(ACUD, "--config=c", *options)


@pytest.mark.parametrize(
    "text, complaint",
    [
        (LISTEN + "counter-profile = p", "c:3: there is no [counter-profile p]"),
        ("[counter-profile p]", "c:1: the profile p has no counters"),
        ("[counter-profile p]\ncounters = a, b", "c:2: counters takes a JSON list"),
        ('[counter-profile p]\ncounters = ["a",\n"b"', "c:2: the [ in counters is never closed"),
        ("[counter-profile p]\n[counter-profile P]", "c:2: [counter-profile P] was already begun"),
        (counting(["a"], "often"), "c:6: sampling-mode takes constant, gpu-id or periodic"),
        (counting([]), "c:7: a set holds from 1 to 256 counters"),
        (counting(["a", "a"]), "c:7: a stands twice in one set"),
        (counting([["a"], ["b"]]), "c:5: the profile p has 2 sets, and constant takes exactly one"),
        (counting(["a"], "gpu-id"), "c:5: the profile p has one set, and gpu-id takes two or more"),
        (counting([[THREADS]] * 3, "gpu-id"), "no more than the 2 devices here"),
        (counting(["dram__byte_read"]), "can sample; the near"),
        (counting(["dram__bytes.avg"]), "dram__bytes.avg does not add up over time"),
        (
            counting([f"sm__pipe_{pipe}_cycles_active" for pipe in ("alu", "fma")]),
            "c:7: the profile p cannot be used on card 1: sm__pipe_fma_cycles_active does not fit",
        ),
    ],
)
def test_a_faulty_profile_is_refused_with_its_cause(double, text, complaint):
    for job in "--check-config", "--socket=s":
        run = check(double, text, job)
        assert run.status == 2 and complaint in run.err


def test_every_shipped_profile_fits_an_h100(double):
    names = re.findall(r"\[counter-profile (.*)\]", SHIPPED)
    assert len(names) == 4
    for name in names:
        run = check(double, f"[monitoring]\ncounter-profile = {name}\n{SHIPPED}", "--check-config")
        assert run.status == 0 and "card 1" not in run.err
        assert f"[counter-profile {name}]" in run.out


def test_the_option_wins_and_a_busy_port_is_named(double, serve):
    address = "%s:%d" % serve(double, LISTEN).address
    run = check(double, LISTEN, "--socket=s", "--metrics-listen", address)
    assert run.status == 1 and f"cannot serve metrics on {address}: Address already" in run.err


def test_a_reload_says_what_it_does_not_change(double, serve):
    service = serve(double, LISTEN)
    for reloads, (setting, warnings) in enumerate([("no", 1), ("no", 2), ("yes", 2)], 1):
        service.reload(f"{LISTEN}kernel-names = {setting}")
        wait_until(lambda: service.log.count("was reloaded") == reloads)
        assert service.log.count("take effect when acud restarts") == warnings


def test_the_documented_profile_can_be_added_to_the_installed_file(double):
    example = re.search(r"```ini\n(\[monitoring.*?)```", DOCUMENT.read_text(), re.S)[1]
    run = check(double, f"[monitoring]{SHIPPED}{example}", "--check-config")
    assert run.status == 0 and "sampling-mode = periodic" in run.out, run.err
