"""Marks the tests that cannot share the GPU, so that `run` leaves -k to its caller."""

import re
from pathlib import Path

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "serial: cannot share the GPU or its counters")


# Unlike the hooks for one item, this one also sees the tests of other folders.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # Once the watchdog has spoken, a process keeps the counters without its lease.
        is_own = item.path.parent == Path(__file__).parent
        names = "_(alone|slow)_" if is_own else "_watchdog_|^test_slow_"
        # Attachments warn of any other process.
        if re.search(names, item.name) or item.path.name == "test_attach.py":
            item.add_marker(pytest.mark.serial)
