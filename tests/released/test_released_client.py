"""The released acu and its agent work against today's service. See the script beside this."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ACU
from holding import ALICE, METRICS, THREE, inputs
from monitored import LISTEN

RELEASED = Path(os.environ["ACU_RELEASED_BUILD"])


@pytest.fixture
def service(double, serve):
    service = serve(double, LISTEN)
    for part in "client/acu", "daemon/acud", "agent/libacu-agent.so":
        (service.shared / part).parent.mkdir()
        shutil.copy(RELEASED / part, service.shared / part)
    shutil.copytree(RELEASED / "sections", service.shared / "sections")
    return service


@pytest.mark.parametrize("has_own_agent", [False, True])
def test_it_profiles_and_traces(service, has_own_agent):
    acu, user = service.shared / "client/acu", service.user(ALICE)
    own = ["env", f"CUDA_INJECTION64_PATH={service.shared}/agent/libacu-agent.so"] * has_own_agent
    run = user.run(acu, METRICS, "--launch-skip=1", *own, *THREE)
    assert inputs(run) == [1, 2] and "WARNING" not in run.err
    assert len(user.run(acu, *own, *THREE).kernels) == 3
    assert user.run(acu, "--set=full", "-o", "full", *own, *THREE).status == 0
    assert len(user.run(acu, "-i", "full").kernels) == 3
    assert len(user.run(ACU, "-i", "full").kernels) == 3

    run = user.run(acu, "--trace", *own, *THREE)
    assert run.status == 0 and "increment" in run.out and "WARNING" not in run.err


def test_it_monitors_and_asks(service):
    acu, user = service.shared / "client/acu", service.user(ALICE)
    assert user.run(acu, "--monitor", *THREE).err == ""
    metrics = service.metrics()
    assert metrics.value("acu_kernel_dispatches_total") == 3
    assert "Nobody is profiling" in user.run(acu, "--status").out
    assert "sm__cycles_active" in user.run(acu, "--query-metrics").out
    assert user.run(acu, "--dry-run", *THREE).status == 0
    assert "listening on" in user.run(acu, "--doctor").out
