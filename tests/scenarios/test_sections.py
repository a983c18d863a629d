"""Sets, sections and metric lists: choosing them, listing them, and writing one's own."""

import csv
import json
import re

import pytest
from harness import BUILD, cuda_script

ONE_LAUNCH = cuda_script("alloc:a launch:increment:a")
PEAK = "pct_of_peak_sustained_elapsed"
DEFAULT_SECTIONS = {
    "SpeedOfLight",
    "SpeedOfLight_RooflineChart",
    "SpeedOfLight_TensorRooflineChart",
    "CpuCounters",
    "ComputeWorkloadAnalysis",
    "MemoryWorkloadAnalysis",
    "LaunchStats",
    "Occupancy",
}
CUSTOM = """Identifier: "Custom"
DisplayName: "My Section"
Sets {
    Identifier: "default"
}
MetricDefinitions {
    MetricDefinitions {
        Name: "derived__traffic"
        Expression: "dram__bytes_read_sum + dram__bytes_write.sum * max(10, launch__grid_size)"
    }
    ...
}
Header {
    Metrics {
        Label: "Dram Total Bytes"
        Name: "derived__traffic"
    }
    ...
}
"""


def table(text):
    rows = [re.split(r" {2,}", line.strip()) for line in text.splitlines()]
    return [row for row in rows if len(row) > 1 and not row[0].startswith("--")]


def enabled_sections(machine, *options):
    run = machine.acu("--list-sections", *options)
    assert run.status == 0, run.err
    return {row[0] for row in table(run.out) if row[2] == "yes"}


def listed(machine, *options):
    return machine.acu("--list-metric", *options).out.split()


def write_sections(machine, **files):
    folder = machine.folder / "own"
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        data = content if isinstance(content, bytes) else content.encode()
        (folder / f"{name}.section").write_bytes(data)
    return "--section-folder=own"


def derived(identifier, **expressions):
    definitions = "".join(
        f'MetricDefinitions {{ Name: "derived__{name}" Expression: "{text}" }}\n'
        for name, text in expressions.items()
    )
    rows = "".join(f'Metrics {{ Name: "derived__{name}" }}' for name in expressions)
    return f'Identifier: "{identifier}"\nMetricDefinitions {{\n{definitions}}} Header {{ {rows} }}'


def test_sets_grow_and_show_their_passes(double):
    headings, *rows = table(double.acu("--list-sets", "--chip", "gh100").out)
    assert headings == ["Identifier", "Sections", "Enabled", "Estimated Metrics", "Passes (GH100)"]
    assert [row[0] for row in rows] == ["default", "detailed", "full", "live", "quick", "systems"]
    assert [row[2] for row in rows] == ["yes"] + ["no"] * 5
    default, detailed, full, _, quick, systems = (int(row[4]) for row in rows)
    assert systems == 1 < quick < default < detailed <= full


def test_what_each_set_holds(double):
    assert enabled_sections(double) == DEFAULT_SECTIONS
    detailed = enabled_sections(double, "--set=detailed")
    assert detailed - DEFAULT_SECTIONS == set(
        "MemoryWorkloadAnalysis_Tables SchedulerStats SourceCounters WarpStateStats"
        " InstructionStats".split()
    )
    assert enabled_sections(double, "--set", "full") - detailed == set(
        "MemoryWorkloadAnalysis_Chart Icnlink Icnlink_Tables Icnlink_Topology InternalDebug"
        " Professional".split()
    )


def test_choosing_sections(double):
    analyses = {"ComputeWorkloadAnalysis", "MemoryWorkloadAnalysis"}
    assert enabled_sections(double, "--section=regex:.*WorkloadAnalysis") == analyses
    assert enabled_sections(double, "--section=regex:Sched|WarpSt") == {
        "SchedulerStats",
        "WarpStateStats",
    }
    assert enabled_sections(double, "--section= Occupancy,,launch_stats,Occupancy") == {
        "Occupancy",
        "LaunchStats",
    }


