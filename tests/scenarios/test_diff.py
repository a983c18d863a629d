"""--diff and --fail-if."""

import json
import lzma
import re

import pytest
from harness import TESTS, Machine, cuda_script, opencl_script
from made_up import DURATION, Launch, write_report
from made_up_traces import Event, write_trace
from recordings import REPORTS, rename_kernels

SLOWER = f"--fail-if={DURATION}>+5%"
FAILED, NOT_JUDGED = 4, 5


@pytest.fixture
def diff(tmp_path):
    """diff(A's launches, B's launches, *options, **what else B has)"""

    def run(a, b, *options, **of_b):
        write_report(tmp_path / "a.acurep", a)
        write_report(tmp_path / "b.acurep", b, **of_b)
        return Machine(tmp_path).acu("--diff", "a", "b", *options)

    return run


def matches(run):
    """Each kernel's name, how it was matched, and its two mean durations."""
    return [
        (kernel["name"], kernel["match"], *(kernel["duration"][x].get("value") for x in "ab"))
        for kernel in json.loads(run.out)["kernels"]
    ]


def test_two_real_runs(double):
    for name, size, times in ("a", 4096, 2), ("b", 8192, 3):
        script = f"alloc:a:device:{size} alloc:b launch:increment:a:{times} launch:advance:b"
        double.acu("-o", name, *cuda_script(script))
    run = double.acu("--diff", "a", "b.acurep")
    assert run.status == 0
    assert re.search(r"^increment +\(4,1,1\)x\(256,1,1\) -> \(8,1,1\)\S+ +2 -> 3 ", run.out, re.M)
    assert re.search(r"^advance +\(4,1,1\)x\(256,1,1\) +1 +(\S+) +\1 +\+0.00%$", run.out, re.M)
    assert re.search(r"^    Grid Size +4 +8 +\+100.00%$", run.out, re.M)
    assert "Block Size" not in run.out and "Within 5%: " in run.out
    assert "Block Size" in double.acu("--diff", "a", "b", "--section=LaunchStats").out
    assert double.acu("--diff", "a", "b", SLOWER).status == FAILED
    assert double.acu("--diff", "a", "b", SLOWER, "-k", "advance").status == 0


def test_shapes_match_first_and_the_rest_in_order(diff):
    a = [Launch("k", 10, 1), Launch("k", 20, 2), Launch("k", 30, 3), Launch("gone", 40)]
    b = [Launch("new", 5), Launch("k", 11, 7), Launch("k", 21, 2), Launch("k", 31, 8)]
    assert matches(diff(a, b + [Launch("k", 41, 9)], "--json")) == [
        ("new", "only in B", None, 5),
        ("k", "other shape", 10, 11),
        ("k", "same shape", 20, 21),
        ("k", "other shape", 30, 31),
        ("k", "only in B", None, 41),
        ("gone", "only in A", 40, None),
    ]


def test_a_changed_signature_matches_unless_the_name_is_overloaded(diff):
    a = [Launch("k(int)", 1), Launch("f(int)", 2), Launch("f(float)", 3)]
    b = [Launch("k(int, int)", 4), Launch("f(float)", 5), Launch("f(char)", 6)]
    assert matches(diff(a, b, "--json")) == [
        ("k", "same shape", 1, 4),
        ("f", "same shape", 3, 5),
        ("f", "only in B", None, 6),
        ("f", "only in A", 2, None),
    ]


def test_launches_are_averaged_and_counted(diff):
    a = [Launch("k", 100, metrics={"x": 0.1}), Launch("k", 300, metrics={"x": 0.1})]
    b = [Launch("k", 200, metrics={"x": 0.1})] * 3
    run = diff(a, b, "--json", SLOWER, "--fail-if=x>+0")
    assert run.status == 0 and matches(run) == [("k", "same shape", 200, 200)]
    assert json.loads(run.out)["matched_duration"]["percent"] == 0
    assert "2 to 3 (+50.00%)" in diff(a, b, "--fail-if=launches>+0").error


def test_fewer_launches_are_no_gain(diff):
    a, b = [Launch("k", 1000)] * 20, [Launch("k", 150)]
    run = diff(a, b, f"--fail-if={DURATION}<-90%")
    assert run.status == 0 and "differ in their launches" in run.err
    assert re.search(r"^Sum of matched launches +1 +1000.00 +150.00 +-85.00%$", run.out, re.M)
    assert re.search(r"^Sum of all launches +20 -> 1 +20000.00 +150.00$", run.out, re.M)
    total = json.loads(diff(a, b, "--json").out)["total_duration"]
    assert (total["a"]["value"], total["difference"], total["percent"]) == (20000, None, None)


