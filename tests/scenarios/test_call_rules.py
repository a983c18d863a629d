"""The agent matches driver calls by name, so every name is checked against the real CUPTI."""

import ctypes
import os
import re
import subprocess

import pytest
from harness import DOUBLES, TESTS

DRIVER_DOMAIN = 1
CALLBACK_ID_LIMIT = 2048
TABLE = re.compile(r"(?:struct call_rule \w+|harmless_names)\[\] = \{(.*?)\n\};", re.S)


def listed(name):
    return re.sub("#.*", "", (TESTS / "data" / name).read_text()).split()


@pytest.fixture(scope="module")
def calls():
    """Without "cu" and without the suffix for a per-thread default stream, as in the rules."""
    libraries = subprocess.check_output(["ldd", DOUBLES / "libcupti-double.so"], text=True)
    own = re.search(r"libcupti\.so\S* => (/\S+)", libraries)[1]
    # From 13.2 on, CUPTI answers nothing without a driver.
    ctypes.CDLL(DOUBLES / "libcuda.so.1")
    cupti = ctypes.CDLL(os.environ.get("ACU_TEST_CUPTI", own))
    name, found = ctypes.c_char_p(), set()
    for number in range(1, CALLBACK_ID_LIMIT):
        if not cupti.cuptiGetCallbackName(DRIVER_DOMAIN, number, ctypes.byref(name)):
            found.add(re.sub("^cu|_ptsz|_ptds", "", name.value.decode()))
    assert "LaunchKernel" in found
    return found | set(listed("newer_calls.txt"))


@pytest.fixture(scope="module")
def ruled():
    sources = "".join(path.read_text() for path in (TESTS.parent / "agent/cuda").rglob("*.c"))
    return re.findall(r'"(\w+)"', "".join(TABLE.findall(sources)))


def test_every_rule_names_a_real_call(calls, ruled):
    assert sorted(set(ruled) - calls) == []


def test_every_call_listed_as_closing_is_real(calls):
    assert sorted(set(listed("closing_calls.txt")) - calls) == []


def test_no_call_is_classed_twice(ruled):
    classed = ruled + listed("closing_calls.txt")
    assert sorted({name for name in classed if classed.count(name) > 1}) == []


def test_every_call_is_classed(calls, ruled):
    """Give a new call a rule, or list it in closing_calls.txt under the reason for none."""
    assert sorted(calls - {*ruled, *listed("closing_calls.txt")}) == []
