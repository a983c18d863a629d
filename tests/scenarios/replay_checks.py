"""What the tests of every kind of replay share."""

import re

from harness import cuda_script

DURATION = "ppu__time_duration.sum"
THROUGHPUT = "cu__throughput.avg.pct_of_peak_sustained_elapsed"
THREADS = "sm__threads_launched.sum"
# The double counts the first number that a kernel read, or -1 if the passes disagree.
INPUT = "smsp__inst_executed.sum"
METRICS = f"{DURATION},{THREADS},{INPUT},{THROUGHPUT}"


def profile(machine, script, *options):
    run = machine.acu("--metrics", METRICS, *options, *cuda_script(script))
    assert run.status == 0, run.err
    return run


def assert_replayed(run, count):
    assert len(run.kernels) == count
    absences = [kernel.absences for kernel in run.kernels]
    assert absences == [""] * count, absences
    assert min(run.passes) > 1


def assert_not_replayed(kernel, reason):
    assert THROUGHPUT not in kernel.values
    assert reason in kernel.absences


def assert_first_pass_only(kernel, reason):
    assert kernel[DURATION] > 0
    assert_not_replayed(kernel, reason)


def assert_built_from_repeats(run, reason):
    assert all(kernel.built_from and kernel.absences == "" for kernel in run.kernels)
    assert re.search(f"from their repeats: .*{reason}", run.err)
