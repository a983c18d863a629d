"""Compiled variants of a kernel share its name and its shape, and are different kernels."""

import json

from harness import cuda_script

TUNED = cuda_script(
    "alloc:a launch:increment@24:a:4 launch:increment@64:a:3 launch:increment@32:a:9 sync"
)
REGISTERS = "launch__registers_per_thread"


def launches(run):
    report = json.loads(run.out)["reports"][0]
    return [{k: v.get("value") for k, v in x["metrics"].items()} for x in report["kernels"]]


def test_each_variant_gets_its_samples(double):
    run = double.acu("--samples-per-kernel=1", "--json", *TUNED)
    assert [x[REGISTERS] for x in launches(run)] == [24, 64, 32]
    kernels = json.loads(run.out)["reports"][0]["kernels"]
    assert [x.get("variant") for x in kernels] == [None, 2, 3]


def test_an_import_keeps_samples_of_each_variant(double):
    double.acu("-o", "r", *TUNED)
    run = double.acu("-i", "r", "--samples-per-kernel=1", "--json")
    assert [x[REGISTERS] for x in launches(run)] == [24, 64, 32]


def test_top_ranks_each_variant_by_itself(double):
    run = double.acu("--top=2", "--samples-per-kernel=1", "--json", *TUNED)
    found = [(x[REGISTERS], x["trace__rank"], x["trace__launch_count"]) for x in launches(run)]
    assert found == [(24, 2, 4), (32, 1, 9)]


def test_summaries_keep_variants_apart(double):
    double.acu("-o", "r", *TUNED)
    lines = double.acu("-i", "r", "--print-summary=per-kernel").out.splitlines()
    said = [x.strip() for x in lines if "Invocations:" in x or "Variant:" in x]
    assert said == [
        "Invocations: 4",
        "Invocations: 3",
        "Variant: 2",
        "Invocations: 9",
        "Variant: 3",
    ]


def test_the_overview_has_a_row_for_each_variant(double):
    for mode in [], ["--trace"]:
        lines = double.acu(*mode, "--page=overview", *TUNED).out.splitlines()
        rows = [x for x in lines if x.startswith("increment")]
        assert len({x.split("  ")[0] for x in rows}) == len(rows) == 3, lines


def test_the_pause_before_a_variant_s_first_launch_is_start_up(double):
    script = "alloc:a launch:increment@24:a:4 sync sleep:200 launch:increment@64:a:4 sync"
    double.acu("--trace-kinds=kernel", "-o", "r", *cuda_script(script))
    time = json.loads(double.acu("-i", "r", "--page=overview", "--json").out)["time"]
    assert time["start_up_ns"] >= 200_000_000