def test_precedence_is_told_in_one_notice(double):
    options = "--set full --section SpeedOfLight --section SchedulerStats --metrics a --metrics"
    run = double.acu(*options.split(), "dram__bytes.sum", *ONE_LAUNCH)
    assert run.kernels[0].sections == ["Scheduler Statistics", "Command line profiler metrics"]
    assert run.err.count("==WARNING==") == 1 and "only the last --section" in run.err


@pytest.mark.parametrize(
    "option, message",
    [
        ("--set=ful", "no set 'ful'. The nearest is full"),
        ("--section=Ocupancy", "The nearest is Occupancy"),
        ("--section=regex:^Z", "No section matches"),
        ("--metrics=regex:a(", "position 3: missing closing parenthesis"),
        ("--metrics=regex:^(\\w+\\w*\\w*)+\\d{9}", "takes more than"),
        ("--section-folder=nowhere", "nowhere"),
    ],
)
def test_wrong_choices(double, option, message):
    assert message in double.acu(option, "true").error


def test_the_manuals_metric_lists(double):
    cycles = listed(double, "--metrics=regex:cycles_elapsed.*")
    assert {"ce__cycles_elapsed.avg.per_second", "ce__cycles_elapsed.max"} <= set(cycles)
    dram = listed(double, "--metrics=regex:^dram.*$")
    assert {"dram__bytes.sum.peak_sustained", "dram__bytes.sum.per_second"} <= set(dram)
    assert all(name.startswith("dram") for name in dram)
    assert "dram__bytes_write.sum" in listed(double, "--metrics=group:memory__chart")
    assert "group:memory__chart" in listed(double, "--set=full")
    assert f"breakdown:cu__throughput.avg.{PEAK}" in listed(double, "--section", "SpeedOfLight")


def test_a_pattern_that_fits_no_portable_name_searches_the_native_ones(double):
    names = listed(double, "--chip=GA100", "--metrics=regex:^sm__ctas_.{1,8}\\.,launch__grid_size")
    assert names == ["launch__grid_size", "sm__ctas_active.sum", "sm__ctas_launched.sum"] + [
        name for name in names[3:] if name.startswith("sm__ctas_")
    ]


def test_a_breakdown_has_the_parts_that_the_chip_has_and_not_the_whole(double):
    run = double.acu(f"--metrics=breakdown:cu__throughput.avg.{PEAK}", *ONE_LAUNCH)
    assert f"cu__ws_issue_active.avg.{PEAK}" in run.kernels[0].values
    assert "cu__throughput" not in run.out and "Not measured" not in run.out
    assert "==WARNING==" not in run.err


def test_query_metrics(double):
    out = double.acu("--query-metrics", "--chip=GA100").out
    rows = {row[0]: row[1:] for row in table(out)}
    assert len(rows) > 2000
    assert rows["dram__bytes_read.sum.per_second"][:3] == ["Counter", "byte/second", "native"]
    assert rows["l2__transaction_hit_rate.pct"][:4] == [
        "Ratio",
        "%",
        "approximate",
        "llc__lookup_hit_rate.pct",
    ]
    assert rows[f"cu__throughput.avg.{PEAK}"][:3] == ["Throughput", "%", "exact"]
    assert rows["llc__bytes_load_pipe_fabric.sum.per_second"][1] == "byte/second"
    assert "no unit for tensor copies" in rows["aiu__transactions_load.avg"][-1]
    assert rows["launch__waves_per_cu"][2] == "native"
    assert "GH100" in double.acu("--query-metrics", "--chip=H100").error


@pytest.mark.parametrize(
    "option, key, identifier, row",
    [
        ("--list-sets", "sets", "systems", {"sections": ["Systems"], "enabled": False}),
        ("--list-sections", "sections", "Occupancy", {"enabled": True}),
        ("--list-metrics", "metrics", "launch__grid_size", {}),
        (
            "--query-metrics",
            "catalogue",
            "dram__bytes.sum",
            {"unit": "byte", "match": "native", "expression": None, "chip": "GA100"},
        ),
    ],
)
def test_listings_as_csv_and_json(double, option, key, identifier, row):
    def output(*form):
        return double.acu(option, "--chip=GA100", *form).out

    rows = {next(iter(row.values())): row for row in json.loads(output("--json"))[key]}
    assert row.items() <= rows[identifier].items()
    headings, *lines = csv.reader(output("--csv").splitlines())
    assert [line[0] for line in lines] == list(rows)
    assert {len(line) for line in lines} == {len(headings)} == {len(rows[identifier])}
    assert not output("--csv-file=out.csv")
    assert (double.folder / "out.csv").read_text() == output("--csv")


