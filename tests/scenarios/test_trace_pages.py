"""The summary and the list of events, of traces whose every number is chosen."""

import csv
import json
import os
import pty
import re
import statistics

import pytest
from harness import ACU, Machine
from made_up import HEADER, Launch, record, write_report
from made_up_traces import ORIGIN_NS, TRACE, Event, write_trace

# In no order, as in a real trace. Two launches overlap, and a driver call is inside a runtime call.
EVENTS = [
    Event("kernel", "gemm", 1000, 5000, id=1),
    Event("kernel", "gemm", 3000, 6000, id=2, stream=8),
    Event("kernel", "gemm", 7000, 7500, id=3),
    Event("kernel", "add", 2000, 2100, device=1),
    Event("copy", "host to device", 8000, 9000, id=4, size=4096),
    Event("runtime", "launch", 100, 400, id=1),
    Event("driver", "inner", 200, 300, id=1),
    Event("sync", "query", 500, 600, found_nothing=True),
    Event("sync", "query", 9000, 9050),
    Event("range", "step", 0, 10000, domain="lib"),
]


@pytest.fixture
def machine(tmp_path):
    write_trace(tmp_path / "t.acurep", EVENTS)
    return Machine(tmp_path)


def show(machine, *options):
    run = machine.acu("-i", "t", *options)
    assert run.status == 0, run.err
    return run


def summary(machine, *options):
    page = json.loads(show(machine, "--json", *options).out)
    return page, {row["name"]: row for table in page["tables"] for row in table["rows"]}


def rows(run):
    return list(csv.DictReader(run.out.splitlines(), strict=True))


def test_the_summary_has_each_statistic_and_busy_time_is_a_union(machine):
    page, named = summary(machine)
    assert page["wall_ns"] == 10000
    assert [(x["table"], x.get("device"), x.get("busy_ns")) for x in page["tables"]] == [
        ("host", None, 350),
        ("ranges", None, None),
        ("device", 0, 6500),
        ("device", 1, 100),
    ]
    assert list(named) == ["launch", "inner", "query", "step", "gemm", "host to device", "add"]
    assert named["gemm"] == {
        "kind": "kernel",
        "name": "gemm",
        "share_pct": 75,
        "total_ns": 7500,
        "calls": 3,
        "mean_ns": 2500,
        "deviation_ns": pytest.approx(statistics.stdev([4000, 3000, 500])),
        "minimum_ns": 500,
        "maximum_ns": 4000,
    }
    assert named["add"]["deviation_ns"] is None and named["host to device"]["bytes"] == 4096


def test_text_and_csv_say_the_same(machine):
    lines = [re.split(r"  +", x.strip()) for x in show(machine).out.splitlines()]
    assert lines[0] == ["Wall time: 10.00 us"]
    assert ["Device [0] Made-up GPU: busy for 6.50 us, 65.00% of the wall time"] in lines
    assert "75.00%|7.50 us|3|2.50 us|1.80 us|500 ns|4.00 us|kernel|gemm".split("|") in lines
    assert "100.00%|10.00 us|1|10.00 us|-|10.00 us|10.00 us|range|lib@step".split("|") in lines

    table = [",".join(x.values()) for x in rows(show(machine, "--csv"))]
    assert table[0] == ",,,wall,,,100.00,10000,,,,,,"
    assert "device,host,0,busy,,Made-up GPU,65.00,6500,4,,,,," in table
    assert "device,host,0,kernel,,gemm,75.00,7500,3,2500.00,1802.78,500,4000," in table


