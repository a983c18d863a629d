"""Each benchmark runs beside its baseline, and says whether it met its target."""

import sys
import tempfile

from harness import TESTS, WORKLOADS, Machine

from .against_stock import against_stock
from .attachment_cost import attachment_cost
from .ballast import ballast
from .default_options import (
    convolutions,
    generating,
    jax_product,
    one_launch,
    rotation,
    synced,
    training,
    tuning,
)
from .device_route import device_route
from .large_page import large_page
from .large_reports import large_reports
from .large_timeline import large_timeline
from .large_traces import large_traces
from .left_out_launches import left_out_launches
from .live_cost import live_cost, live_memory
from .many_sessions import cost_per_process, many_sessions, under_a_cap
from .monitoring_cost import monitoring_cost
from .python_package import python_blocks, python_frame, python_sweep
from .source_passes import source_passes
from .start_up import start_up
from .tracing_cost import (
    against_floor,
    against_other_profilers,
    beside_a_busy_gpu,
    long_trace,
    with_callers,
)

TORCH_STEP = [sys.executable, TESTS / "workloads/torch_step.py"]

BENCHMARKS = {
    "import": large_reports,
    "page": large_page,
    "timeline": large_timeline,
    "service": many_sessions,
    "service-cap": under_a_cap,
    "per-process": cost_per_process,
    "start-up": start_up,
    "filters": left_out_launches,
    "training": lambda m: training(m, "default", 60),
    "training-quick": lambda m: training(m, "quick", 100),
    "synced": synced,
    "synced-upload": lambda m: synced(m, "upload"),
    "generate": generating,
    "resnet": convolutions,
    "one-launch": one_launch,
    "autotune": tuning,
    "jax": jax_product,
    "rotation": rotation,
    "accumulate": lambda m: against_stock(m, [WORKLOADS / "accumulate", 256, 0], 12, wait=False),
    "ballast": ballast,
    "device": lambda m: device_route(m, [*TORCH_STEP, 10], wait=True),
    "device-accumulate": lambda m: device_route(m, [WORKLOADS / "accumulate", 256, 0], wait=False),
    "torch": lambda m: against_stock(m, TORCH_STEP, 10, wait=True),
    "torch-default": lambda m: against_stock(m, TORCH_STEP, 10, wait=True, set_name="default"),
    "source": lambda m: source_passes(m, TORCH_STEP),
    "torch-full": lambda m: against_stock(m, TORCH_STEP, 10, wait=True, set_name="full"),
    "trace-import": large_traces,
    "trace-floor": against_floor,
    "trace-torch": against_other_profilers,
    "trace-callers": with_callers,
    "trace-long": long_trace,
    "trace-busy": beside_a_busy_gpu,
    "live-training": lambda m: live_cost(m, "torch_step.py", 100),
    "live-decode": lambda m: live_cost(m, "graph_decode.py", 3000),
    "live-memory": live_memory,
    "attachment": attachment_cost,
    "monitoring": monitoring_cost,
    "python-blocks": python_blocks,
    "python-sweep": python_sweep,
    "python-frame": python_frame,
}


def main():
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or BENCHMARKS:
            print(name)
            if not BENCHMARKS[name](Machine(folder)):
                missed.append(name)
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


main()