def test_the_overall_change_weighs_kernels_by_the_launches_that_both_have(diff):
    a = [Launch("k", 100)] * 5 + [Launch("j", 1000), Launch("gone", 9999), Launch("lost", 7)]
    b = [Launch("k", 50)] * 2 + [Launch("j", 800)] * 3 + [Launch("new"), Launch("lost", "lost")]
    matched = json.loads(diff(a, b, "--json").out)["matched_duration"]
    assert [(matched[x]["value"], matched[x]["count"]) for x in "ab"] == [(1200, 3), (900, 3)]
    assert matched["percent"] == -25


def test_as_many_launches_of_other_kernels_give_no_overall_change(diff):
    result = json.loads(diff([Launch("k")], [Launch("j", 1)], "--json").out)
    assert result["total_duration"]["percent"] is None
    assert result["matched_duration"]["a"] == {"absent": "no kernel is timed in both reports"}


def test_the_same_launches_are_simply_summed(diff):
    run = diff([Launch("k", 100), Launch("k", 300)], [Launch("k", 100)] * 2)
    assert re.search(r"^Sum of all launches +2 +400.00 +200.00 +-50.00%$", run.out, re.M)
    assert "matched" not in run.out and "differ" not in run.err


def test_traced_runs_with_other_launches_are_named(diff):
    a, b = ([Launch("k", metrics={"trace__launch_count": count})] for count in (20, 1))
    assert "differ in the launches of their traced runs" in diff(a, b).err


@pytest.mark.parametrize(
    "condition, before, after, fails",
    [
        ("x>+5%", 100, 106, True),
        ("x>+5%", 1, 1.05, False),
        ("x>=+5%", 1, 1.05, True),
        ("x>+5%", 100, 50, False),
        ("x<-5%", 100, 94, True),
        ("x<-5%", 100, 106, False),
        ("x<=-5%", 100, 95, True),
        (" x > -10 % ", 100, 95, True),
        ("x>+1e3", 1, 1002, True),
        ("x>+1000", 1, 1001, False),
        ("x<-0.5", 2, 1, True),
        ("x>+500%", 0, 1, True),
        ("x>+0%", 0, 0, False),
        ("x>+5%", -100, -90, True),
    ],
)
def test_conditions(diff, condition, before, after, fails):
    a, b = ([Launch("steady", metrics={"x": value})] for value in (before, after))
    run = diff(a, b, "--fail-if", condition)
    assert run.status == (FAILED if fails else 0)
    assert f"'{condition}' {'fails for steady' if fails else 'passes for 1 kernel'}" in run.err


@pytest.mark.parametrize(
    "condition, complaint",
    [
        (">+5%", "character 1: expected a metric's name"),
        ("x", "character 2: expected >, >=, < or <=; a shell needs quotes"),
        ("x=+5", "character 2: expected >"),
        ("x>5%", "character 3: expected a change with its sign"),
        ("x>+%", "character 4: expected a decimal number"),
        ("x>+nan", "character 4: expected a decimal number"),
        ("x>+0x10", "character 4: expected a decimal number"),
        ("x>+1e999", "character 4: the number is too large"),
        ("x>+5us", "character 5: expected % or the end"),
        ("x>+5%,y<-1", "character 6: expected the end"),
    ],
)
def test_a_malformed_condition_is_refused(diff, condition, complaint):
    run = diff([Launch("k")], [Launch("k")], "--fail-if", condition)
    assert run.status == 2 and complaint in run.error and not run.out


