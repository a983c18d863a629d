"""The commands of acu and acud that the README, docs/ and the manual pages show."""

import re
from dataclasses import dataclass, field

import manual
from harness import TESTS

ROOT = TESTS.parent
MARKDOWN = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

OURS = re.compile(r'(\w+=\S+ )*(mpirun -np \d+ |eval "\$\()?(build/\w+/)?acud?( |$)')
BLOCK_OR_FIRST_CELL = re.compile(r"^```(\w*)\n(.*?)^```$|^\| `([^`\n]+)` \|", re.M | re.S)


@dataclass
class Command:
    line: str
    # The lines that the page shows below it.
    shown: list = field(default_factory=list)


def commands_in_block(language, text):
    text = text.replace("\\\n", "")
    if text.startswith("$ "):
        sessions = [part.splitlines() for part in re.split(r"^\$ ", text, flags=re.M)[1:]]
        return [Command(lines[0], lines[1:]) for lines in sessions]
    return [Command(line) for line in text.splitlines()] if language == "sh" else []


def commands_in_markdown(path):
    for language, block, cell in BLOCK_OR_FIRST_CELL.findall(path.read_text()):
        # A cell with one word names a program, and does not run it.
        yield from [Command(cell)] if " " in cell else commands_in_block(language, block)


def commands_by_page():
    """In the order of each page. Commands of other programs are left out."""
    pages = {path.name: commands_in_markdown(path) for path in MARKDOWN}
    for name in manual.PAGES:
        pages[name] = [Command(line) for block in manual.examples(name) for line in block]
    ours = {name: [x for x in found if OURS.match(x.line)] for name, found in pages.items()}
    return {name: commands for name, commands in ours.items() if commands}
