"""The commands of acu and acud that the README, docs/ and the manual pages show."""

import re
from dataclasses import dataclass, field

import manual
from harness import TESTS

ROOT = TESTS.parent
README = ROOT / "README.md"
MARKDOWN = [README, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]

OURS = re.compile(r'(\w+=\S+ )*(mpirun -np \d+ |eval "\$\()?(build/\w+/)?acud?( |$)')
BLOCK_OR_FIRST_CELL = re.compile(r"^```(\w*)\n(.*?)^```$|^\| `([^`\n]+)` \|", re.M | re.S)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


@dataclass
class Command:
    line: str
    # The lines that the page shows below it.
    shown: list = field(default_factory=list)


def links_in(path):
    """Each as the file that it leads to, and its anchor."""
    for target, anchor in LINK.findall(path.read_text()):
        yield (path.parent / target).resolve() if target else path, anchor


def anchors_in(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", text).strip().lower().replace(" ", "-") for text in headings}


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
