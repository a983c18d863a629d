"""What public scripts for the vendor's tool and for NVIDIA's rely on."""

import csv
import json
import re
import subprocess

import pytest
from harness import TESTS, cuda_script, opencl_script

DURATION = "ppu__time_duration.sum"
INPUT = "smsp__inst_executed.sum"
SEVERAL_PASSES = f"--metrics={INPUT},lts__t_sector_hit_rate.pct"
ONE_LAUNCH = cuda_script("alloc:a launch:increment:a")
RECORDED = TESTS / "data/reports/faults.acurep"
OF_PEAK = "avg.pct_of_peak_sustained_elapsed"


def merged(machine, *arguments, **options):
    return machine.acu(*arguments, stderr=subprocess.STDOUT, **options).out


def test_application_replay_tells_of_each_launch_as_the_first_run_makes_it(double):
    script = "alloc:a say:first launch:increment:a sync say:second launch:advance:a sync"
    log = merged(double, "--replay-mode=application", SEVERAL_PASSES, *cuda_script(script))
    steps = re.findall(r'^(first|second)$|" - (\d+):|(terminated)', log, re.M)
    assert ["".join(x) for x in steps] == "first 0 second 1 first second terminated".split()


@pytest.mark.parametrize("options", ["", "--page=raw", "--print-summary=per-kernel"])
@pytest.mark.parametrize("access", ["auto", "none"])
def test_only_a_values_own_line_has_its_name(double, options, access):
    names = [DURATION, "dram__bytes_read.sum", "l2__requests_hit_rate.pct", "dram__bytes_raed.sum"]
    asked = ["--metrics", ",".join(names), *options.split()]
    live = merged(
        double, "-o", "r", "--page=details", *asked, f"--counter-access={access}", *ONE_LAUNCH
    )
    for log in live, merged(double, "-i", "r", *asked):
        lines = [x for x in log.splitlines() if re.search("dram|time_duration|hit_rate.pct", x)]
        assert lines and all(re.fullmatch(r" {4}\S+ .* [\d.]+", line) for line in lines), log
        assert "DRAM__BYTES_RAED.SUM" in log


def test_a_name_in_capitals_is_taken(double):
    assert double.acu("--metrics", INPUT.upper(), *ONE_LAUNCH).kernels[0].values == {INPUT: 0}


@pytest.mark.parametrize("page", ["raw", "details"])
def test_an_imports_warnings_precede_its_csv(double, page):
    double.acu("-o", "r", f"--metrics={DURATION},no__such.sum", *ONE_LAUNCH)
    before, header, rest = merged(double, "-i", "r", "--csv", "--page", page).partition('"ID"')
    assert "==WARNING==" in before
    assert {row["ID"] for row in csv.DictReader((header + rest).splitlines())} == {"0"}


def test_the_full_set_has_the_rows_that_scripts_read(double):
    (kernel,) = double.acu("--set=full", "--page=raw", *ONE_LAUNCH).kernels
    assert {
        "cu__data_bank_conflicts_pipe_lsu_mem_shared.sum",
        "kvd__transactions_pipe_lsu_mem_global_op_ldgsts_bytes.sum",
    } <= set(re.findall(r"\S+", double.acu("--set=full", "--list-metrics").out))
    assert kernel["icnl__links"] == 0


def test_an_import_knows_a_values_other_names(double):
    pairs = {
        "gpu__time_duration.sum": DURATION,
        INPUT: "pu__inst_executed.sum",
        f"sm__throughput.{OF_PEAK}": f"cu__throughput.{OF_PEAK}",
        "launch__waves_per_multiprocessor": "launch__waves_per_cu",
        "device__attribute_multiprocessor_count": "device__attribute_cu_count",
        f"cu__pipe_falu_fp64_cycles_active.{OF_PEAK}": f"sm__pipe_fp64_cycles_active.{OF_PEAK}",
    }
    stored = double.acu("-i", RECORDED, "-c1", "--page=raw").kernels[0]
    for page in "raw", "details":
        run = double.acu("-i", RECORDED, "-c1", "--page", page, "--metrics", ",".join(pairs))
        assert run.kernels[0].values == {asked: stored[name] for asked, name in pairs.items()}
        assert "WARNING" not in run.err


def test_an_import_finds_a_sum_by_the_stem_of_another_name(double):
    run = double.acu("-i", RECORDED, "-c1", "--metrics=gpu__time_duration,smsp__inst_executed")
    assert set(run.kernels[0].values) == {"gpu__time_duration.sum", INPUT} and not run.err


def test_nvidia_s_name_for_the_duration_serves_on_any_device(pocl):
    run = pocl.acu(
        f"--metrics=gpu__time_duration.sum,{DURATION}", *opencl_script("launch:spin:64:64 sync")
    )
    assert run.kernels[0]["gpu__time_duration.sum"] == run.kernels[0][DURATION] > 0


