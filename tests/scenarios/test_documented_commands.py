"""Runs the commands that the documentation shows, with stand-ins for the reader's programs."""

import re
import shlex
import shutil

import pytest
from documented import MARKDOWN, README, ROOT, anchors_in, commands_by_page, links_in
from harness import ACU, BUILD, HERMETIC, cuda_script, needs_plain_build, opencl_script
from jobs import has_open_mpi, mpirun
from service import ACUD

PAGES = commands_by_page()
RECORDED = "tests/data/reports"

# The other pages run on PoCL.
FOR_CUDA = {"profiling.md", "replay.md", "results.md"}
# Their commands tell a story about real kernels, or about a real machine.
FOR_A_GPU = {"tutorial.md", "troubleshooting.md"}
# These would start a daemon, or need the machine's own, its Slurm or one of its processes.
FOR_A_SERVICE = re.compile(
    r"ACU_SOCKET=|acu --(status|end-session)|\bacud (?!--check-config)|\bsrun | --pid "
)

KERNEL = "increment"
LAUNCHES = 12


def install(path, command, ending=""):
    path.write_text(f"#!/bin/sh\nexec {shlex.join(map(str, command))} {ending}\n")
    path.chmod(0o755)


def furnish(machine, commands, program):
    """Provides what the page takes for granted."""
    folder, text = machine.folder, "\n".join(command.line for command in commands)
    (folder / "build").symlink_to(BUILD)
    (folder / "tests").symlink_to(ROOT / "tests")
    for name in {"python", "python3", *re.findall(r" \./([\w-]+)(?!\S)", text)}:
        install(folder / name, program)
    for name in "report", "before", "after":
        if not re.search(f"-o {name} ", text):
            shutil.copy(ROOT / RECORDED / "faults.acurep", folder / f"{name}.acurep")
    (folder / "acu").symlink_to(ACU)
    install(folder / "acud", [ACUD, "--config", HERMETIC["ACU_CONFIG"]], '"$@"')
    machine.environment["PATH"] = f"{folder}:{machine.environment['PATH']}"


def adapted(line, has_own_report):
    """To a kernel that the stand-in or the recorded report has, and to take less time."""
    if RECORDED not in line:
        kernel = KERNEL if has_own_report or " ./" in line else "uncoalesced"
        line = re.sub(r"( -k (regex:)?)\w+", rf"\1{kernel}", line)
    line = re.sub(r"--repeat-for \d+", "--repeat-for 0.1", line)
    return re.sub(r"mpirun -np \d+", shlex.join(map(str, mpirun(2))), line)


def only_parsed(line):
    """With --version, both programs check their command line and do nothing else."""
    return re.sub(r"\b(acud?)( |$)", r"\1 --version\2", line, count=1)


def check_shown(shown, output):
    """A line of three dots stands for any number of lines."""
    pattern = "".join(r"(.*\n)*?" if x.strip() == "..." else re.escape(x) + "\n" for x in shown)
    assert re.fullmatch(pattern + r"\n*", output), output


# Other scenarios take these paths under the sanitizers.
@needs_plain_build
@pytest.mark.parametrize("page", PAGES)
def test_each_command_succeeds(request, page):
    commands = PAGES[page]
    if page in FOR_CUDA:
        machine = request.getfixturevalue("double")
        furnish(machine, commands, cuda_script(f"alloc:a launch:{KERNEL}:a:{LAUNCHES} sync"))
    else:
        machine = request.getfixturevalue("pocl")
        furnish(machine, commands, opencl_script(f"launch:{KERNEL} " * LAUNCHES + "sync"))
    lacks_mpi = any("mpirun" in command.line for command in commands) and not has_open_mpi()

    has_own_report = False
    for command in commands:
        line = adapted(command.line, has_own_report)
        if page in FOR_A_GPU or FOR_A_SERVICE.search(line):
            line = only_parsed(line)
        elif lacks_mpi and "mpirun" in line:
            pytest.skip("the rest of the page needs Open MPI")
        run = machine.run("sh", "-c", line)
        assert run.status == 0, f"{command.line}\n{run.out}{run.err}"
        if RECORDED in line and command.shown:
            check_shown(command.shown, run.out)
        has_own_report |= " -o " in line


def test_commands_are_found_in_each_kind_of_place():
    assert any(RECORDED in command.line and command.shown for command in PAGES["README.md"])
    assert {"acu.1", "acud.8", "mpi.md", "tracing.md"} | FOR_CUDA <= set(PAGES)


def test_the_readme_lists_every_page():
    assert set(MARKDOWN) - {target for target, _ in links_in(README)} == {README}
    assert len({path.name for path in MARKDOWN}) == len(MARKDOWN)


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda path: path.name)
def test_each_link_leads_somewhere(page):
    for target, anchor in links_in(page):
        assert target.exists()
        assert not anchor or anchor in anchors_in(target), target


def test_the_sources_name_only_pages_that_exist():
    folders = "agent", "client", "daemon", "proto", "sections", "systemd"
    files = [path for x in folders for path in (ROOT / x).rglob("*") if path.is_file()]
    named = {x.decode() for path in files for x in re.findall(rb"docs/\S+\.md", path.read_bytes())}
    assert named and {name for name in named if not (ROOT / name).exists()} == set()
