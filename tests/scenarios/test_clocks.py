"""Clock control, against the NVML double, whose setters only write a line to a file."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import ACU, DOUBLES, TESTS, cuda_script, finish, opencl_script
from service import wait_until

TIMED = ["--metrics=ppu__time_duration.sum"]
BASE = ["--clock-control=base", *TIMED]
SHORT = cuda_script("alloc:a launch:increment:a print:a")
HELD = cuda_script("alloc:a launch:increment:a print:a wait")
ALLOWED = "[access]\nclocks = 1001 1002"


@pytest.fixture(autouse=True)
def keep_real_libraries_out_of_reach(double):
    assert (DOUBLES / "libnvidia-ml.so.1").exists()
    double.environment["PPU_SDK"] = str(double.folder)


def setters(machine):
    log = Path(machine.environment["DOUBLE_COUNTER_LOCK"]).with_name("clocks")
    return log.read_text().splitlines() if log.exists() else []


def hold(machine):
    """Returns acu once its program waits, with the clocks locked."""
    acu = machine.start(ACU, *BASE, *HELD)
    while not (line := acu.stdout.readline()).startswith("waiting"):
        assert line, acu.stderr.read()
    return acu


def child_named(name, parent):
    """A child takes its name some time after its start, and a namesake may still be ending."""

    def only_one():
        found = subprocess.getoutput(f"pgrep -x {name} -P {parent}")
        return found.isdigit() and int(found)

    return wait_until(only_one)


def clock_warnings(run):
    return [line for line in run.err.splitlines() if "==WARNING==" in line and "clocks" in line]


def test_clocks_are_left_alone_by_default(double):
    assert double.acu(*TIMED, *SHORT).kernels and not setters(double)


def test_base_lasts_for_the_session_and_is_in_the_report(double):
    twice = ["sh", "-c", '"$@" && "$@"', "sh", *SHORT]
    run = double.acu(*BASE, "-o", "report", *twice)
    assert run.status == 0 and "==WARNING==" not in run.err
    assert setters(double) == ["lock 1", "reset 1"]
    assert not os.listdir(Path(double.environment["XDG_STATE_HOME"], "acud"))

    imported = double.acu("--import=report.acurep", "--json")
    (report,) = json.loads(imported.out)["reports"]
    (note,) = report["notes"]
    assert "device 1 are locked" in note and "1095 MHz" in note and "2619 MHz" in note
    assert "==WARNING==" not in imported.err


@pytest.mark.parametrize(
    "environment, reason, calls",
    [
        ({"DOUBLE_MANAGEMENT": "no_right"}, "does not give acud that right", ["lock 1 refused"]),
        ({"DOUBLE_MANAGEMENT": "mig"}, "MIG", []),
        ({"DOUBLE_MANAGEMENT": "host_pids"}, "lists no process of this session", []),
        ({"ACU_CONFIG": str(TESTS / "no-clocks.conf")}, "configuration", []),
        ({"XDG_STATE_HOME": "/dev/null"}, "journal", []),
    ],
)
def test_a_refusal_is_one_warning(double, environment, reason, calls):
    run = double.acu(*BASE, "sh", "-c", '"$@" && "$@"', "sh", *SHORT, env=environment)
    (warning,) = clock_warnings(run)
    assert reason in warning and (run.status, len(run.kernels)) == (0, 2)
    assert setters(double) == calls


def test_a_device_that_is_left_out_is_left_alone(double):
    run = double.acu(*BASE, "--devices=0", *SHORT)
    assert not clock_warnings(run) and not setters(double)


def test_a_back_end_without_clocks_says_so(pocl):
    (warning,) = clock_warnings(pocl.acu(*BASE, *opencl_script("launch:increment sync")))
    assert "no control" in warning


def test_embedded_daemons_share_a_lock(double):
    first, second = hold(double), hold(double)
    assert finish(first).status == 0 and "reset 1" not in setters(double)

    refused = double.acu("--clock-control=reset", "--devices=1")
    assert "a running session holds them" in refused.error
    assert finish(second).status == 0 and setters(double) == ["lock 1", "lock 1", "reset 1"]


@pytest.mark.parametrize("victim", ["acu", "acud", "acud-worker"])
def test_any_death_releases_an_embedded_daemons_lock(double, victim):
    acu = hold(double)
    pids = {"acu": acu.pid, "acud": child_named("acud", acu.pid)}
    pids["acud-worker"] = child_named("acud-worker", pids["acud"])
    os.kill(pids[victim], signal.SIGKILL)
    wait_until(lambda: setters(double) == ["lock 1", "reset 1"])
    finish(acu)


def test_reset(double):
    run = double.acu("--clock-control=reset")
    assert run.status == 0 and setters(double) == ["reset 0", "reset 1"]
    assert "no device 7" in double.acu("--clock-control=reset", "--devices=7").error

    forbidden = {"ACU_CONFIG": str(TESTS / "no-clocks.conf")}
    assert "No clocks were reset" in double.acu("--clock-control=reset", env=forbidden).error
    assert len(setters(double)) == 2


def test_the_service_counts_holders_and_applies_its_policy(double, serve):
    service = serve(double, ALLOWED)
    first, second = hold(service.user(1001)), hold(service.user(1002))
    (warning,) = clock_warnings(service.user(1003).acu(*BASE, *SHORT))
    assert "not locked" in warning and "uid 1003, session 3: base clocks refused" in service.log
    assert service.user(1003).acu("--clock-control=reset").status == 1

    finish(first)
    wait_until(lambda: "session 1: ended" in service.log)
    assert setters(service) == ["lock 1"]

    # A user can stop their worker, and with it the news of their client's death.
    worker = child_named("acud-worker", service.process.pid)
    os.kill(worker, signal.SIGSTOP)
    second.kill()
    wait_until(lambda: setters(service) == ["lock 1", "reset 1"])
    with contextlib.suppress(ProcessLookupError):
        os.kill(worker, signal.SIGCONT)
    finish(second)


def kill_with_keeper(service):
    acu = hold(service.user(1001))
    os.kill(child_named("acu-keeper", service.process.pid), signal.SIGKILL)
    service.process.kill()
    service.process.wait()
    finish(acu)
    assert setters(service)[-1] == "lock 1"


def test_what_a_dead_service_left_is_released_at_its_next_start(double, serve):
    service = serve(double, ALLOWED)
    kill_with_keeper(service)
    service.configuration.write_text("[access]\nclocks = none")
    service.start()
    service.stop()
    assert setters(service) == ["lock 1"]

    service.configuration.write_text(ALLOWED)
    service.start()
    assert setters(service) == ["lock 1", "reset 1"]


@pytest.mark.parametrize("configuration", ["[acess]", "[access]\nclocks = none"])
def test_recovery_does_not_depend_on_the_configuration(double, serve, configuration):
    service = serve(double, ALLOWED)
    kill_with_keeper(service)
    service.configuration.write_text(configuration)
    assert double.run(*service.command("--recover"), env=service.environment).status == 0
    assert setters(service) == ["lock 1", "reset 1"]


def test_recovery_tries_again_after_a_failure_but_not_after_a_reboot(double, serve):
    service = serve(double, ALLOWED)
    kill_with_keeper(service)

    def recover(**environment):
        variables = {**service.environment, **environment}
        return double.run(*service.command("--recover"), env=variables)

    assert "may still be locked" in recover(DOUBLE_MANAGEMENT="no_right").err
    (entry,) = (service.folder / "state").iterdir()
    assert recover().status == 0 and not entry.exists()
    entry.write_text("00000000-0000-0000-0000-000000000000")
    assert recover().status == 0 and not entry.exists()
    assert setters(service) == ["lock 1", "reset 1 refused", "reset 1"]
