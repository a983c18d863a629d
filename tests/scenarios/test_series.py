"""`pmsampling:` metrics on the doubles. A thread takes a nanosecond there, and reads 4 bytes."""

import csv
import json

import pytest
from harness import cuda_script, opencl_script

READ = "dram__bytes_read.sum"
BUSY = "sm__cycles_active.sum"
INTERVAL = 100_000
THREADS = 1 << 20
ARRAYS = f"alloc:a:device:{4 * THREADS} alloc:b:device:{2 * THREADS}"
SAMPLED = [f"--metrics=pmsampling:{READ},pmsampling:{BUSY}", f"--pm-sampling-interval={INTERVAL}"]
VENDOR_S = """ce__total_cta_num.sum cu__inst_executed.avg.pct_of_peak_sustained_elapsed
    dram__bytes_read.sum.pct_of_peak_sustained_elapsed kvd__requests_load_pipe_lsu.sum
    dram__bytes_write.sum.pct_of_peak_sustained_elapsed l2__requests_hit_rate.pct""".split()


def profile(machine, script, *options, **more):
    run = machine.acu("-f", "-o", "r", *options, *cuda_script(f"{ARRAYS} {script}"), **more)
    assert run.status == 0, run.err
    return run


def kernels(machine):
    return json.loads(machine.acu("-i", "r", "--json").out)["reports"][0]["kernels"]


def values(kernel, name):
    return kernel["series"]["metrics"][name]["values"]


def test_each_launch_has_a_series_that_adds_up(double):
    run = profile(double, "launch:increment:a launch:increment:b print:a", *SAMPLED)
    assert run.said == ["a = 1"] and "WARNING" not in run.err
    for kernel, threads in zip(kernels(double), [THREADS, THREADS // 2], strict=True):
        assert kernel["series"]["interval_ns"] == INTERVAL
        assert sum(values(kernel, READ)) == pytest.approx(4 * threads, rel=1e-5)
        assert len(values(kernel, READ)) - threads // INTERVAL in (1, 2)
        assert values(kernel, BUSY)[1] == 2 * INTERVAL
        assert "value" in kernel["metrics"][f"pmsampling:{READ}"]


def test_the_pages_have_it(double):
    profile(double, "launch:increment:a", *SAMPLED)
    (kernel,) = kernels(double)
    rows = list(csv.DictReader(double.acu("-i", "r", "--page=series", "--csv").out.splitlines()))
    rows = [row for row in rows if row["Metric Name"] == READ]
    assert [float(x["Metric Value"]) for x in rows] == pytest.approx(values(kernel, READ), abs=0.1)
    assert [int(x["Start (ns)"]) for x in rows] == [i * INTERVAL for i in range(len(rows))]
    page = double.acu("-i", "r", "--page=series").out
    assert f"{READ}: {len(rows)} samples of {INTERVAL} ns" in page and "█████████" in page


def test_the_vendor_s_script_gets_its_one_row_and_a_series_or_a_reason_for_each_metric(double):
    options = (
        "--disable-pm-warp-sampling --replay-mode kernel --cache-control all -k increment -c 1"
    )
    metrics = "--metrics=" + ",".join(f"pmsampling:{name}" for name in VENDOR_S)
    profile(double, "launch:increment:a:2", SAMPLED[1], *options.split(), metrics)
    (row,) = csv.DictReader(double.acu("-i", "r", "--page=raw", "--csv").out.splitlines())
    assert all(row[f"pmsampling:{name}"] for name in VENDOR_S)
    tracks = kernels(double)[0]["series"]["metrics"]
    assert list(tracks) == VENDOR_S and sum("values" in x for x in tracks.values()) >= 4


def test_the_section_has_a_series_for_each_row_beside_the_source_passes(double):
    profile(double, "launch:increment:a", "--section=PmSampling", SAMPLED[1])
    (kernel,) = kernels(double)
    assert ["values" in x for x in kernel["series"]["metrics"].values()] == [True] * 5
    assert kernel["source_counters"]["executed"] > 0


def test_a_long_launch_gets_a_longer_interval(double):
    script = cuda_script(f"alloc:a:device:{64 * THREADS} launch:increment:a")
    double.acu("-o", "r", SAMPLED[0], "--pm-sampling-interval=12500", *script)
    series = kernels(double)[0]["series"]
    assert series["interval_ns"] == 25000 and len(series["metrics"][READ]["values"]) < 800


@pytest.mark.parametrize(
    "script, options, fault, reason",
    [
        ("launch:increment:a", ["--replay-mode=rotate"], "", "it takes --replay-mode kernel"),
        ("launch:increment:a", ["--counter-access=none"], "", "--counter-access is none"),
        ("launch:increment:a", [], "overflow", "overflowed"),
        ("launch:shout:a", [], "", "not replayed"),
    ],
)
def test_a_launch_without_one_has_the_reason(double, script, options, fault, reason):
    run = profile(double, script, *SAMPLED, *options, env={"DOUBLE_FAULT": fault})
    assert "Some series over time are missing" in run.err
    assert reason in kernels(double)[0]["series"]["metrics"][READ]["absent"]
    assert reason in double.acu("-i", "r", "--page=series").out


def test_it_takes_the_right_to_device_wide_counters(double, serve):
    service = serve(double, "[access]\ndevice-counters = 1001\n", DOUBLE_FAULT="admin_only")
    profile(service.user(1001), "launch:increment:a", *SAMPLED)
    assert sum(values(kernels(service.user(1001))[0], READ)) == pytest.approx(4 * THREADS)
    profile(service.user(1002), "launch:increment:a", *SAMPLED)
    assert "device-wide" in kernels(service.user(1002))[0]["series"]["metrics"][READ]["absent"]


def test_a_back_end_without_samples_says_so(pocl):
    run = pocl.acu(
        "--page=series", "--metrics=pmsampling:cpu__time.sum", *opencl_script("launch:increment")
    )
    assert "back end cannot sample counters" in run.out


def test_a_series_without_its_beginning_is_absent(double):
    early = {"DOUBLE_CLOCK_SKEW_NS": str(-8 * INTERVAL)}
    run = profile(double, "launch:increment:a", *SAMPLED, env=early)
    found = kernels(double)[0]["series"]["metrics"][READ]
    # A slow machine may begin the launch late enough after all.
    if "values" in found:
        assert sum(found["values"]) == pytest.approx(4 * THREADS, rel=1e-5)
    else:
        assert "no burst of samples held all of it" in run.err


def test_a_launch_waits_for_the_first_samples(double):
    early = {"DOUBLE_CLOCK_SKEW_NS": str(-2 * INTERVAL)}
    assert "WARNING" not in profile(double, "launch:increment:b:5", *SAMPLED, env=early).err
    for kernel in kernels(double):
        assert sum(values(kernel, READ)) == pytest.approx(2 * THREADS, rel=1e-5)
