"""Marks the tests that cannot share the GPU, so that `run` leaves -k to its caller."""

import re
from pathlib import Path

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "serial: has `alone` or `slow` in its name")


def pytest_itemcollected(item):
    if item.path.parent == Path(__file__).parent and re.search("_(alone|slow)_", item.name):
        item.add_marker(pytest.mark.serial)
