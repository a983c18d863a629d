"""The completion scripts, by typing into an interactive bash."""

import re

import pytest
from harness import ACU, BUILD, Machine
from service import ACUD

SCRIPTS = [BUILD / "client/manual/acu", BUILD / "daemon/manual/acud"]
TAB, INSERT_ALL, GO_TO_START = "\t", "\x1b*", "\x01"
OWN_SECTION = """Identifier: "Mine" Sets {
    Identifier: "ours" } Sets { Identifier: "$(touch${IFS}expanded)" }
    Header { Metrics { Name: "dram__mine.sum" } }"""


@pytest.fixture
def press(tmp_path):
    """Gives the words of the line once these keys have been pressed."""
    (tmp_path / "own").mkdir()
    (tmp_path / "own/Mine.section").write_text(OWN_SECTION)
    for name in "run.acurep", "run.log", "two words.acurep":
        (tmp_path / name).touch()
    machine = Machine(tmp_path, INPUTRC="/dev/null", HISTFILE="", TERM="dumb")

    def type_keys(keys):
        lines = [f"PATH={ACU.parent}:$PATH", *(f". {script}" for script in SCRIPTS)]
        lines.append(f"{keys}{GO_TO_START}printf '%s\\n' ")
        run = machine.run("bash", "--norc", "-i", input="\n".join(lines) + "\n")
        assert not re.search(r"bash: (?!cannot set terminal|no job control)", run.err), run.err
        return run.out.splitlines()

    return type_keys


@pytest.mark.parametrize(
    "typed, last_word",
    [
        ("acu --replay-w", "--replay-window"),
        ("acu --replay-mode ro", "rotate"),
        ("acu --replay-m=ro", "--replay-m=rotate"),
        ("acu --kill y", "yes"),
        ("acu -k regex:a --page=raw -fc1 --set fu", "full"),
        ("acu --section Occupancy,Launch", "Occupancy,LaunchStats"),
        ("acu --metrics=ppu__time_dur", "--metrics=ppu__time_duration.sum"),
        ("acu --metrics group:memory__ch", "group:memory__chart"),
        ("acu --section-folder own --section Mi", "Mine"),
        ("acu --section-folder=own --metrics dram__mi", "dram__mine.sum"),
        ("acu --section-folder ", "own/"),
        ("acu -fi ru", "run.acurep"),
        ("acu --diff run --json tw", "two words.acurep"),
        ("acu --log-file=run.l", "--log-file=run.log"),
        ("acu -c ru", "ru"),
        ("acu --trace -o run mkfif", "mkfifo"),
        ("acu -- ./app run.l", "run.log"),
        ("acu ./app --replay-w", "--replay-w"),
        ("acud --che", "--check-config"),
        ("acud --config=run.l", "--config=run.log"),
        ("acud --state ", "own/"),
    ],
)
def test_a_tab(press, typed, last_word):
    assert press(typed + TAB)[-1] == last_word


@pytest.mark.parametrize("program", [ACU, ACUD])
def test_the_options_are_those_of_help(press, double, program):
    listed = re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", double.run(program, "-h").out, re.M)
    assert sorted(press(f"{program.name} -{INSERT_ALL}")[1:]) == sorted(listed)


def test_the_sets_are_those_of_the_files_and_never_run_as_commands(press, tmp_path):
    offered = press(f"acu --section-folder own --set {INSERT_ALL}")[4:]
    assert sorted(offered) == ["default", "detailed", "full", "live", "ours", "quick", "systems"]
    assert not (tmp_path / "expanded").exists()


def test_the_kinds_of_a_trace_are_those_that_acu_takes(press, double):
    taken = re.search(r"takes (.*), not", double.acu("--trace-kinds=?", "true").error)[1]
    assert {*press(f"acu --trace-kinds {INSERT_ALL}")[2:]} == {*re.split(", | and ", taken)}


def test_the_scripts_pass_shellcheck(double):
    run = double.run("shellcheck", *SCRIPTS)
    assert (run.status, run.out) == (0, "")
