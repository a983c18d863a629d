"""The command line that records a report, and the options that then narrow the report."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from . import _command
from ._errors import UsageError

_PARSE_OPTION = "--python-options"

# A report of these modes holds every launch, and these options narrow it only as it is read.
_TRACE_FILTERS = "devices kernel_name kernel_name_base module operator".split()
_LIVE_FILTERS = "kernel_id launch_count launch_skip launch_skip_before_match samples_per_kernel"
_LATE_FILTERS = {"trace": _TRACE_FILTERS, "live": _TRACE_FILTERS + _LIVE_FILTERS.split()}

# These may be given to say that they are off.
_SWITCHES = "print_summary csv json raw dry_run".split()
_REFUSED = {
    "export log_file": "Use the report's save()",
    "print_summary csv json raw": "Give it to the report's text()",
    "import diff": "Use acu.load() or acu.diff()",
    "help version doctor status end_session dry_run monitor monitor_environment list_sets "
    "list_sections list_metrics query_metrics": "It measures nothing",
}


class Recording(NamedTuple):
    words: list[str]
    reading_options: dict[str, object]


def plan(
    arguments: Sequence[str], mode: str, options: Mapping[str, object], report: Path
) -> Recording:
    if mode not in ("profile", "live", "trace"):
        raise UsageError(f"mode takes 'profile', 'live' or 'trace', not {mode!r}.")
    flag = {} if mode == "profile" else {mode: True}
    words = [*arguments, *_command.spell({**options, **flag})]
    parsed = json.loads(_command.call([_PARSE_OPTION, *words])[0])
    if parsed["program"] is not None:
        raise UsageError(f"{parsed['program']!r} is neither an option nor the value of one.")
    pairs = (word.split("=", 1) for word in parsed["given"])
    given = {name.replace("-", "_"): value for name, value in pairs}
    for names, advice in _REFUSED.items():
        for name in names.split():
            if name in given and not (name in _SWITCHES and given[name] in ("no", "none")):
                raise UsageError(f"{name} is for the command. {advice}.")
    kept = [*_command.VIEWS, *_LATE_FILTERS.get(parsed["mode"], ())]
    return Recording(
        [f"--export={_command.literal(report)}", *words],
        {name: value for name, value in given.items() if name in kept},
    )
