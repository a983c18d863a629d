"""A session that holds a device's counters for as long as a test needs."""

from harness import ACU, cuda_script
from replay_checks import INPUT

METRICS = f"--metrics={INPUT}"
THREE = cuda_script("alloc:a launch:increment:a:3 print:a")
ALICE, BOB = 61001, 61002


def inputs(run):
    assert run.status == 0, run.err
    return [kernel[INPUT] for kernel in run.kernels]


def hold(user, *words, **options):
    """acu, once its target has a lease and waits for a line, and the target's pid."""
    script = cuda_script("alloc:a launch:increment:a sync wait launch:increment:a print:a")
    process = user.start(ACU, METRICS, *script, *words, **options)
    return process, int(process.stdout.readline().split()[1])