@pytest.mark.parametrize(
    "b, of_b, options, cause",
    [
        ([Launch("k", "the pass was lost")], {}, [], "B has no value (the pass was lost)"),
        ([Launch("k"), Launch("new")], {}, [], "new (1,1,1)x(32,1,1): it is only in B"),
        ([], {}, [], "it is only in A"),
        ([Launch("k")], {"ended": False}, [], "B is partial"),
        ([Launch("k")], {"units": {DURATION: "cycle"}}, [], "'nsecond' in A and 'cycle' in B"),
        ([Launch("k")], {}, ["-k", "other"], "no launches to compare"),
        ([Launch("k", metrics={"x": 1})], {}, ["--fail-if=x>+1"], "A has no value (it was not"),
        ([Launch("k")], {}, ["--fail-if=ppu__time_duration.sun>+1"], f"nearest is {DURATION}"),
    ],
)
def test_what_cannot_be_judged_does_not_pass(diff, b, of_b, options, cause):
    run = diff([Launch("k")], b, SLOWER, *options, **of_b)
    assert run.status == NOT_JUDGED and "cannot be judged" in run.error and cause in run.error


def test_a_failure_outranks_what_cannot_be_judged_and_json_names_both(diff):
    b = [Launch("new"), Launch("k", 2000), Launch("k", "it was lost")]
    run = diff([Launch("k")], b, SLOWER, "--fail-if=launches<-1", "--json")
    slower, fewer = json.loads(run.out)["conditions"]
    assert run.status == FAILED and (slower["result"], fewer["result"]) == ("failed", "passed")
    assert [tuple(remark.values()) for remark in slower["remarks"]] == [
        (0, "not judged", "it is only in B"),
        (1, "failed", "1000.00 to 2000.00 nsecond (+100.00%)"),
        (1, "passed", "B has a value for only 1 of its 2 launches"),
    ]


def test_the_text_owns_up_to_a_mean_over_some_launches(diff):
    out = diff([Launch("k")], [Launch("k"), Launch("k", "it was lost")]).out
    assert "Measured in only some launches: 1 metric\n" in out
    assert re.search(r"^Sum of all launches +1 -> 2 +1000.00 +n/a$", out, re.M)


def test_a_condition_sees_a_metric_that_is_not_chosen(diff):
    a, b = ([Launch("k", metrics={"x": value, "y": 1, "z": value})] for value in (1, 2))
    run = diff(a, b, "--metrics=y", "--fail-if=x>+0", "--json")
    assert run.status == FAILED
    assert set(json.loads(run.out)["kernels"][0]["metrics"]) == {DURATION, "x", "y"}


def test_other_devices_settings_and_metrics_are_named(diff):
    a, b = [Launch("k", metrics={"old": 1})], [Launch("k", metrics={"new": "no such counter"})]
    run = diff(a, b, device="Other GPU")
    assert run.status == 0 and "differ in their devices" in run.err
    assert "B: b, 1 launch on Other GPU, route context" in run.out
    assert "Not measured in B: new (no such counter); old (it was not collected)" in run.out
    old = json.loads(diff(a, b, "--json").out)["kernels"][0]["metrics"]["old"]
    assert old["b"] == {"absent": "it was not collected"} and old["percent"] is None


def test_other_settings_are_named(tmp_path):
    write_report(tmp_path / "a", [Launch("k")], settings={3: 1})
    write_report(tmp_path / "b", [Launch("k")], settings={3: 0, 14: 1})
    err = Machine(tmp_path).acu("--diff", "a", "b").err
    assert re.findall(r"differ in (\S+),", err) == ["--cache-control", "--clock-control"]


def test_it_leads_with_the_advice_and_the_waste_that_went_or_came(tmp_path):
    for name, kernel in ("a", "uncoalesced"), ("b", "bank_conflicts"):
        rename_kernels(REPORTS / "faults.acurep", tmp_path / name, {kernel: "mine"})
    words = "--diff", "a", "b", "-k", "mine"
    out = Machine(tmp_path).acu(*words).out
    lead = out.partition("What changed\n")[2].partition("\n\nMean duration")[0].splitlines()
    assert [line.strip() for line in lead[1:]] == [
        "Advice gone: Global accesses are not coalesced [UncoalescedAccess]",
        "Advice new: Shared memory has bank conflicts [BankConflicts]",
        f"Excess sectors: {9437184 - 2097152} to 0",
        f"Bank conflicts: 0 to {17369088 - 608256}",
    ]
    labels = re.findall(r"^    (\S.*?)  ", out.partition("Metric Name")[2], re.M)
    assert labels[1] == "Compute (SM) Throughput" and labels.count("L2 Cache Throughput") == 1
    assert not [label for label in labels if re.search("__|LLC|KVD", label)]
    (explained,) = json.loads(Machine(tmp_path).acu(*words, "--json").out)["explanations"]
    assert (
        len(explained["advice_gone"]) == 1
        and explained["waste"]["Excess sectors"]["percent"] == -100
    )