def test_several_listings_at_once(double):
    both = "--list-sets", "--list-sections"
    assert list(json.loads(double.acu(*both, "--json").out)) == ["version", "sets", "sections"]
    tables = double.acu(*both, "--csv").out.split("\n\n")
    assert [text.split(",")[1] for text in tables] == ['"Sections"', '"Display Name"']


def test_the_full_set_leaves_no_row_unexplained(double):
    run = double.acu("--set=full", *ONE_LAUNCH)
    assert "==WARNING==" not in run.err
    assert "Section: ICNLink\n    Not measured: all rows (no link to another chip" in run.out
    linked = double.acu("--section=regex:Icn", *ONE_LAUNCH, env={"DOUBLE_LINKS": "4"}).kernels[0]
    assert linked["Active Links"] == 4 and "Received User Bytes" in linked.values


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: re.sub('"(.*?)"', "“\\1”", text).replace(" ", "\u00a0").encode(),
        lambda text: ("# Größe\n" + text.replace(" {", "{ // note")).encode("cp1252"),
    ],
)
def test_a_custom_section_however_it_was_saved(double, save):
    run = double.acu(write_sections(double, custom=save(CUSTOM)), "--section=Custom", *ONE_LAUNCH)
    assert run.kernels[0].sections == ["My Section"] and "==WARNING==" not in run.err
    # The double counts 2 for each.
    assert run.kernels[0].values == {"Dram Total Bytes": 22}


def test_where_sections_are_found(double):
    deep = double.folder / "sdk/asight/sections"
    deep.mkdir(parents=True)
    (deep / "custom.section").write_text(CUSTOM)
    (deep / "vendor.section").write_text('Identifier: "Occupancy"')
    (deep / "loop").symlink_to(double.folder)
    assert "Custom" not in enabled_sections(double, "--section-folder", "sdk")
    assert "Custom" in enabled_sections(double, "--section-folder-recursive", "sdk")
    run = double.acu("--list-sections", env={"PPU_SDK": str(double.folder / "sdk")})
    assert "Custom" in run.out and "vendor" not in run.out and run.err == ""
    assert double.acu("--list-sections", "--section-folder", BUILD / "sections").err == ""


@pytest.mark.parametrize(
    "content, message",
    [
        ('Identifier: "B"\nHeader {\n  Metrics { Name: x }', "bad.section:3:19: expected a string"),
        (derived("B", x="1 +* 2"), "bad.section:3:52: in this expression, at position 4"),
        (derived("B", **{"x-y": "1"}), "only letters"),
        ("", "bad.section has no Identifier"),
        (b"\x7fELF\0\0\1", "it is not text"),
        (" " * (5 << 20), "larger than 4 MiB"),
        ('Identifier: "B" Filter { MinArch: CC_70 } Extends: "A"', "skipped: Filter, Extends"),
        (CUSTOM.replace("My", "Other"), "Duplicate identifier Custom"),
        (derived("B", traffic="1"), "duplicate definition of derived__traffic"),
        (derived("B", a="derived__b", b="derived__a"), "derived__a -> derived__b -> derived__a"),
    ],
    ids=range(10),
)
def test_a_faulty_file_is_named_and_the_others_load(double, content, message):
    run = double.acu("--list-sections", write_sections(double, bad=content, custom=CUSTOM))
    assert run.status == 0 and "Custom" in run.out
    assert message in run.err and len(run.err.splitlines()) == 1


def test_values_that_cannot_be_computed_are_absent_with_the_cause(double):
    section = derived(
        "D",
        zero="1 / launch__shared_mem_per_block",
        a="derived__b",
        b="derived__a",
        typo="dram__bytez.sum",
        fine="launch__block_size / 2",
    )
    run = double.acu(write_sections(double, d=section), "--section=D", *ONE_LAUNCH)
    (kernel,) = run.kernels
    assert kernel.values == {"derived__fine": 128}
    assert "DERIVED__ZERO (its formula divides by zero)" in kernel.absences
    assert "circular" in kernel.absences
    assert "DRAM__BYTEZ.SUM" in run.err and "the nearest is DRAM__BYTES.SUM" in run.err


