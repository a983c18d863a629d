"""The manual pages of the build, as a reader sees them."""

import subprocess

from harness import BUILD

PAGES = {
    "acu.1": BUILD / "client/manual/acu.1",
    "acud.8": BUILD / "daemon/manual/acud.8",
    "acud.conf.5": BUILD / "daemon/manual/acud.conf.5",
}


def render(name, width=1000):
    """By default so wide that each paragraph is one line."""
    command = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", f"-rLL={width}n", PAGES[name]]
    run = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout


def examples(name):
    """The blocks of its section EXAMPLES, which are indented further than their captions."""
    section = render(name).partition("\nEXAMPLES\n")[2].splitlines()
    margin = section[0][: -len(section[0].lstrip())]
    blocks = []
    for line in section:
        if line.startswith(margin + " "):
            blocks[-1].append(line.strip())
        elif line.startswith(margin):
            blocks.append([])
        elif line:
            break
    return blocks