def test_advice_has_not_gone_where_its_inputs_were_not_measured(tmp_path):
    write_report(tmp_path / "b", [Launch("uncoalesced")])
    run = Machine(tmp_path).acu("--diff", REPORTS / "faults", "b", "-k", "uncoalesced")
    assert "What changed" in run.out and "Advice" not in run.out and "Excess" not in run.out


def test_nor_has_it_where_its_section_was_left_out(pocl):
    script = opencl_script("launch:spin:64:64 sync")
    assert "[SmallGrid]" in pocl.acu("-o", "a", "--page=details", *script).out
    pocl.acu("-o", "b", f"--metrics={DURATION}", *script)
    assert "Advice" not in pocl.acu("--diff", "a", "b").out + pocl.acu("--diff", "b", "a").out


def test_a_condition_finds_a_metric_under_its_native_name(tmp_path):
    reports = REPORTS / "faults", REPORTS / "faults"
    for condition, status in (">+5%", 0), (">=+0%", FAILED):
        run = Machine(tmp_path).acu(
            "--diff", *reports, f"--fail-if=gpu__time_duration.sum{condition}"
        )
        assert run.status == status, run.err


def test_two_traces(tmp_path):
    for name, length, period in ("a", 2000, 20000), ("b", 3000, 3000):
        events = [Event("kernel", "k", i * period, i * period + length) for i in range(11)]
        write_trace(tmp_path / name, events)
    run = Machine(tmp_path).acu("--diff", "a", "b", SLOWER)
    assert run.status == FAILED and "2000.00 to 3000.00 nsecond" in run.error
    assert "A: Bound by launches\nB: Bound by kernels\n" in run.out
    assert re.search(r"^Steady work +202.00 us +33.00 us +-83.66%$", run.out, re.M)
    assert re.search(r"^k +\(4,1,1\)x\(32,1,1\) +11 +2000.00 +3000.00 +\+50.00%$", run.out, re.M)
    time = json.loads(Machine(tmp_path).acu("--diff", "a", "b", "--json").out)["time"]
    assert time["Short pauses"]["difference"] == -180000


def test_a_trace_beside_a_profile_has_a_caveat(tmp_path):
    write_trace(tmp_path / "a", [Event("kernel", "k", 0, 500)])
    write_report(tmp_path / "b", [Launch("k", 1000, 4)])
    run = Machine(tmp_path).acu("--diff", "a", "b", "--json")
    assert matches(run) == [("k", "same shape", 500, 1000)] and "one is a trace" in run.err


def test_names_stay_text(diff):
    name = "k\x1b[31m\u202e"
    run = diff([Launch(name)], [Launch(name, 2000)], SLOWER)
    assert "k\\x1b[31m\\u202e" in run.error and not re.search("[\x1b\u202e]", run.out + run.err)


@pytest.mark.parametrize(
    "words, status, complaint",
    [
        ("--diff r", 2, "two reports, not 1"),
        ("--diff r r r", 2, "two reports, not 3"),
        ("--diff r r --csv", 2, "--csv cannot be used with --diff"),
        ("--diff r r --list-sets", 2, "--list-sets cannot be used with --diff"),
        ("--fail-if x>+1 true", 2, "needs --diff"),
        ("--diff r missing", 1, "Cannot read missing"),
        ("--diff /dev/null r", 1, "Cannot read /dev/null"),
    ],
)
def test_wrong_use(tmp_path, words, status, complaint):
    (tmp_path / "r").symlink_to(TESTS / "data/reports/cpu.acurep")
    run = Machine(tmp_path).acu(*words.split())
    assert run.status == status and complaint in run.error and not run.out


def test_the_condition_on_duration_judges_the_time_without_counters(tmp_path):
    (tmp_path / "r").write_bytes(lzma.decompress((REPORTS / "generate.acurep.xz").read_bytes()))
    options = "--diff", "r", "r", "-k", "nvjet_sm90_tst_8x64_64x16_4x1_v_bz_TNN"
    for name, mean in ("duration", "5227.95"), (DURATION, "6292.86"):
        run = Machine(tmp_path).acu(*options, f"--fail-if={name}>=+0")
        assert run.status == FAILED and f"{mean} to {mean} nsecond" in run.err
