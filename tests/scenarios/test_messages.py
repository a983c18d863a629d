"""Mistakes whose message must name the real cause, and in time."""

import shutil

import pytest
from harness import BUILD, cuda_script, opencl_script

DURATION = "--metrics=ppu__time_duration.sum"
ONE_LAUNCH = cuda_script("alloc:a launch:increment:a say:ran")


def test_a_device_that_is_not_there_is_refused_before_the_program_runs(double, pocl):
    both = {**pocl.environment, "POCL_DEVICES": "basic pthread"}
    run = double.acu("--devices=9", DURATION, *ONE_LAUNCH, env=both)
    assert (run.status, run.out) == (2, "") and "last is number 3" in run.error
    run = double.acu("--devices=1,4", DURATION, *ONE_LAUNCH, env=both)
    assert len(run.kernels) == 1 and "There is no device 4" in run.err
    for mode in "--set=quick", "--trace", "--top=1", "--live":
        run = pocl.acu("--devices=1", mode, "echo", "ran")
        assert "last is number 0" in run.error and not run.out


def test_a_program_that_fails_at_once_is_not_blamed_on_its_environment(pocl):
    for mode in "--set=quick", "--trace":
        run = pocl.acu(mode, "false")
        assert run.status == 1 and "No device work" in run.err and "environment" not in run.err
        assert "env clears the environment" in pocl.acu(mode, "env", "-i", "/bin/false").err


def test_a_cleared_environment_is_not_blamed_on_drivers(pocl):
    program = [
        "env",
        "-i",
        f"POCL_CACHE_DIR={BUILD}/pocl-cache",
        *opencl_script("launch:increment"),
    ]
    run = pocl.acu(*program)
    assert run.status == 3 and "env clears the environment" in run.err and "driver" not in run.err
    warnings = [x for x in pocl.acu("nice", *program).err.splitlines() if "==WARNING==" in x]
    assert "cleared environment" in warnings[-1] and "driver" not in "".join(warnings)


def test_a_colon_in_the_installations_path_is_named(pocl):
    place = pocl.folder / "a:b"
    for part in "client/acu", "daemon/acud", "agent/libacu-agent.so":
        (place / part).parent.mkdir(parents=True)
        shutil.copy(BUILD / part, place / part)
    (place / "sections").symlink_to(BUILD / "sections")
    run = pocl.run(place / "client/acu", *opencl_script("launch:increment"))
    assert run.status == 3 and "a path without a colon" in run.err and "driver" not in run.err
    run = pocl.run(place / "client/acu", "--doctor")
    assert run.status == 1 and "a path without a colon" in run.out


@pytest.mark.parametrize(
    "option, expected",
    [("--rule", ".rules file"), ("--donkey", "See acu --help"), ("--hlep", "mean --help?")],
)
def test_only_a_near_option_is_suggested(double, option, expected):
    assert expected in double.acu(option, "x", "true").error


@pytest.mark.parametrize(
    "options",
    [
        "--nvtx-include=a@b@c",
        "--nvtx-include=outr/",
        "--nvtx-exclude=outer/",
        "--nvtx-include=outer/ --top=1",
        "--nvtx-include=outr/ --replay-mode=range",
        "--nvtx-exclude=outer/ --replay-mode=range",
    ],
)
def test_an_option_is_named_as_it_was_typed(double, options):
    script = cuda_script("alloc:a push:outer launch:increment:a pop")
    run = double.acu(DURATION, *options.split(), *script)
    assert run.status and options[2:14] in run.err and "hgtx-" not in run.err


def test_a_report_to_the_null_device_is_dropped(double):
    (double.folder / "null").symlink_to("/dev/null")
    run = double.acu("-o", "null", DURATION, *ONE_LAUNCH)
    assert (run.status, run.out) == (0, "ran\n") and "Report:" not in run.err
    assert len(double.acu("-o", "null", "--page=raw", DURATION, *ONE_LAUNCH).kernels) == 1
    (double.folder / "out").symlink_to("/proc/self/fd/1")
    assert "a report needs a file" in double.acu("-o", "out", *ONE_LAUNCH).error
    assert not list(double.folder.glob("*.acurep"))


def test_a_log_never_replaces_a_report(double):
    double.acu("-o", "r", DURATION, *ONE_LAUNCH)
    whole = (double.folder / "r.acurep").read_bytes()
    for name, content in {"r.acurep": whole, "renamed": whole, "cut.acurep": whole[3:]}.items():
        (double.folder / name).write_bytes(content)
        assert "is a report" in double.acu("--log-file", name, *ONE_LAUNCH).error
        assert (double.folder / name).read_bytes() == content
