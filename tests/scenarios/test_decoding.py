"""From the program's binaries to lines, assembly and sources in the report."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import ACU, TESTS, WORKLOADS, cuda_script, finish
from service import wait_until

TOOLKITS = [Path(os.environ.get("CUDA_HOME", "/nonexistent")), Path("/usr/local/cuda")]
# tests/run keeps it off PATH, where it would slow every scenario down.
TOOLKITS.append(TESTS.parent / "build-nvdisasm")
TOOLKIT_PATH = os.pathsep.join([*(str(x / "bin") for x in TOOLKITS), os.environ["PATH"]])
WITH_DOUBLE = {"PATH": f"{TESTS}/doubles/bin:{os.environ['PATH']}"}
LINES_ONLY = {**WITH_DOUBLE, "DOUBLE_DISASSEMBLER": "fail"}
OPTIONS = ["-f", "-o", "r", "--section=LaunchStats"]
SCRIPT = "alloc:a launch:increment:a:2"
KERNEL = "".join(f"kernel line {number}\n" for number in range(1, 11))
OWN_LINES = {("kernel.cu", x) for x in (1, 2, 4, 5, 6, 8)} | {("helper.cuh", 2)}


def assemble(machine, has_lines=True, kernel=KERNEL.encode(), architecture="sm_90"):
    """Returns the command of a program that runs inlined.ptx, whose sources it also writes."""
    folder = machine.folder
    if kernel is not None:
        (folder / "kernel.cu").write_bytes(kernel)
    (folder / "helper.cuh").write_text("helper line 1\nhelper line 2\n")
    text = (TESTS / "workloads/inlined.ptx").read_text().replace("/FOLDER", str(folder))
    text = text if has_lines else re.sub(r"\.(loc|file) .*", "", text)
    (folder / "k.ptx").write_text(text.replace("sm_90", architecture))
    command = ["ptxas", f"-arch={architecture}", "k.ptx", "-o", "k.cubin"]
    subprocess.run(command, cwd=folder, env={"PATH": TOOLKIT_PATH}, check=True)
    return [WORKLOADS / "scripted", "k.cubin", *SCRIPT.split()]


def imported(machine):
    (report,) = json.loads(machine.acu("-i", "r", "--json", "--page=source").out)["reports"]
    return report


def profile(machine, command, *options, env=LINES_ONLY):
    run = machine.acu(*OPTIONS, *options, *command, env=env)
    assert run.status == 0, run.err
    return run, imported(machine)


def absent(report):
    return report["kernels"][0]["source_counters"]["absent"]


def place_of(report, instruction):
    return Path(report["sources"][instruction["source"]]["path"]).name, instruction["line"]


def places(report):
    (code,) = report["code"]
    return {place_of(report, x) for x in code["instructions"] if "line" in x}


def kernel_source(report):
    (source,) = [x for x in report["sources"] if x["path"].endswith("kernel.cu")]
    return source


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_inlined_code_counts_towards_the_innermost_line_of_the_user(double, architecture):
    _, report = profile(double, assemble(double, architecture=architecture))
    (code,) = report["code"]
    (subroutine,) = code["subroutines"]
    assert places(report) == OWN_LINES and subroutine["name"] == "twice(unsigned int)"
    inside = [x for x in code["instructions"] if x["offset"] >= subroutine["offset"]]
    assert {place_of(report, x) for x in inside} == {("kernel.cu", 8)}


def test_cuda_source_is_found_beside_its_instructions(double):
    _, report = profile(double, cuda_script(SCRIPT))
    (source,) = report["sources"]
    assert source["path"] == str(TESTS / "workloads/kernels.cu")
    shown = {source["lines"][line - 1].strip() for _, line in places(report)}
    assert "data[position()]++;" in shown and not any("printf" in x for x in shown)


def test_labels_become_offsets_and_padding_is_left_out(double):
    _, report = profile(double, assemble(double), env=WITH_DOUBLE)
    assert [x["assembly"] for x in report["code"][0]["instructions"]] == [
        "LDG.E R0, desc[UR4][R2.64]",
        "@!P0 BRA 0x50",
        "LDG.E.U16 R8, desc[UR6][R8.64]",
        "MOV R20, 32@lo((increment + 0x50))",
        "CALL.ABS.NOINC vprintf",
        "EXIT",
    ]
    opcodes = report["kernels"][1]["source_counters"]["opcodes"]
    assert [(x["opcode"], x["executed"]) for x in opcodes] == [("LDG", 64), ("BRA", 32)]
    assert absent(report) == {}


@pytest.mark.skipif(not shutil.which("nvdisasm", path=TOOLKIT_PATH), reason="needs nvdisasm")
def test_real_assembly_lies_beside_the_right_lines(double):
    _, report = profile(double, assemble(double), env={"PATH": TOOLKIT_PATH})
    (code,) = report["code"]
    found = {x["assembly"].split()[0]: x for x in code["instructions"]}
    assert place_of(report, found["BREV"]) == ("helper.cuh", 2)
    assert place_of(report, found["STG.E"]) == ("kernel.cu", 6)
    assert found["CALL.REL.NOINC"]["assembly"].endswith(hex(code["subroutines"][0]["offset"]))


@pytest.mark.skipif((TOOLKITS[1] / "bin/nvdisasm").exists(), reason="acu always finds that one")
def test_lines_need_no_disassembler_and_the_toolkit_is_searched(double):
    command = assemble(double)
    _, report = profile(double, command, env={"PATH": "/nonexistent", "CUDA_HOME": ""})
    assert places(report) == OWN_LINES and "put it on PATH" in absent(report)["assembly"]
    env = {"PATH": "/usr/bin:/bin", "CUDA_HOME": str(TESTS / "doubles")}
    assert absent(profile(double, command, env=env)[1]) == {}


def test_assembly_needs_no_lines(double):
    _, report = profile(double, assemble(double, has_lines=False), env=WITH_DOUBLE)
    assert list(absent(report)) == ["lines"] and "-lineinfo" in absent(report)["lines"]
    assert report["code"][0]["instructions"][5] == {"offset": 80, "assembly": "EXIT"}


@pytest.mark.parametrize(
    "fault, reason",
    [("fail", "Unknown architecture"), ("crash", "crashed"), ("hang", "ACU_DECODE_SECONDS")],
)
def test_a_bad_disassembler_costs_only_the_assembly(double, fault, reason):
    limit = {"ACU_DECODE_SECONDS": "2"} if fault == "hang" else {}
    env = {**WITH_DOUBLE, "DOUBLE_DISASSEMBLER": fault, **limit}
    _, report = profile(double, assemble(double), env=env)
    assert reason in absent(report)["assembly"] and report["partial"] is None
    assert places(report) == OWN_LINES


def start_hanging(machine):
    (machine.folder / "tmp").mkdir()
    env = {**WITH_DOUBLE, "DOUBLE_DISASSEMBLER": "hang", "TMPDIR": str(machine.folder / "tmp")}
    acu = machine.start(ACU, *OPTIONS, *assemble(machine), env=env)
    assert any("Reading assembly" in line for line in iter(acu.stderr.readline, ""))
    wait_until((machine.folder / "hanging").exists)
    return acu, env


def binary_folders(machine):
    return list(machine.folder.glob("tmp/acu-binaries-*"))


def test_an_interruption_skips_the_rest_and_leaves_nothing_behind(double):
    acu, _ = start_hanging(double)
    (folder,) = binary_folders(double)
    assert folder.stat().st_mode & 0o777 == 0o700 and len(list(folder.iterdir())) == 1
    acu.send_signal(signal.SIGINT)
    assert "interrupted" in finish(acu).err and not binary_folders(double)
    assert places(imported(double)) == OWN_LINES


def test_decoding_begins_beside_the_program_and_is_no_part_of_it(double):
    env = {**WITH_DOUBLE, "DOUBLE_DISASSEMBLER": "hang", "ACU_DECODE_SECONDS": "3"}
    acu = double.start(ACU, *OPTIONS, *assemble(double), "sync", "wait", env=env)
    wait_until((double.folder / "hanging").exists)
    run = finish(acu, "\n")
    assert run.status == 0 and "left running" not in run.err
    assert places(imported(double)) == OWN_LINES


def test_decoding_begins_before_the_replay_has_ended(double):
    env = {**WITH_DOUBLE, "DOUBLE_DISASSEMBLER": "hang", "ACU_DECODE_SECONDS": "1"}
    script = cuda_script("alloc:a launch:increment:a launch:hang_when_repeated:a sync")
    acu = double.start(ACU, *OPTIONS, "--watchdog=0", *script, env=env)
    wait_until((double.folder / "hanging").exists)
    acu.terminate()
    finish(acu)
    assert not any("executed" in x["source_counters"] for x in imported(double)["kernels"])


def test_killing_the_program_spares_the_decoders(double):
    command = [*assemble(double), "sync", "launch:increment:a", "sync", "wait"]
    run, report = profile(double, command, "-c3", env=WITH_DOUBLE)
    assert "kills the program" in run.err and absent(report) == {}


def test_the_next_session_removes_the_binaries_of_a_killed_one_only(double):
    acu, env = start_hanging(double)
    other = ["--section=LaunchStats", *cuda_script(SCRIPT)]
    (folder,) = binary_folders(double)
    os.utime(folder, (0, 0))
    assert double.acu(*other, env={**env, **LINES_ONLY}).status == 0
    assert binary_folders(double) == [folder]
    acu.kill()
    finish(acu)
    assert double.acu(*other, env={**env, **LINES_ONLY}).status == 0
    assert not binary_folders(double)
    report = imported(double)
    assert "before its binary was decoded" in absent(report)["lines"]
    assert report["kernels"][0]["source_counters"]["executed"] == 96


def test_a_program_that_dies_is_decoded_too(double):
    command = ["sh", "-c", '"$@"; kill -KILL $$', "sh", *assemble(double)]
    assert double.acu(*OPTIONS, *command, env=LINES_ONLY).status == -signal.SIGKILL
    assert places(imported(double)) == OWN_LINES


@pytest.mark.parametrize(
    "harm, reason", [('rm "$f"', "could not leave"), ('echo text >"$f"', "not an ELF")]
)
def test_a_lost_binary_is_named_as_the_cause(double, harm, reason):
    script = f'"$@"; for f in "$TMPDIR"/acu-binaries-*/*; do {harm}; done'
    command = ["sh", "-c", script, "sh", *cuda_script(SCRIPT)]
    # The option keeps the launch, and so its decoding, until the end.
    _, report = profile(double, command, "--launch-last=1", env={"TMPDIR": str(double.folder)})
    assert reason in absent(report)["lines"] and reason in absent(report)["assembly"]


@pytest.mark.parametrize(
    "encoding, end", [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("cp1252", "\r")]
)
def test_imported_sources_outlive_their_files(double, encoding, end):
    kernel = f"// café{end}second{end}".encode(encoding)
    profile(double, assemble(double, kernel=kernel), "--import-source=yes")
    (double.folder / "kernel.cu").unlink()
    assert kernel_source(imported(double))["lines"] == ["// café", "second"]


def test_other_sources_come_from_the_disk_while_they_are_the_same(double):
    _, report = profile(double, assemble(double))
    assert b"kernel line" not in (double.folder / "r.acurep").read_bytes()
    assert kernel_source(report)["lines"] == KERNEL.splitlines()
    (double.folder / "kernel.cu").write_text(KERNEL.upper())
    assert "has changed" in kernel_source(imported(double))["absent"]
    (double.folder / "kernel.cu").unlink()
    page = double.acu("-i", "r", "--page=source").out
    assert "No such file" in page and "--import-source yes" in page and "helper line 2" in page


def test_a_file_that_was_edited_after_compiling_is_shown_with_a_caution(double):
    command = assemble(double)
    (double.folder / "kernel.cu").write_text(KERNEL + "more\n")
    _, report = profile(double, command, "--import-source=yes")
    assert [x["changed"] for x in report["sources"]] == [True, False]
    assert "lines may have moved" in double.acu("-i", "r", "--page=source").out


@pytest.mark.parametrize(
    "make, reason",
    [
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_bytes(b"x" * (4 * 2**20 + 1)), "larger than 4 MiB"),
        (lambda path: shutil.copy(WORKLOADS / "kernels.cubin", path), "not text"),
    ],
)
def test_a_file_that_cannot_be_imported_gets_a_warning(double, make, reason):
    command = assemble(double, kernel=None)
    make(double.folder / "kernel.cu")
    run, report = profile(double, command, "--import-source=yes")
    assert "==WARNING== 1 of 2 source files could not be imported" in run.err and reason in run.err
    assert reason in kernel_source(report)["absent"] and places(report) == OWN_LINES
