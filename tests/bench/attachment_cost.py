"""A PyTorch server's launches before and after an attachment."""

import time

from attaching import TORCH_SERVER, ask, attach, serving

SLOWDOWN = 0.01


def attachment_cost(machine):
    with serving(machine, *TORCH_SERVER) as server:
        before = min(float(ask(server)) for _ in range(3))
        assert attach(machine, server, "--live", seconds=1).status == 0
        time.sleep(1)
        after = min(float(ask(server)) for _ in range(3))
    print(f"  a launch takes {1e9 * before:.0f} ns before and {1e9 * after:.0f} ns after")
    print(f"  {after / before - 1:+.1%} (target: {SLOWDOWN:.0%})")
    return after <= before * (1 + SLOWDOWN)
