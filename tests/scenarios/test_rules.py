"""Rule files, and where their advice appears."""

import csv
import io
import re
import shutil

import pytest
from advice_checks import advice_by_kernel
from harness import ACU, TESTS, cuda_script, double_machine

ONE_LAUNCH = cuda_script("alloc:a launch:increment:a")
OWN = "--section-folder=own"
MINE = """Values { Name: "threads" Expression: ["1 / 0", "launch__block_size * launch__grid_size"] }
Rules { Identifier: "Mine" When: "threads < 1000" Title: "Few" }
Rules {
  Identifier: "Mine"
  Section: ["WarpStateStats", "Occupancy"]
  When: ["threads >= 1000", "threads != 5"]
  Title: "=Many \\"threads\\""
  Evidence: "{threads} in {{braces}},  a third is {threads / 3},\\n{1 / 3} and {10 / 4}.\x1b"
  NextStep: "Rest."
}
Rules { Identifier: "Mine" Section: "Occupancy" When: "1" Title: "Too late" }
Rules { Identifier: "Unmeasured" When: "pu__inst_issued.sum >= 0" Title: "No" }
Rules { Identifier: "Unsayable" When: "1" Title: "No" Evidence: "{pu__inst_issued.sum}" }
"""
EVIDENCE = "1024 in {braces},  a third is 341,\n0.33 and 2.5.\x1b"


