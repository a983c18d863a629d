"""The installed units, under a real systemd."""

import re
import shutil

import pytest
from harness import BUILD, TESTS, parse_page
from service import public, public_build, public_folder, skip_unless

INPUT = "smsp__inst_executed.sum"
PREFIX = "usr/local"
CAPABILITIES = {"CHOWN": 0, "DAC_OVERRIDE": 1, "KILL": 5, "SETGID": 6, "SETUID": 7, "SYS_ADMIN": 21}


@pytest.fixture
def folder():
    folder = public_folder()
    yield folder
    shutil.rmtree(folder)


def install(machine, folder):
    run = machine.run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder)
    assert run.status == 0, run.out + run.err
    if not (folder / PREFIX).exists():
        pytest.skip(f"the build has another prefix than /{PREFIX}")
    return folder / PREFIX


def test_the_unit_is_confined(double):
    skip_unless("needs systemd", "systemd-analyze", "--version")
    unit = BUILD / "systemd/acud.service"
    run = double.run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"exposure level for acud.service: ([\d.]+)", run.out)[1]) <= 3.2


def test_installing_again_keeps_the_configuration(double, folder):
    configuration = install(double, folder) / "etc/acud.conf"
    assert "profile = *" in configuration.read_text()
    configuration.write_text("# mine\n")
    install(double, folder)
    assert configuration.read_text() == "# mine\n"


def write_environment(double, folder):
    """What picks the doubles and sets up the sanitizers, with the paths of the container."""
    wanted = re.compile("LD_|ACU_CUPTI|G_|(A|UB)SAN_OPTIONS")
    lines = [f"{k}={v}\n" for k, v in double.environment.items() if wanted.match(k)]
    # The leak checker needs ptrace(), which the unit forbids.
    lines.append("LSAN_OPTIONS=detect_leaks=0\n")
    text = public("".join(lines)).replace(str(public_build()), "/build")
    (folder / "environment").write_text(f"{text}DOUBLE_COUNTER_LOCK=/mnt/device/counters\n")
    (folder / "device").mkdir()
    for name in "counters", "clocks":
        (folder / "device" / name).touch()
        (folder / "device" / name).chmod(0o666)


def test_two_users_profile_and_the_service_outlives_a_kill_a_hang_and_a_restart(
    double, folder, serve
):
    skip_unless("cannot run a container here", TESTS / "systemd/boot", folder, "--try")
    prefix = install(double, folder / "root")
    write_environment(double, folder)
    shutil.copy(TESTS / "systemd/checks", folder)
    parts = [part for part in prefix.iterdir() if not part.is_symlink()]
    mounts = [f"--bind-ro={part}:/{PREFIX}/{part.name}" for part in parts]
    boot = double.run(TESTS / "systemd/boot", folder, f"--bind-ro={public_build()}:/build", *mounts)

    def read(name):
        return (folder / name).read_text() if (folder / name).exists() else ""

    everything = boot.out + boot.err + read("log") + read("journal")
    assert read("result") == "success\n", everything
    assert not re.search("Sanitizer|runtime error:|CRITICAL", everything), everything
    assert read("state-before") == "inactive\n"
    for name in "member", "device", "other", "restarted", "watched", "job", "beside":
        assert [kernel.values.get(INPUT) for kernel in parse_page(read(f"{name}.out"))] == [
            0,
            1,
            2,
        ], name
    assert "listening on /run/acud/acud.sock" in read("status")
    assert "with: BPF" in read("status") or "through BPF" not in serve(double).log
    assert "acud has ended unexpectedly" in read("held.err")

    assert "acud_sessions_started_total 4\n" in read("metrics")
    assert read("exporter-user") == "acud-exporter\n"

    assert "Watchdog timeout" in read("journal")
    assert "0::/system.slice/job.scope\n" in read("worker-groups")
    assert "sessions that run on" in read("journal") and "WARNING" not in read("monitored.err")
    assert re.search(r"other .* running .*scripted", read("status-after-restart"))
    assert re.search(r"^acu_kernel_dispatches_total.* 7$", read("metrics-after-restart"), re.M)
    assert "could not join this job's control groups" in read("narrow.err")
    assert "narrow.scope/cgroup.procs: Permission denied" in read("journal")
    assert "The service is installed, but nobody listens" in read("status-without")

    assert read("clocks-before-kill").endswith("lock 1\n")
    assert read("clocks-after-kill").endswith("reset 1\n")

    mask = sum(1 << bit for bit in CAPABILITIES.values())
    assert f"CapEff:\t{mask:016x}\n" in read("monitor-status")
    assert "Seccomp:\t2\n" in read("monitor-status")
    assert re.search("uid 1001, .* device-counters granted, clocks granted", read("journal"))
    assert re.search("uid 1002, .* device-counters refused, clocks refused", read("journal"))
    assert "device-wide counters granted" in read("journal")
    assert "the configuration was reloaded" in read("journal")
