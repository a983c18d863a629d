import collections
import contextlib
from pathlib import Path

import pytest
from harness import BUILD, Machine, double_machine
from service import Service, skip_unless


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the real CUDA driver")
    parser.addoption("--cases", type=int, metavar="N", help="at most N cases of each test")
    parser.addoption(
        "--passed", metavar="FILE", help="leave out the cases in this file, and add those that pass"
    )


def spread_cases(items, most):
    """Of each test's cases, at most so many, evenly from its first to its last."""
    by_test = collections.defaultdict(list)
    for item in items:
        by_test[item.nodeid.partition("[")[0]].append(item)
    return [
        cases[place]
        for cases in by_test.values()
        for place in sorted({i * (len(cases) - 1) // max(most - 1, 1) for i in range(most)})
    ]


def pytest_collection_modifyitems(config, items):
    if config.getoption("--gpu"):
        items[:] = [item for item in items if "cuda" in item.fixturenames]
    if config.getoption("--cases"):
        items[:] = spread_cases(items, config.getoption("--cases"))
    if config.getoption("--passed"):
        passed = set(Path(config.getoption("--passed")).read_text().splitlines())
        items[:] = [item for item in items if item.nodeid not in passed]


class PassedCases:
    """Adds each case to the file at once, so that a run that is cut off can be continued."""

    def __init__(self, path):
        self.path = path

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            with open(self.path, "a") as passed:
                print(report.nodeid, file=passed)


def pytest_configure(config):
    # The workers of xdist send their reports to the main process.
    if config.getoption("--passed") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(PassedCases(config.getoption("--passed")))


@pytest.fixture
def double(tmp_path):
    """A machine whose CUDA driver, CUPTI and NVML are the doubles."""
    return double_machine(tmp_path)


@pytest.fixture
def cuda(request, tmp_path):
    """For tests that hold on the double and on a real GPU alike."""
    if request.config.getoption("--gpu"):
        return Machine(tmp_path)
    return request.getfixturevalue("double")


@pytest.fixture
def pocl(tmp_path):
    """This machine's CPU, through PoCL."""
    return Machine(tmp_path, OCL_ICD_VENDORS="pocl.icd", POCL_CACHE_DIR=BUILD / "pocl-cache")


@pytest.fixture
def serve():
    """Starts services: serve(machine, configuration, **environment). See service.py."""
    stranger = ["setpriv", "--reuid=62000", "--regid=62000", "--clear-groups", "true"]
    skip_unless("only root can act as several users", *stranger)
    with contextlib.ExitStack() as services:
        yield lambda *arguments, **options: services.enter_context(Service(*arguments, **options))
