import contextlib

import pytest
from harness import BUILD, Machine, double_machine
from service import Service, skip_unless


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the real CUDA driver")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--gpu"):
        items[:] = [item for item in items if "cuda" in item.fixturenames]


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
