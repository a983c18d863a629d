"""The cell magic %%acu."""

from __future__ import annotations

import shlex
import sys
from typing import Any

from ._block import profile
from ._report import Report


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%load_ext acu`."""

    def magic(line: str, cell: str) -> Report:
        """%%acu [NAME] [OPTION]...

        Profiles the cell with the options of the command, and shows the report. NAME is a
        variable to keep it in.
        """
        words = shlex.split(line)
        name = words.pop(0) if words and words[0].isidentifier() else None
        source = shell.transform_cell(cell)
        code = shell.compile(source, shell.compile.cache(source), "exec")
        with profile(*words) as report:
            if name:
                shell.user_ns[name] = report
            exec(code, shell.user_global_ns, shell.user_ns)
        return report

    shell.register_magic_function(magic, "cell", "acu")


def join_running_shell() -> None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell:
        load_ipython_extension(shell)
