"""--help and the manual pages, against each other and against the programs."""

import re

import pytest
from harness import ACU, BUILD, TESTS
from manual import PAGES, examples, render
from service import ACUD

VENDOR_OPTIONS = """-c -f -h -i -k -o -s -v --app-replay-match --app-replay-mode --cache-control
    --clock-control --csv --devices --disable-profiler-start-stop --graph-profiling --hgtx
    --hgtx-exclude --hgtx-include --import --import-source --kernel-id --kernel-name
    --kernel-name-base --kill --launch-count --launch-skip --launch-skip-before-match
    --list-metrics --list-sections --list-sets --metrics --page --profile-from-start
    --query-metrics --replay-mode --section --section-folder --section-folder-recursive --set
    --target-processes --warp-sampling-interval"""

# Between acu and its agent, so users have no use for them.
INTERNAL_VARIABLES = {"ACU_AGENT_SOCKET", "ACU_ONLY_PID", "ACU_SERVES_HOST", "ACU_TRACE"}


def words(text):
    return " ".join(text.split())


def options_in(help_text):
    """Each with its argument and its text."""
    return re.findall(r"^ {2,6}(-.*(?:\n {7}.*)*)", help_text, re.M)


def test_help_has_each_option_of_the_vendors_manual_under_a_task(double):
    text = double.acu("--help").out
    listed = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)", text, re.M)
    assert set(VENDOR_OPTIONS.split()) <= {name for names in listed for name in names}
    groups = text.split("\n\n")[2:-1]
    assert all(re.match(r"[A-Z].*:\n +-", group) for group in groups)
    assert sum(len(options_in(group)) for group in groups) == len(listed)
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("program, page", [(ACU, "acu.1"), (ACUD, "acud.8")])
def test_a_page_says_all_that_help_does(double, program, page):
    options, text = options_in(double.run(program, "-h").out), words(render(page))
    assert len(options) >= 8
    assert [option for option in options if words(option) not in text] == []
    assert double.run(program, "-v").out.split()[1] in text
    assert "--worker" not in text


@pytest.mark.parametrize("page", PAGES)
def test_a_page_fits_a_terminal_and_names_only_real_options(double, page):
    text = render(page, width=78)
    assert max(map(len, text.splitlines())) <= 78
    pattern = r"--[a-z][a-z-]*[a-z]"
    known = re.findall(pattern, double.acu("-h").out + double.run(ACUD, "-h").out)
    assert set(re.findall(pattern, render(page).replace("systemctl enable --now", ""))) <= {*known}


def test_each_variable_of_ours_is_in_a_page():
    sources = [path for x in ("agent", "client", "daemon", "proto") for path in c_files(x)]
    code = "".join(x.read_text() for x in sources).replace('MONITOR_VARIABLE "_', '"ACU_MONITOR_')
    found = re.findall(r'"((?:ACU|ASIGHT)_[A-Z_]+)"', code)
    assert {"ACU_SOCKET", "ACU_MONITOR_SUMMARY"} <= set(found)
    described = re.findall(r"\w+", render("acu.1") + render("acud.8"))
    assert set(found) - set(described) == INTERNAL_VARIABLES


def c_files(folder):
    return (TESTS.parent / folder).rglob("*.[ch]")


def check_config(machine, text):
    (machine.folder / "c").write_text(text)
    return machine.run(ACUD, "--check-config", "--config=c")


def test_each_setting_is_shown_with_its_default_and_its_bound(double):
    text = render("acud.conf.5")
    defaults = re.findall(r"(.*) = (.*)", check_config(double, "").out)
    assert re.findall(r"([\w-]+) = .*\n.*\(default: (.*)\)", text) == defaults
    (most,) = re.findall(r" sessions = N\n.*From 1 to (\d+)", text)
    statuses = [check_config(double, f"[limits]\nsessions={int(most) + x}").status for x in (0, 1)]
    assert statuses == [0, 2]


def test_the_examples_of_the_configuration_are_accepted(double):
    # Only an installed machine has the group acu.
    texts = ["\n".join(block).replace("@acu", "@root") for block in examples("acud.conf.5")]
    runs = [check_config(double, text) for text in texts]
    assert [run.status for run in runs] == [0, 0], runs


@pytest.mark.parametrize("mistake", ["--nonsense", "--config", "-Z", "stray", "--decode=x"])
def test_acud_refuses_a_wrong_command_line(double, mistake):
    run = double.run(ACUD, "--check-config", mistake)
    assert (run.status, run.out) == (2, "") and run.err.endswith("\nSee acud --help.\n")


def test_pages_and_completion_are_installed_where_man_and_bash_look(double):
    run = double.run("meson", "install", "--no-rebuild", "-C", BUILD, "--destdir", double.folder)
    assert run.status == 0, run.err
    (share,) = double.folder.rglob("share")
    for page, path in PAGES.items():
        assert (share / f"man/man{page[-1]}" / page).read_text() == path.read_text()
    assert {x.name for x in (share / "bash-completion/completions").iterdir()} == {"acu", "acud"}