def test_a_roofline_chart_collects_and_sums_what_it_names(double):
    options = ["--section-folder", TESTS / "data/sections", "--section=Roofs"]
    run = double.acu("-o", "r", "--page=details", *options, *ONE_LAUNCH)
    values = run.kernels[0].values
    # On this chip, 4 blocks of 256 threads make (1024 + 256) * 4.
    assert (values["Point: Work"], values["Point: Traffic"]) == (5120, 256)
    assert values["Point: Arithmetic Intensity"] == 20
    assert values["Roof: Ridge Point"] == values["Roof: Work"] / values["Roof: Traffic"]
    assert "left out" not in run.err
    assert "Old: Work" not in values and "Not measured" in run.out
    assert double.acu("-i", "r", "--page=raw").kernels[0]["sm__threads_launched.sum"] == 1024


def test_the_devices_name_is_a_metric_in_every_format(double):
    name = "device__attribute_display_name"
    run = double.acu("-o", "r", "--page=details", "--metrics", name, *ONE_LAUNCH)
    assert re.search(rf"{name} +Double A\n", run.out) and "WARNING" not in run.err
    assert "Not measured" not in run.out
    (row,) = csv.DictReader(double.acu("-i", "r", "--csv").out.splitlines())
    assert row["Metric Value"] == "Double A"
    (row,) = csv.DictReader(double.acu("-i", "r", "--csv", "--page=raw").out.splitlines())
    assert row[name] == "Double A"
    page = json.loads(double.acu("-i", RECORDED, "-c1", "--json", "--metrics", name).out)
    assert "H100" in page["reports"][0]["kernels"][0]["metrics"][name]["text"]


def test_the_size_of_shared_memory_is_the_drivers_own(double):
    name = "launch__shared_mem_config_size"
    assert double.acu("--metrics", name, *ONE_LAUNCH).kernels[0][name] == 32 << 10
    (kernel,) = double.acu(f"--metrics={name},{INPUT}", *ONE_LAUNCH).kernels
    assert (kernel[name], kernel[INPUT]) == (32 << 10, 0)
    (kernel,) = double.acu(f"--metrics={name},{INPUT}", "--replay-mode=rotate", *ONE_LAUNCH).kernels
    assert "timed without counters" in kernel.absences


@pytest.mark.parametrize(
    "stem, suffixes",
    [
        ("sm__threads_launched", "avg max min sum"),
        ("lts__t_sector_hit_rate", "max_rate pct ratio"),
        ("ppu__time_duration", "sum"),
        ("cu__throughput", OF_PEAK),
    ],
)
def test_a_stem_stands_for_its_roll_ups(double, stem, suffixes):
    expected = {f"{stem}.{suffix}" for suffix in suffixes.split()}
    run = double.acu("-o", "r", "--json", "--metrics", stem, *ONE_LAUNCH)
    for page in run.out, double.acu("-i", "r", "--json", "--metrics", stem).out:
        names = json.loads(page)["reports"][0]["kernels"][0]["metrics"]
        assert {name for name in names if name.startswith(stem)} == expected


@pytest.mark.parametrize(
    "expression, count",
    [
        ("regex:step[0-9]+/", 3),
        ("regex:[st]{2}ep1/", 1),
        ("regex:[step./in.*]", 2),
        ("regex:step/", 0),
        ("regex:w.*k", 4),
    ],
)
def test_ranges_by_regular_expression(double, expression, count):
    script = """alloc:a push:step1 launch:increment:a pop push:step2 push:inner
        launch:increment:a:2 pop pop start:work launch:increment:a:4"""
    run = double.acu("--metrics", DURATION, "--nvtx-include", expression, *cuda_script(script))
    assert len(run.kernels) == count, run.err


def test_a_malformed_expression_for_ranges_is_refused(double):
    assert "is malformed" in double.acu("--nvtx-include=regex:a**b{2,1}/", "true").error


def test_base_units_are_the_only_ones(double):
    run = double.acu("--print-units", "base", "--metrics", DURATION, *ONE_LAUNCH)
    assert run.kernels[0].units[DURATION] == "nsecond"
    assert "takes base" in double.acu("--print-units", "auto", "true").error


@pytest.mark.parametrize("stem, units", [("cu", "cu ksd aiu"), ("sm", "sm idc")])
def test_a_breakdown_has_names_of_its_own_kind(double, stem, units):
    listed = double.acu("--list-metrics", f"--metrics=breakdown:{stem}__throughput.{OF_PEAK}").out
    assert {name.split("__")[0] for name in listed.split()} == set(units.split())
    assert len(listed.split()) > 20


def test_the_debug_section_has_every_portable_metric(double):
    def names(*options):
        page = json.loads(double.acu("--query-metrics", "--json", *options).out)
        return {x["name"] for x in page["catalogue"] if re.match("(cu|pu|kvd|llc)__", x["name"])}

    assert names("--section=InternalDebug") == names() and len(names()) > 80


def test_the_topology_tells_where_the_links_lead(double):
    run = double.acu("--section=Icnlink_Topology", *ONE_LAUNCH, env={"DOUBLE_LINKS": "6"})
    assert list(run.kernels[0].values.values()) == [6, 3, 2, 25e9, 150e9, 5, 16]
