"""What a trace costs the program, and what it takes on disk."""

import json
import sys

from harness import ACU, BUILD, TESTS, cuda_script

from .ballast import run_sampled
from .measuring import best_seconds_on_busy_gpu, measure, slowdowns_of_busy_gpu, succeed

TRACE = [ACU, "-f", "-o", "r", "--trace"]
KERNELS = [*TRACE, "--trace-kinds=kernel"]
FLOOR = ["env", f"CUDA_INJECTION64_PATH={BUILD}/tests/bench/libtrace-floor.so"]
KERNELS_FLOOR = [*FLOOR, "FLOOR_KERNELS=1"]
# Each of the 9 rounds is long enough to include a flush.
ROUND_LAUNCHES = 100_000


def against_floor(machine):
    command = cuda_script(f"alloc:a time:increment:a:{ROUND_LAUNCHES}")
    print(f"  bare {measure(machine, *command)['nanoseconds']:.0f} ns a launch")
    is_met = True
    for name, theirs, ours, most_bytes in [
        ("kernels", KERNELS_FLOOR, KERNELS, 32),
        ("with calls", FLOOR, [*TRACE, "--trace-kinds=kernel,runtime,driver"], 64),
    ]:
        least, cost = (measure(machine, *x, *command)["nanoseconds"] for x in (theirs, ours))
        size = (machine.folder / "r.acurep").stat().st_size / (9 * ROUND_LAUNCHES)
        print(f"  {name}: {cost:.0f} ns, {cost / least:.2f} times CUPTI's floor (target: 1.1),")
        print(f"    and {size:.1f} bytes a launch (target: under {most_bytes})")
        is_met &= cost <= 1.1 * least and size < most_bytes
    return is_met


def against_other_profilers(machine):
    loop = [sys.executable, TESTS / "workloads/torch_loop.py"]
    bare, ours, proton, torch_profiler = (
        measure(machine, *command)["nanoseconds"]
        for command in (loop, [*KERNELS, *loop], [*loop, "proton"], [*loop, "torch.profiler"])
    )
    print(f"  over {bare:.0f} ns a launch: acu adds {ours - bare:.0f}, Proton {proton - bare:.0f},")
    print(f"    torch.profiler {torch_profiler - bare:.0f} (target: at most half of either)")
    return ours - bare <= (min(proton, torch_profiler) - bare) / 2


def with_callers(machine):
    def seconds(*command):
        return json.loads(succeed(machine.run(*command)).out.splitlines()[-1])["seconds"]

    is_met = True
    for case in "train", "generate":
        program = [sys.executable, TESTS / "workloads/torch_callers.py", case]
        bare, plain, ours, theirs = (
            seconds(*program),
            seconds(*TRACE, *program),
            seconds(*TRACE, "--callers=yes", *program),
            seconds(*program, "profile"),
        )
        print(f"  {case}: {bare:.4f} s bare, {plain:.4f} traced, {ours:.4f} with callers,")
        print(f"    {theirs:.4f} under torch.profiler with stacks (target: less than that)")
        is_met &= ours < theirs
    return is_met


def beside_a_busy_gpu(machine):
    variants = {"CUPTI's kernel records alone": KERNELS_FLOOR, "acu --trace": TRACE}
    (bare,) = best_seconds_on_busy_gpu(machine, [[]])
    return slowdowns_of_busy_gpu(machine, variants, bare)["acu --trace"] < 0.01


def long_trace(machine):
    peaks = []
    for launches in 3_000_000, 30_000_000:
        script = cuda_script(f"alloc:a:device:4 launch:increment:a:{launches} sync")
        run, peak = run_sampled(machine, *TRACE, *script)
        succeed(run)
        (report,) = json.loads(succeed(machine.acu("-i", "r", "--json")).out)["reports"]
        recorded, dropped = report["recorded_kernels"], report["dropped_kernels"]
        print(f"  {launches} launched, {recorded} recorded, {dropped} dropped;", end=" ")
        print(f"{peak >> 20} MiB in acu, acud and the program together")
        if recorded + dropped != launches:
            return False
        peaks.append(peak)
    return peaks[1] < 2 * peaks[0]
