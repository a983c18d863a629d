"""acud.conf, through --check-config and the embedded daemon."""

import re

import pytest
from harness import TESTS, cuda_script
from service import ACUD, skip_unless

SAMPLE = "# Ours\n[access]\nprofile = root, 1001 @root ; and nobody else\n\n[limits]\nsessions=7\n"


def check(machine, content):
    (machine.folder / "c").write_bytes(content if isinstance(content, bytes) else content.encode())
    return machine.run(ACUD, "--check-config", "--config", "c")


def test_an_empty_file_grants_nothing_but_profiling(double):
    assert "profile = *\ndevice-counters = none\nclocks = none\n" in check(double, "").out


def test_the_shipped_file_shows_the_true_defaults(double):
    shipped = (TESTS.parent / "systemd/acud.conf").read_text()
    defaults = re.findall(r"^#(\w.*)", shipped, re.M)
    assert defaults == [x for x in check(double, "").out.splitlines()[4:] if "=" in x]


def test_files_from_other_editors_read_like_clean_ones(double):
    clean = check(double, SAMPLE).out
    assert "profile = 0 1001 @0\n" in clean and "sessions = 7\n" in clean
    for variant in [
        clean,
        "\ufeff" + SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("7", '"7"'),
        SAMPLE.replace("root, 1001 @root", '"root, 1001 @root"'),
        SAMPLE.replace("root, 1001 @root", '"root", "1001" "@root"'),
        SAMPLE.replace("root, 1001 @root", "'root',1001,'@root'").replace("7", "'7'"),
        SAMPLE.replace("[access]", "[access]\nclocks = None"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace(" ", "\u00a0").replace("\n", "\n\t").rstrip(),
        SAMPLE.replace("[access]\nprofile", "[Access]\nPROFILE"),
    ]:
        assert check(double, variant).out == clean


@pytest.mark.parametrize(
    "who, granted", [('"@domain users"', "@4242"), ('root, "@domain users"', "0 @4242")]
)
def test_a_group_may_have_a_space_in_its_name(double, who, granted):
    skip_unless("needs a mount namespace", "unshare", "--mount", "true")
    (double.folder / "group").write_text("domain users:x:4242:\n")
    (double.folder / "c").write_text(f"[access]\nprofile = {who}\n")
    script = f"mount --bind group /etc/group; exec {ACUD} --check-config --config c"
    run = double.run("unshare", "--mount", "sh", "-ec", script)
    assert f"profile = {granted}\n" in run.out and not run.err


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_character_beyond_ascii_among_english_words(double, encoding):
    text = "# Users that are allowed to profile on this machine\n[access]\nprofile\u00a0= root\n"
    assert "profile = 0\n" in check(double, text.encode(encoding)).out


@pytest.mark.parametrize(
    "text, complaint",
    [
        (
            "[acces]",
            "c:1: [acces] is not [access], [limits], [monitoring] or [counter-profile NAME]",
        ),
        ("[access]\r\n\r\nclock = *", "c:3: there is no setting 'clock'; the nearest is clocks"),
        ("[limits]\nclocks = *", "c:2: clocks belongs under [access]"),
        ("[access]\nclocks *", "c:2: 'clocks *' is not of the form NAME = VALUE"),
        ("[access]\nclocks =\nclocks = *", "c:3: clocks was already set on line 2"),
        ("[access]\nclocks = none root", "c:2: 'none' must stand alone"),
        ("[limits]\nsessions = 1,024", "c:2: sessions takes a whole number from 1 to 4096"),
        ("[monitoring]\nlisten = 9458", "c:2: '9458' is not ADDRESS:PORT"),
        ("[monitoring]\nlisten = 127.0.0.1:65536", "c:2: '127.0.0.1:65536' is not ADDRESS"),
        ("[monitoring]\nkernel-names = some", "c:2: kernel-names takes yes or no"),
        ("[monitoring]\ninterval-seconds = 0.5", "c:2: interval-seconds takes a whole number"),
    ],
)
def test_a_mistake_is_named_with_its_line(double, text, complaint):
    run = check(double, text)
    assert (run.status, run.out) == (2, "") and run.err.startswith(f"acud: {complaint}")


@pytest.mark.parametrize(
    "name, complaint",
    [
        ("ro\x1bot", "there is no user 'ro\\x1bot'"),
        ("Zoë", "there is no user 'Zoë'"),
        ("a\u009bb", "there is no user 'a\\u009bb'"),
        ("tty", "there is no user 'tty' (the group is written @tty)"),
        ("@", "there is no group ''"),
        ("-1", "there is no user '-1'"),
    ],
)
def test_an_unknown_name_is_warned_of_and_grants_nothing(double, name, complaint):
    run = check(double, f"[access]\nclocks = {name}")
    assert run.status == 0 and "clocks = none" in run.out
    assert run.err == f"acud: c:2: {complaint}, so that name grants nothing\n"


def test_the_embedded_daemon_obeys_a_configuration(double):
    def profile():
        return double.acu(*cuda_script("say:ran"), env={"ACU_CONFIG": "c"})

    assert "c: No such file" in profile().error
    check(double, "[access]\nprofile = none")
    assert "does not let this user profile" in profile().error