def write_rules(machine, text, encoding="utf-8"):
    (machine.folder / "own").mkdir(exist_ok=True)
    (machine.folder / "own/my.rules").write_bytes(text.encode(encoding))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Made with MINE."""
    machine = double_machine(tmp_path_factory.mktemp("rules"))
    write_rules(machine, MINE)
    run = machine.acu(OWN, "-o", "r", *ONE_LAUNCH)
    assert run.status == 0 and "==WARNING==" not in run.err, run.err
    return machine.folder / "r.acurep"


def advise(machine, report, *options):
    return advice_by_kernel(machine.acu("-i", report, "--json", *options))["increment"]


def test_a_report_keeps_its_rules_and_needs_no_folder(double, report):
    run = double.run(shutil.copy(ACU, double.folder), "-i", report, "--json")
    advice = advice_by_kernel(run)["increment"]
    assert (list(advice), run.err) == (["Mine", "ShortLaunch", "SmallGrid"], "")
    assert advice["Mine"] == {
        "rule": "Mine",
        "type": "OPT",
        "section": "Occupancy",
        "title": '=Many "threads"',
        "evidence": EVIDENCE,
        "next_step": "Rest.",
        "place": None,
    }


def test_advice_is_text_on_the_details_page_and_a_row_of_the_csv(double, report):
    assert (
        '\n    Advice: =Many "threads" [Mine]\n'
        "      Evidence: 1024 in {braces}, a third is 341, 0.33 and 2.5.\\x1b\n"
        "      Next step: Rest.\n\n"
    ) in double.acu("-i", report).out
    rows = csv.DictReader(io.StringIO(double.acu("-i", report, "--csv").out))
    (row,) = [row for row in rows if row["Rule Name"] == "Mine"]
    assert (row["Section Name"], row["Metric Name"], row["Rule Type"]) == ("Occupancy", "", "OPT")
    assert re.fullmatch(r"'=Many \"threads\"\. 1024 .* Next step: Rest\.", row["Rule Description"])


@pytest.mark.parametrize(
    "options",
    ["--page=raw", "--metrics=launch__grid_size", "--print-summary=per-kernel", "--csv --page=raw"],
)
def test_other_pages_have_no_advice(double, report, options):
    run = double.acu("-i", report, *options.split())
    assert "increment" in run.out and "Mine" not in run.out and "SmallGrid" not in run.out


def test_a_run_with_only_metrics_has_no_advice(double):
    assert advice_by_kernel(double.acu("--metrics=launch__grid_size", "--json", *ONE_LAUNCH)) == {
        "increment": {}
    }


def test_advice_follows_the_sections_that_are_shown(double, report):
    assert list(advise(double, report, "--section=LaunchStats")) == ["SmallGrid"]


def test_without_line_information_a_place_is_an_instruction(double):
    place = 'Place { Weight: "source__executed" Label: "the work" }'
    write_rules(double, 'Rules { Identifier: "Hot" When: "1" Title: "T" %s }' % place)
    program, cubin, *script = ONE_LAUNCH
    (double.folder / "bare").write_bytes(cubin.read_bytes().replace(b".debug_line", b".debug_none"))
    run = double.acu(OWN, "--json", program, "bare", *script)
    place = advice_by_kernel(run)["increment"]["Hot"]["place"]
    assert (place["file"], place["line"], place["function"]) == (None, None, "increment")
    assert place["text"].startswith(f"increment+{place['offset']:#x}, with ")
    assert "-lineinfo" in place["text"]


def test_an_import_with_a_folder_takes_its_rules_over_the_installed_ones(double, report):
    write_rules(
        double,
        'Values { Name: "short_launch_us" Expression: "1" }\n'
        'Rules { Identifier: "SmallGrid" When: "1" Title: "Mine now" Informational: true }',
    )
    advice = advise(double, report, OWN)
    assert [(one["title"], one["type"]) for one in advice.values()] == [("Mine now", "INF")]


@pytest.mark.parametrize(
    "values, rule, title",
    [
        ("memory_pct=90 main_memory_pct=9 llc_pct=9 l1_pct=9", "MemoryBound", "by memory"),
        ("compute_pct=90 tensor_pct=90", "ComputeBound", "tensor"),
        ("compute_pct=90 tensor_pct=0 fp64_pct=90", "ComputeBound", "double"),
        ("compute_pct=90 tensor_pct=0 fp64_pct=0 sfu_pct=90", "ComputeBound", "special"),
        ("compute_pct=70 memory_pct=55", "Balanced", "balance"),
        ("threads_per_warp=16.5", "PartialWarps", "warps"),
        ("needs_more_warps=1 blocks_per_cu=32", "BlockSizeOccupancy", "Small blocks"),
    ],
)
def test_the_rules_that_no_recorded_kernel_meets(double, report, values, rule, title):
    pairs = [tuple(pair.split("=")) for pair in values.split()]
    write_rules(double, "".join('Values { Name: "%s" Expression: "%s" }' % x for x in pairs))
    assert title in advise(double, report, OWN)[rule]["title"]


@pytest.mark.parametrize(
    "text, said",
    [
        ('Rules { When: "1 <" }', "3:15: in the expression '1 <': position 4: expected"),
        ('Rules { When: "1 < 2 < 3" }', "comparisons cannot be chained"),
        ('Rules { Title: "{1" }', "3:16: this text has a '{' that is never closed"),
        ('Rules { Evidence: "{1 +}" }', "3:19: in the expression '1 +'"),
        ('Rules { Identifier: "a b" }', "3:21: a name starts with a letter"),
        ('Rules { When: "1" Title: "T" }', "3: this rule has no Identifier"),
        ('Rules { Identifier: "A" Title: "T" }', "3: this rule has no When"),
        ('Rules { Identifier: "A" When: "1" }', "3: this rule has no Title"),
        ('Rules { Identifier: "A" When: "1" Title: "T" Place {} }', "3: this rule's Place needs"),
        ('Values { Name: "v" Expression: "2" }', "3: the file has this value already"),
        ('Values { Name: "w" }', "3: this value has no Expression"),
        ("Rules {", "3:7: this block is never closed"),
        pytest.param(
            'Rules { Identifier: "A" When: "1" Title: "%s" }' % ("x" * 2**18),
            "the rules take more than 262144 bytes",
            id="large",
        ),
    ],
)
def test_a_broken_file_is_named_with_its_line_and_left_out(double, report, text, said):
    good = 'Values { Name: "v" Expression: "1" }\nRules { Identifier: "Good" When: "v" Title: "T" }'
    write_rules(double, f"{good}\n{text}\n")
    run = double.acu("-i", report, "--json", OWN)
    (warning,) = run.err.splitlines()
    assert "own/my.rules" in warning and said in warning and warning.endswith("is left out.")
    assert list(advice_by_kernel(run)["increment"]) == ["ShortLaunch", "SmallGrid"]


def test_a_name_that_can_have_no_value_is_named_with_its_line(double, report):
    write_rules(
        double,
        """Rules { Identifier: "Good" When: "1" Title: "T" }
        Rules { Identifier: "A" When: "busy_pcts" Title: "T" }
        Rules { Identifier: "B" When: "1" Title: "{source__sample}" }
        Rules { Identifier: "C" When: "1" Title: "T" Section: "Ocupancy" }
        Values { Name: "loop" Expression: "loop + 1" }
        Rules { Identifier: "D" When: "loop" Title: "T" }""",
    )
    run = double.acu("-i", report, "--json", OWN)
    assert re.findall(r"my\.rules:(.*)", run.err) == [
        "2: busy_pcts is no value, and no section collects it. The nearest is busy_pct.",
        "3: source__sample is no value, and no section collects it. The nearest is "
        "source__samples.",
        "4: Ocupancy is no section. The nearest is Occupancy.",
        "5: loop reads a circle of values, or a chain of more than 32.",
    ]
    assert list(advice_by_kernel(run)["increment"]) == ["Good", "ShortLaunch", "SmallGrid"]


def test_a_file_from_windows_reads_like_a_clean_one(double, report):
    write_rules(double, MINE.replace("\n", "\r\n").replace('"Rest."', "“Rest.”"), "utf-16")
    assert advise(double, report, OWN) == advise(double, report)


def test_a_report_without_rules_takes_the_installed_ones(double):
    old = TESTS / "data/reports/cpu.acurep"
    assert b"SmallGrid" not in old.read_bytes()
    (double.folder / "client").mkdir()
    (double.folder / "sections").mkdir()
    (double.folder / "sections/x.rules").write_text('Rules {Identifier:"A" When:"1" Title:"New"}')
    run = double.run(shutil.copy(ACU, double.folder / "client"), "-i", old)
    assert run.out.count("Advice: New [A]") == len(run.kernels) > 0


def test_the_example_of_the_manual_loads(double, report):
    manual = (TESTS.parent / "docs/reference/rules.md").read_text()
    write_rules(double, re.search(r"```\n(Values.*?)```", manual, re.S)[1])
    run = double.acu("-i", report, "--json", OWN)
    assert (list(advice_by_kernel(run)["increment"]), run.err) == (["SmallGrid"], "")


def test_the_installed_rules_use_no_word_that_scripts_look_for():
    for path in (TESTS.parent / "sections").glob("*.rules"):
        texts = re.findall(r'(?:Title|Evidence|NextStep|Label):((?:\s*".*")+)', path.read_text())
        words = re.sub(r"\{.*?\}", "", "".join(texts))
        assert texts and not re.search("dram|time_duration|hit_rate|[Dd]evice|terminated", words)


@pytest.mark.parametrize("sampling", ["0", "1"])
def test_advice_on_latency_asks_for_samples_only_if_it_has_none(double, sampling):
    write_rules(double, 'Values { Name: "is_latency_bound" Expression: "1" }')
    run = double.acu(OWN, "--json", *ONE_LAUNCH, env={"ASIGHT_FEATURE_PC_SAMPLING": sampling})
    next_step = advice_by_kernel(run)["increment"]["LatencyBound"]["next_step"]
    assert ("--warp-sampling-interval" in next_step) == (sampling == "0")