def test_the_trace_page_is_in_time_order_with_ids(machine):
    shown = sorted((x for x in EVENTS if not x.found_nothing), key=lambda x: x.start)
    expected = [(x.start, x.end - x.start, x.id, x.kind, x.name) for x in shown]
    page = json.loads(show(machine, "--page=trace", "--json").out)
    table = rows(show(machine, "--page=trace", "--csv"))
    lines = show(machine, "--page=trace").out.splitlines()

    assert page["origin_unix_ns"] == ORIGIN_NS and len(lines) == 1 + len(shown)
    assert expected == [
        (x["start_ns"], x["duration_ns"], x["id"] or 0, x["kind"], x["name"])
        for x in page["events"]
    ]
    assert expected == [
        (int(x["Start (ns)"]), int(x["Duration (ns)"]), int(x["ID"] or 0), x["Kind"], x["Name"])
        for x in table
    ]
    assert lines[4].split() == "1.000 4.00 us 1 4711 0 7 kernel gemm (4,1,1)x(32,1,1)".split()
    assert lines[8].endswith("host to device, 4096 bytes") and table[7]["Bytes"] == "4096"


def test_polling_that_found_nothing_needs_raw(machine):
    assert "hidden: 1 (--raw shows them)" in show(machine).err
    assert summary(machine)[1]["query"]["calls"] == 1
    assert summary(machine, "--raw")[1]["query"]["calls"] == 2
    assert "query, found nothing" in show(machine, "--page=trace", "--raw").out


def test_filters_narrow_the_rows_and_not_the_times(machine):
    page, named = summary(machine, "-k", "regex:^g")
    assert list(named) == ["gemm"] and (page["wall_ns"], page["tables"][0]["busy_ns"]) == (
        10000,
        6500,
    )
    assert list(summary(machine, "--devices=1", "--trace-kinds=kernel,copy")[1]) == ["add"]
    assert rows(show(machine, "--page=trace", "--csv", "-k", "add"))[0]["Start (ns)"] == "2000"
    assert "The filters leave none of the 9 events." in show(machine, "-k", "other").err


def test_wall_time_leaves_out_pauses_but_not_work_that_ran_into_one(machine):
    events = [
        Event("gap", "collection was off", 0, 100),
        Event("kernel", "a", 100, 250),
        Event("gap", "collection was off", 200, 900),
        Event("gap", "records were dropped", 900, 950),
        Event("kernel", "a", 990, 1000),
    ]
    write_trace(machine.folder / "t.acurep", events)
    assert summary(machine)[0]["wall_ns"] == 150 + 100


def test_several_reports_make_one_page(machine):
    write_trace(machine.folder / "u.acurep", [Event("kernel", "gemm", 5500, 6500)], rank=1)
    write_trace(machine.folder / "v.acurep", [Event("kernel", "far", 20000, 20001)], host="other")
    page, named = summary(machine, "u", "v")
    assert (page["wall_ns"], named["gemm"]["calls"], len(page["reports"])) == (10001, 4, 3)
    assert [(x["host"], x["busy_ns"]) for x in page["tables"][2:]] == [
        ("host", 7000),
        ("host", 100),
        ("other", 1),
    ]
    launches = rows(show(machine, "u", "--page=trace", "--csv", "-k", "gemm"))
    assert [x["Rank"] for x in launches] == ["", "", "1", ""]


def test_text_has_the_hundred_greatest_rows_and_the_others_have_all(machine):
    write_trace(machine.folder / "t.acurep", [Event("range", f"r{i}", 0, i) for i in range(150)])
    lines = show(machine).out.splitlines()
    assert lines[-2].endswith(" r50") and lines[-1] == "  ... and 50 more, which --raw shows"
    assert show(machine, "--raw").out.endswith(" r0\n") and len(summary(machine)[1]) == 150


def on_terminal(machine, *options, **environment):
    ours, theirs = pty.openpty()
    plain = {"TERM": "xterm", "NO_COLOR": "", **environment}
    machine.run(ACU, "-i", "t", *options, stdout=theirs, env=plain)
    os.write(theirs, b"\0")
    text = b""
    while not text.endswith(b"\0"):
        text += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return text.decode()


