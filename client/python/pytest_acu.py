"""The pytest fixture acu_baseline, which fails a test when a kernel regresses.

pytest loads this file in every run. It imports acu only for tests that use the fixture, because
that has the GPU's runtimes load the agent.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    import acu

_NAME_MAX = 100


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--acu-record", action="store_true", help="store new reports for the fixture acu_baseline"
    )


def pytest_collection_finish(session: pytest.Session) -> None:
    """An earlier test may be the one that starts the runtime."""
    if any("acu_baseline" in getattr(item, "fixturenames", ()) for item in session.items):
        importlib.import_module("acu")


def _file_name(test: str) -> str:
    name = re.sub(r"[^\w.\[\]-]", "_", test, flags=re.ASCII)[:_NAME_MAX]
    return name if name == test else f"{name}-{hashlib.sha256(test.encode()).hexdigest()[:8]}"


@pytest.fixture
def acu_baseline(
    request: pytest.FixtureRequest,
) -> Callable[..., contextlib.AbstractContextManager[acu.Report]]:
    """`with acu_baseline(fail_if=...):` profiles a block, and compares it with a stored report.

    Other options are those of acu.profile(). By default a kernel may take 10% longer. The report
    is `path`, or else lies in acu-baselines beside the test's file. --acu-record stores it.
    """
    import acu
    from acu._command import CHOICES, DURATION, values_of

    test_file = request.path
    test = request.node.nodeid.partition("::")[2].replace("::", ".")
    blocks = 0

    @contextlib.contextmanager
    def check(
        path: str | Path | None = None,
        *,
        fail_if: str | Sequence[str] | None = None,
        mode: str = "profile",
        **options: object,
    ) -> Iterator[acu.Report]:
        nonlocal blocks
        __tracebackhide__ = True
        blocks += 1
        name = _file_name(test) + (f"+{blocks}" if blocks > 1 else "")
        own = Path("acu-baselines", test_file.stem, name)
        stored = test_file.parent / (str(path or own).removesuffix(".acurep") + ".acurep")
        is_recording = request.config.getoption("--acu-record")
        if not is_recording and not stored.is_file():
            pytest.fail(f"There is no report {stored}. Store one with --acu-record.", False)
        # A set would be ignored beside a metric.
        if not fail_if and mode == "profile" and CHOICES & options.keys() != {"set"}:
            options["metrics"] = [DURATION, *values_of(options.get("metrics") or ())]
        with acu.profile(mode=mode, **options) as report:
            yield report
        # A new report is compared with itself, so that none is stored by which no run can pass.
        before: acu.Report | Path = report if is_recording else stored
        change = acu.diff(before, report, fail_if=fail_if or "duration>+10%")
        if not change.passed:
            verdict = "has regressed from" if change.result == "failed" else "cannot be judged by"
            baseline = "its own report" if is_recording else stored
            pytest.fail(f"The block {verdict} {baseline}.\n\n{change}", False)
        if is_recording:
            stored.parent.mkdir(parents=True, exist_ok=True)
            report.save(stored)

    return check
