"""Options, and one clear line for each thing that can be wrong before the target starts."""

import shutil
import subprocess

import pytest
from harness import ACU, BUILD, TESTS, cuda_script
from service import ACUD

ONE_LAUNCH = cuda_script("alloc:a launch:increment:a")
DURATION = "--metrics=ppu__time_duration.sum"


def refusal(machine, *options, **keywords):
    run = machine.acu(*options, "touch", "started", **keywords)
    assert not (machine.folder / "started").exists()
    assert run.err.splitlines() == [run.error] and run.out == ""
    return run.error


@pytest.mark.parametrize(
    "options, message",
    [
        (["--metrcs=a"], "Unknown option --metrcs. Did you mean --metrics?"),
        (["--live", "--page", "series"], "--page series cannot be used with --live"),
        (["--live", "--replay-mode", "range"], "--replay-mode cannot be used with --live"),
        (["--stats-rule=mine.py"], "not supported: acu runs no Python rules"),
        (["--warp-sampling-interval=10"], "takes 0|1|2|3|4|5|6|7|8|9|auto"),
        (["-Z"], "Unknown option -Z"),
        (["--c=none"], "--c is ambiguous: "),
        (["--page=wide"], "--page takes details|raw"),
        (["--replay-window=0"], "from 1 to 1024, not '0'"),
        (["--profile-from-start", "maybe"], "takes yes or no"),
        (["--metrics", " , "], "names no metric"),
        (["--replay-mode=graph"], "takes kernel|application|range|app-range|rotate"),
        (["--watchdog=-1"], "from 0 to 1000000"),
        (["--replay-mode=rotate", "--graph-profiling=node"], "needs --replay-mode kernel"),
        (["--replay-mode=application", "--time-budget=1"], "--time-budget cannot be used"),
        (["--replay-mode=range", "--devices=0,1"], "only one device"),
        (
            ["--replay-mode=app-range", "--hgtx", "--hgtx-exclude=A"],
            "==ERROR== Option hgtx-exclude is not supported during range replay.",
        ),
        (["--dry-run", "--chip=XY999"], "no catalogue for chip 'XY999'"),
        (["--status", "--csv"], "--status prints text or JSON"),
        (["--end-session=1", "--json"], "--end-session prints only text"),
        (["--doctor", "--csv"], "--doctor prints only text"),
        (["-o", ""], "not empty"),
        (["-o", "no/such/r"], "no/such/r.acurep: No such file or directory"),
    ],
)
def test_bad_options(double, options, message):
    assert message in refusal(double, *options)


def test_a_missing_cupti(double):
    assert "not a CUPTI library" in refusal(double, env={"ACU_CUPTI_LIBRARY": "/no/libcupti.so"})


def test_a_missing_driver(double):
    if "libcuda.so.1" in subprocess.getoutput("/sbin/ldconfig -p"):
        pytest.skip("this machine has a driver")
    environment = {"LD_LIBRARY_PATH": "", "OCL_ICD_VENDORS": str(double.folder)}
    assert "driver (libcuda.so.1) is not installed" in refusal(double, env=environment)


@pytest.mark.parametrize(
    "target, status, message",
    [
        ("nowhere", 127, "not on PATH"),
        ("plain", 127, "Did you mean ./plain?"),
        ("./plain", 126, "Permission denied"),
        ("./orphan", 127, "interpreter"),
        ("/", 126, "Is a directory"),
        ("old.acurep", 127, "put --import before it"),
        ("./old.acurep", 126, "put --import before it"),
        ("CUDA_VISIBLE_DEVICES=1", 127, "Set a variable before acu"),
        ("HF_HOME=/data", 127, "Set a variable before acu"),
        ("python train.py", 127, "leave out the quotes"),
        ("./train --steps=3", 127, "leave out the quotes"),
    ],
)
def test_a_target_that_cannot_run_costs_no_report(double, target, status, message):
    (double.folder / "plain").touch()
    (double.folder / "old.acurep").touch()
    (double.folder / "orphan").write_text("#!/no/such/shell\n")
    (double.folder / "orphan").chmod(0o755)
    (double.folder / "old.acurep").write_text("precious")
    for name in "old", "new":
        run = double.acu("-f", "-o", name, target)
        assert run.status == status and message in run.error
    assert [path.read_text() for path in double.folder.glob("*.acurep")] == ["precious"]


def test_an_existing_report_needs_force(double):
    assert double.acu(DURATION, "-o", "r", *ONE_LAUNCH).out == ""
    assert "Use -f" in refusal(double, "-o", "r.acurep")
    assert len(double.acu("--import", "r.acurep").kernels) == 1
    double.acu("-f", "-o", "r", "true")
    assert "holds no launches" in double.acu("--import", "r.acurep").err


def test_an_import_prints_what_the_session_printed_and_needs_no_daemon(double):
    live = double.acu("-o", "r", "--page", "details", *ONE_LAUNCH)
    alone = shutil.copy(ACU, double.folder)
    saved = double.run(alone, "--import=r.acurep", env={"LD_LIBRARY_PATH": ""})
    assert (saved.out, saved.err) == (live.out, "")
    raw = double.acu("-i", "r.acurep", "--page", "raw").kernels[0]
    assert raw["ppu__time_duration.sum"] == live.kernels[0]["Duration"]
    assert raw["device__attribute_cu_count"] == 4


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "too short"),
        (b"some other file entirely", "not a report"),
        (b"\x89ACUREP\n\2\0\0\0", "format version 2"),
    ],
)
def test_importing_something_else(double, content, message):
    (double.folder / "x").write_bytes(content)
    assert message in double.acu("--import", "x").error


def test_help_and_version(double):
    assert "--replay-window N" in double.acu("--help").out
    assert double.acu("--version").out.startswith("acu 0.")
    assert "No program" in double.acu("-f").error


def test_the_agent_exports_only_its_entry_points(double):
    listing = double.run("nm", "-D", "--defined-only", BUILD / "agent/libacu-agent.so").out
    assert {line.split()[-1] for line in listing.splitlines()} == {
        "InitializeInjection",
        "InitializeInjectionNvtx2",
        "InitializeInjectionNvtxExtension",
        "acu_attach_listen",
        "acu_block_begin",
        "acu_block_prepare",
        "acu_range_end",
        "acu_range_start",
        "acu_session_begin",
        "acu_session_end",
        "clGetLayerInfo",
        "clInitLayer",
    }


@pytest.mark.parametrize(
    "command",
    [
        *([ACU, x] for x in "--help --version --status --doctor --monitor-environment".split()),
        [ACU, "--list-sets"],
        [ACU, "--dry-run", "true"],
        *([ACUD, x] for x in ("--help", "--version")),
        [ACUD, "--check-config", "--config", TESTS / "no-clocks.conf"],
    ],
    ids=lambda command: f"{command[0].name} {command[1]}",
)
def test_output_that_is_lost_is_a_failure(double, command):
    run = double.run("sh", "-c", '"$@" >/dev/full', "sh", *command)
    assert run.status == 1 and "Cannot write the output: No space left on device." in run.err
