"""acu's web page, and its place in a notebook."""

from __future__ import annotations

import html
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from . import _command

# A notebook keeps every output in its file.
EMBEDDED_MAX_BYTES = 4 << 20


def write(words: Sequence[str], accepted: Collection[int] = (0,)) -> str:
    with tempfile.TemporaryDirectory(prefix="acu-") as folder:
        path = Path(folder, "page.html")
        _command.call([f"--html={_command.literal(path)}", *words], accepted)
        return path.read_text(encoding="utf-8")


def embed(page: str) -> str | None:
    """A frame keeps its styles and scripts from the notebook's. None if it is too large."""
    if len(page) > EMBEDDED_MAX_BYTES:
        return None
    # Without a base of its own, a link to #/ would lead to the notebook's address.
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return (
        '<iframe title="acu" style="width:100%;height:640px;border:0;resize:vertical" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )
