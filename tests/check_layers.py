"""Checks the direction of includes: python3 tests/check_layers.py

tests/layers/PROGRAM.txt names each of the program's folders by its path, one layer on a line, from
the top down. A file may include from its own folder, from folders on later lines and from proto/.
Folders that share a line may not include each other. `#` starts a comment.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PROGRAMS = ("agent", "client", "daemon", "proto")
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def read_layers(path: Path) -> dict[Path, int]:
    """Gives each folder its depth below the top."""
    lines = [line.partition("#")[0] for line in path.read_text().splitlines()]
    return {Path(folder): depth for depth, line in enumerate(lines) for folder in line.split()}


def includes(root: Path, source: Path) -> Iterator[Path]:
    """The project's own headers, by their paths from the root."""
    for name in INCLUDE.findall((root / source).read_text()):
        found = [x for x in (root / source.parent / name, root / name) if x.is_file()]
        if found:
            yield found[0].resolve().relative_to(root)


def check_program(root: Path, program: str) -> Iterator[str]:
    layer_file = Path("tests/layers", f"{program}.txt")
    depths = read_layers(root / layer_file) if (root / layer_file).exists() else {}
    files = sorted(x.relative_to(root) for x in (root / program).rglob("*.[ch]"))
    folders = {source.parent for source in files}

    for folder in sorted(depths.keys() - folders):
        yield f"{layer_file}: {folder} has no C files"
    for folder in sorted(folders - depths.keys()) if depths else ():
        yield f"{layer_file}: {folder} is in no layer"
    for source in files:
        for header in includes(root, source):
            upper, lower = source.parent, header.parent
            if header.parts[0] not in (program, "proto"):
                yield f"{source}: includes {header}, which belongs to another program"
            elif upper != lower and {upper, lower} <= depths.keys():
                if depths[lower] <= depths[upper]:
                    yield f"{source}: includes {header}, which is not in a lower layer"


def check(root: Path) -> list[str]:
    return [fault for program in PROGRAMS for fault in check_program(root.resolve(), program)]


if __name__ == "__main__":
    sys.exit("\n".join(check(Path(__file__).parent.parent)) or None)