def test_nothing_builds_on_a_value_above_its_maximum(double):
    section = """Identifier: "D"
    MetricDefinitions {
        MetricDefinitions { Name: "derived__over" Expression: "launch__block_size" Maximum: "255" }
        MetricDefinitions { Name: "derived__half" Expression: "derived__over / 2" }
        MetricDefinitions { Name: "derived__at" Expression: "256" Maximum: "launch__block_size" }
        MetricDefinitions { Name: "derived__odd" Expression: "1" Maximum: "1 +" }
    }
    Header {
        Metrics { Name: "derived__over" } Metrics { Name: "derived__half" }
        Metrics { Name: "derived__at" } Metrics { Name: "derived__odd" }
    }"""
    folder = write_sections(double, d=section)
    (double.folder / "own/d.rules").write_text(
        "".join(
            f'Rules {{ Identifier: "On_{name}" When: "derived__{name} > 0" Title: "T" '
            'Evidence: "E" NextStep: "N" }'
            for name in ("over", "half", "at")
        )
    )
    run = double.acu(folder, "--section=D", *ONE_LAUNCH)
    (kernel,) = run.kernels
    assert kernel.values == {"derived__at": 256}
    assert "DERIVED__OVER read 256, outside its possible range of 0 to 255" in kernel.absences
    assert re.findall(r"\[(On_\w+)\]", run.out) == ["On_at"]
    assert "DERIVED__ODD is left out: in its Maximum, its expression is malformed" in run.err


def test_nvidias_names_for_launch_statistics_and_attributes(double):
    names = re.findall(r'Name: "(.*)"', (BUILD / "sections/nvidia_names.metrics").read_text())
    names += ["launch__registers_per_thread_allocated", "launch__shared_mem_per_block_allocated"]
    script = cuda_script("alloc:a shared:100 launch:increment:a")
    run = double.acu("--page=raw", f"--metrics={','.join(names)}", *script)
    (kernel,) = run.kernels
    assert set(names) <= set(kernel.values) and "==WARNING==" not in run.err
    assert kernel["launch__waves_per_multiprocessor"] == kernel["launch__waves_per_cu"]
    assert kernel["sm__maximum_warps_per_active_cycle_pct"] == kernel["launch__occupancy_pct"]
    assert kernel["device__attribute_multiprocessor_count"] == 4
    assert kernel["launch__shared_mem_per_block_allocated"] == 128
    registers = kernel["launch__registers_per_thread"]
    assert kernel["launch__registers_per_thread_allocated"] == -(-registers // 8) * 8


def test_a_name_of_the_wrong_form_is_told_the_right_one(double):
    names = "sm__throughput cu__throughput l2__transaction_hit_rate"
    rows = "".join(f'Metrics {{ Name: "{x}" }}' for x in [*names.split(), "dram__bytes.sum"])
    folder = write_sections(double, d=f'Identifier: "D" Header {{ {rows} }}')
    run = double.acu(folder, "--section=D", *ONE_LAUNCH)
    assert list(run.kernels[0].values) == ["dram__bytes.sum"]
    assert re.findall(r"it needs a suffix, as in (\S+)\.$", run.err, flags=re.M) == [
        f"sm__throughput.avg.{PEAK}".upper(),
        f"cu__throughput.avg.{PEAK}".upper(),
        "L2__TRANSACTION_HIT_RATE.PCT",
    ]


def test_asking_for_an_unknown_name_spares_a_definition_that_tries_it_first(double):
    (double.folder / "mine.metrics").write_text(
        'MetricDefinitions { Name: "derived__any" Expression: "other__chips.sum" Expression: "7" }'
    )
    metrics = "--metrics=other__chips.sum,derived__any"
    run = double.acu("--section-folder=.", metrics, *ONE_LAUNCH)
    assert run.kernels[0].values == {"derived__any": 7}