@pytest.mark.parametrize("page", ["--page=summary", "--page=trace"])
def test_the_slowest_are_coloured_only_on_a_terminal(machine, page):
    write_trace(machine.folder / "t.acurep", [Event("sync", f"c{i}", 0, i) for i in range(1, 21)])
    coloured = re.findall(r"\x1b\[(\d+)m.* (c\d+)\x1b\[0m", on_terminal(machine, page))
    assert coloured == [("31", "c20"), *(("33", f"c{i}") for i in (19, 18, 17, 16))]
    assert "\x1b" not in on_terminal(machine, page, NO_COLOR="1") + show(machine, page).out


@pytest.mark.parametrize("page", ["--page=summary", "--page=trace"])
def test_names_stay_text(machine, page):
    name = '=1,"x"\n\x1b[2J'
    write_trace(machine.folder / "t.acurep", [Event("range", name, 0, 5)])
    assert show(machine, page).out.endswith('=1,"x"\\x0a\\x1b[2J\n')
    assert rows(show(machine, page, "--csv"))[-1]["Name"] == "'" + '=1,"x"\\x0a\\x1b[2J'
    assert json.dumps(name) in json.dumps(json.loads(show(machine, page, "--json").out))


def test_losses_and_damage_are_told(machine):
    losses = record(TRACE, {8: 6, 9: 2})
    write_trace(machine.folder / "t.acurep", EVENTS, more=losses + record(TRACE, {3: [0]}))
    run = show(machine, "--json")
    (report,) = json.loads(run.out)["reports"]
    assert "Kernels: 10 launched = 4 recorded + 6 dropped. Other events dropped: 2." in run.err
    assert "is partial: 1 of its records could not be read" in run.err
    assert (report["recorded_kernels"], report["dropped_kernels"]) == (4, 6)


@pytest.mark.parametrize(
    "words, complaint",
    [
        ("-i t --page=details", "--page details is for profiles, and this is a trace"),
        ("-i p t", "t holds a trace, not a profile"),
        ("-i t p", "p holds a profile, not a trace"),
        ("-i p --page=summary", "p holds a profile, not a trace"),
        ("-i p --raw", "--raw is for traces"),
    ],
)
def test_the_wrong_kind_of_report_is_named(machine, words, complaint):
    write_report(machine.folder / "p.acurep", [Launch("gemm")])
    run = machine.acu(*words.split())
    assert run.status == 1 and complaint in run.error


def test_a_trace_that_is_named_twice_counts_once(machine):
    (machine.folder / "link").symlink_to("t.acurep")
    run = show(machine, "./t.acurep", "link")
    assert run.out == show(machine).out and run.err.count("is read only once") == 2


def test_an_empty_file_does_not_hide_the_traces_after_it(machine):
    (machine.folder / "empty").touch()
    run = machine.acu("-i", "empty", "t")
    assert "Cannot read empty" in run.error and run.out == show(machine).out
    (machine.folder / "cut").write_bytes(HEADER)
    run = machine.acu("-i", "cut", "t")
    assert "cut is partial" in run.err and run.out == show(machine).out


@pytest.mark.parametrize(
    "words, status, complaint",
    [
        ("-i missing --csv-file=mine", 1, "Cannot read missing"),
        ("-i empty --csv-file=mine", 1, "too short"),
        ("-i empty --html=mine", 1, "too short"),
        ("-i t --page=raw --csv-file=mine", 1, "is for profiles"),
        ("-i p --page=trace --csv-file=mine", 1, "p holds a profile"),
        ("-i p --timeline=mine", 1, "p holds a profile"),
        ("-i t --trace-kinds=all --csv-file=mine", 2, "not 'all'"),
        ("--diff p p --timeline=mine", 2, "cannot be used with --timeline"),
    ],
)
def test_an_import_that_is_refused_replaces_no_file(machine, words, status, complaint):
    write_report(machine.folder / "p.acurep", [Launch("gemm")])
    (machine.folder / "empty").touch()
    (machine.folder / "mine").write_text("mine")
    run = machine.acu("-f", *words.split())
    assert run.status == status and complaint in run.error
    assert (machine.folder / "mine").read_text() == "mine"
