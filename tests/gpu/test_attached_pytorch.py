"""--pid on a busy, threaded PyTorch process with graphs, which checks its own results."""

import json
import time

from attaching import TORCH_SERVER, ask, attach, kernels_of, serving
from harness import ACU, finish
from monitored import LISTEN


def test_alone_fifty_attachments_in_a_row(cuda):
    with serving(cuda, *TORCH_SERVER) as server:
        for _ in range(50):
            run = attach(cuda, server, "--trace-kinds=kernel", seconds=0.1)
            assert run.status == 0 and "WARNING" not in run.err, run.err
        kernels = kernels_of(cuda)
        assert {bool(x.get("in_graph")) for x in kernels} == {False, True}
        # A thread that has lost a call's exit keeps one correlation id for good.
        for stream in {x["stream"] for x in kernels}:
            assert len({x["id"] for x in kernels if x["stream"] == stream}) > 1


def test_alone_a_monitored_process_is_attached_again_and_again(cuda, serve):
    user = serve(cuda, LISTEN).user(0)
    with serving(user, ACU, "--monitor", *TORCH_SERVER) as server:
        for _ in range(3):
            run = attach(user, server, seconds=0.1)
            assert run.status == 0 and "WARNING" not in run.err, run.err
            assert {bool(x.get("in_graph")) for x in kernels_of(user)} == {False, True}


def test_alone_acu_is_killed_at_every_stage_of_a_live_attachment(cuda):
    with serving(cuda, *TORCH_SERVER) as server:
        for delay in 0.01, 0.03, 0.1, 0.3, 0.8, 1.3, 1.8, 2.3, 2.8, 3.3:
            acu = cuda.start(ACU, "--live", f"--pid={server.pid}", "--duration=0.5")
            time.sleep(delay)
            acu.kill()
            finish(acu)
        ask(server)
        assert attach(cuda, server, "--live", seconds=1).status == 0
        overview = json.loads(cuda.acu("-i", "r", "--page=overview", "--json").out)
        assert overview["kind"] == "live" and overview["rows"][0]["bound"]
