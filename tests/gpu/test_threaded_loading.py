"""First launches, while another thread is in the driver's loader."""

import pytest
from driver_programs import profile_source

CHORES = {
    "modules": "gpu.load()",
    "contexts": 'call("cuCtxDestroy_v2", new("cuCtxCreate_v2", 0, 0))',
}


@pytest.mark.parametrize("chore", CHORES)
def test_a_first_launch_does_not_deadlock_with_another_thread(cuda, chore):
    source = f"""
        def work():
            for _ in range({300 if chore == "modules" else 6}):
                {CHORES[chore]}

        thread, count = in_thread(work), 0
        while thread.is_alive() or not count:
            module = gpu.load()
            launch("increment_global", gpu.array, module=module)
            call("cuCtxSynchronize")
            count += 1
        print("launches", count)
    """
    run = profile_source(cuda, source, "--metrics=ppu__time_duration.sum")
    assert run.said == [f"launches {len(run.kernels)}"]
