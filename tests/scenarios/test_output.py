"""What scripts written for the vendor's acu rely on, and the formats that go beyond it."""

import csv
import io
import json
import re
import socket
import subprocess

import pytest
from harness import ACU, TESTS, cuda_script, finish, opencl_script
from made_up import Launch, write_report
from service import wait_until

TWO_KERNELS = cuda_script("alloc:a alloc:b:device:8192 launch:increment:a:2 launch:advance:b")
DURATION = "ppu__time_duration.sum"
PEAK = "pct_of_peak_sustained_elapsed"
SCRIPT_METRICS = [
    DURATION,
    "ce__cycles_elapsed.max",
    "cu__we_pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "dram__bytes_read.sum.pct_of_peak_sustained_elapsed",
    "l2__requests_hit_rate.pct",
]
METRICS = "--metrics=" + ",".join(SCRIPT_METRICS)
LONG_COLUMNS = (
    "ID,Process ID,Process Name,Host Name,Kernel Name,Kernel Mangled Name,Context,Stream,"
    "Block Size,Grid Size,Device,CC,Section Name,Metric Name,Metric Unit,Metric Value,"
    "Rule Name,Rule Type,Rule Description"
).split(",")


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text), strict=True))


@pytest.fixture
def saved(double):
    """A machine that has r.acurep, with the default set."""
    assert double.acu("-o", "r", *TWO_KERNELS).status == 0
    return double


def test_merged_output_has_one_line_for_each_metric_and_kernel(double):
    options = ["--clock-control", "none", "--set=full", METRICS, "--page=details"]
    lines = double.acu(*options, *TWO_KERNELS, stderr=subprocess.STDOUT).out.splitlines()

    def matching(pattern, flags=0):
        return [line for line in lines if re.search(pattern, line, flags)]

    for word in "dram", "time_duration", "hit_rate.pct", *SCRIPT_METRICS:
        assert len(matching(word)) == 3, word
    assert matching(r"Device \d") == matching(r"^  \S.* \(\d+,1,1\)x\(256,1,1\), Device 1$")
    assert all(re.search(r" nsecond +\d+\.\d\d$", line) for line in matching("time_duration"))
    assert all(re.search(r" cycle +\d+$", line) for line in matching("cycles_elapsed"))
    assert all(re.search(r" % +\d+\.\d\d$", line) for line in matching("pct"))

    progress = [lines.index(line) for line in matching(r'"(increment|advance)" - [012]\b')]
    (terminated,) = (lines.index(line) for line in matching("terminated"))
    assert len(progress) == 3 and max(progress) < terminated < lines.index(matching("Device")[0])


HEADING_WRITERS = "profile/text.c", "profile/summary_page.c"


def test_no_message_of_ours_looks_like_a_kernel_heading():
    folders = [TESTS.parent / name for name in ("agent", "client", "daemon", "sections")]
    for path in (path for folder in folders for path in folder.rglob("*.[cm]*")):
        text = re.sub(r'"\s+"', "", path.read_text())
        for literal in re.findall(r'"(?:[^"\\\n]|\\.)*"', text):
            if " " in literal and not any(map(path.match, HEADING_WRITERS)):
                assert not re.search("kernel.*device", literal, re.I), path
                assert "Device %" not in literal, path


def test_the_column_layout_and_that_both_pages_agree(saved):
    details, raw = (saved.acu("-i", "r", "--page", page) for page in ("details", "raw"))
    for line in raw.out.splitlines()[2:]:
        assert re.fullmatch(r"|  \S.*, Device 1| {4}\S+( \S+)?( {2,}\S+( \S+)?){1,2}", line), line
    assert "    Metric Name" in raw.out and "    -----" in raw.out
    for by_label, by_name in zip(details.kernels, raw.kernels, strict=True):
        assert by_label["Duration"] == by_name[DURATION]
        assert by_label["Waves Per CU"] == by_name["launch__waves_per_cu"]


def test_long_csv(saved):
    text = saved.acu("--import", "r.acurep", "--csv").out
    assert all(re.fullmatch(r'"[^"]*"(,"[^"]*"){18}', line) for line in text.splitlines())
    rows = read_csv(text)
    assert list(rows[0]) == LONG_COLUMNS
    last = [row for row in rows if row["Metric Name"] == "Duration"][-1]
    assert [last[column] for column in LONG_COLUMNS[4:]] == [
        "void sample::advance<unsigned int, 1>(unsigned int*, unsigned long)",
        "_ZN6sample7advanceIjLi1EEEvPT_m",
        *["1", "1", "(256,1,1)", "(8,1,1)", "1", "9.0", "PPU Speed Of Light Throughput"],
        *["Duration", "nsecond", "3048.00", "n/a", "n/a", "n/a"],
    ]
    assert last["ID"] == "2"


def test_wide_csv_has_no_units_row_and_always_the_launch_columns(double):
    rows = read_csv(double.acu("--page=raw", "--csv", METRICS, *TWO_KERNELS).out)
    assert [row["ID"] for row in rows] == ["0", "1", "2"]
    assert rows[2][DURATION] == "3048.00" and rows[2]["launch__grid_size"] == "8"
    assert rows[2]["device__attribute_cu_count"] == "4"


def test_csv_over_different_devices_stays_rectangular_and_gives_reasons(saved, pocl):
    pocl.acu("-o", "cpu", *opencl_script("launch:increment"))
    rows = read_csv(saved.acu("-i", "r", "cpu", "--csv", "--page=raw").out)
    assert [bool(row["cpu__time.sum"]) for row in rows] == [False, False, False, True]
    assert rows[3]["dram__bytes.sum"] == "" and "no such counter" in rows[3]["Not Measured"]
    absent = [
        row for row in read_csv(saved.acu("-i", "cpu", "--csv").out) if row["Rule Type"] == "INF"
    ]
    assert absent and all(row["Metric Value"] == "" and row["Rule Description"] for row in absent)


def test_json(double):
    script = cuda_script("alloc:a launch:shout:a")
    double.acu(
        "-o",
        "r",
        f"--metrics={DURATION},smsp__inst_executed.sum,l1__throughput.avg.{PEAK}",
        *script,
    )
    document = json.loads(double.acu("-i", "r", "r", "--json").out)
    assert document["version"] == 1 and len(document["reports"]) == 2
    report = document["reports"][0]
    (kernel,) = report["kernels"]
    assert (kernel["name"], kernel["grid"], kernel["passes"]) == ("shout", [4, 1, 1], 1)
    assert kernel["metrics"][DURATION] == {"value": 2024, "unit": "nsecond"}
    assert "printf" in kernel["metrics"]["smsp__inst_executed.sum"]["absent"]
    assert report["devices"][0]["route"] == "context" and report["partial"] is None


def test_large_counts_keep_every_digit(double):
    (double.folder / "big.metrics").write_text(
        'MetricDefinitions { Name: "derived__big" Expression: "9007199254740991" }'
    )
    options = ["--section-folder=.", "--metrics=derived__big", *TWO_KERNELS]
    assert '"value":9007199254740991,' in double.acu("--json", *options).out
    assert '"9007199254740991"' in double.acu("--csv", *options).out


def test_a_unit_does_not_follow_the_size_of_the_value(double):
    durations = [3, 4e6, 5e12]
    write_report(double.folder / "r", [Launch("k", duration) for duration in durations])
    kernels = double.acu("-i", "r", "--page=raw").kernels
    assert [(x[DURATION], x.units[DURATION]) for x in kernels] == [
        (x, "nsecond") for x in durations
    ]
    rows = read_csv(double.acu("-i", "r", "--csv", f"--metrics={DURATION}").out)
    assert [(x["Metric Value"], x["Metric Unit"]) for x in rows] == [
        (f"{x:.2f}", "nsecond") for x in durations
    ]


def test_summary_in_each_format(saved):
    options = ["-i", "r", "r", "--print-summary", "per-kernel", f"--metrics={DURATION}"]
    assert re.search(r"Invocations: 4\n(.*\n)*.*nsecond( +2024.00){3}\n", saved.acu(*options).out)
    rows = read_csv(saved.acu(*options, "--csv").out)
    assert [(row["Invocations"], row["Mean"]) for row in rows] == [
        ("4", "2024.00"),
        ("2", "3048.00"),
    ]
    entries = json.loads(saved.acu(*options, "--json").out)["summary"]
    assert entries[1]["metrics"][DURATION]["maximum"] == 3048


def test_summary_statistics(double):
    script = cuda_script("alloc:a launch:increment:a:4")
    options = ["--print-summary=per-kernel", "--csv", "--metrics=smsp__inst_executed.sum"]
    (row,) = read_csv(double.acu(*options, *script).out)
    assert (row["Minimum"], row["Mean"], row["Maximum"]) == ("0", "1.50", "3")


def test_an_import_is_narrowed_by_metrics_and_filters(saved):
    def imported(*options):
        return saved.acu("-i", "r", *options)

    assert [k.values for k in imported("-k", "advance", f"--metrics={DURATION}").kernels] == [
        {DURATION: 3048}
    ]
    assert imported("--section=Occupancy", "-s1", "-c1").kernels[0].sections == ["Occupancy"]
    raw = imported("--page=raw", "--metrics=regex:grid_dim", "--kernel-id=::increment:2").kernels
    assert [len(kernel.values) for kernel in raw] == [3]
    assert "leave none of the 3 launches" in imported("--devices=0").err
    assert (
        f"nearest that was is {DURATION.upper()}" in imported("--metrics=ppu__time_duraton.sum").err
    )
    assert "recorded without that section. It has the" in imported("--section=Icnlink").error
    assert "recorded without that set" in imported("--set=quick").error
    assert "There is no section 'Nothing'" in imported("--section=Nothing").error


def test_one_bad_report_does_not_stop_the_others(saved):
    run = saved.acu("-i", "missing", "r")
    assert "Cannot read missing" in run.error and len(run.kernels) == 3


def test_a_report_from_a_pipe(saved):
    run = saved.run("sh", "-c", f"cat r.acurep | {ACU} -i /dev/stdin --csv --page raw")
    assert len(read_csv(run.out)) == 3


def test_a_report_from_a_pipe_is_kept_with_acus_other_temporary_files(saved):
    process = saved.start(ACU, "-i", "/dev/stdin")
    nameless = re.compile(r"/acu-\w{6} \(deleted\)")
    wait_until(lambda: nameless.search(saved.run("ls", "-l", f"/proc/{process.pid}/fd").out))
    process.stdin.buffer.write((saved.folder / "r.acurep").read_bytes())
    assert len(finish(process).kernels) == 3


def test_csv_file(double):
    run = double.acu(METRICS, "--csv-file", "out.csv", "--export", "r", *TWO_KERNELS)
    rows = read_csv((double.folder / "out.csv").read_text())
    assert run.out == "" and [row["Metric Name"] for row in rows] == SCRIPT_METRICS * 3
    assert "Use -f" in double.acu("--csv-file=out.csv", "true").error
    assert "is a report" in double.acu("-i", "r", "-f", "--csv-file=r.acurep").error
    assert "No space left" in double.acu("-i", "r", "--csv-file=/dev/full").error
    assert len(double.acu("-i", "r").kernels) == 3


def test_log_file(double):
    script = cuda_script("alloc:a launch:increment:a print:a")
    run = double.acu(METRICS, "--log-file=log", *script)
    log = (double.folder / "log").read_text()
    assert (run.out, run.err) == ("a = 1\n", "")
    assert log.index("terminated") < log.index(DURATION)
    double.acu(METRICS, "--csv", "--log-file=log", *script)
    assert len(read_csv((double.folder / "log").read_text())) == len(SCRIPT_METRICS)


@pytest.mark.parametrize(
    "options",
    [
        "-o same --log-file same.acurep",
        "-o same --csv-file ./same.acurep",
        "--csv-file kept --log-file link",
    ],
)
def test_two_outputs_cannot_share_a_file(double, options):
    (double.folder / "kept").write_text("earlier")
    (double.folder / "link").symlink_to("kept")
    run = double.acu("-f", *options.split(), "echo", "started")
    assert "are the same file" in run.error and (run.status, run.out) == (1, "")
    assert (double.folder / "kept").read_text() == "earlier"
    assert not (double.folder / "same.acurep").exists()


def test_two_outputs_can_share_a_device(double):
    script = cuda_script("alloc:a launch:increment:a")
    assert double.acu(METRICS, "--csv-file=/dev/null", "--log-file=/dev/null", *script).status == 0


def test_names_of_files(double):
    for _ in range(2):
        double.acu("-o", "%h_%q{RANK}_%i%%", "true", env={"RANK": "7"})
    pid = double.acu("-o", "p%p", "sh", "-c", "echo $$").said[0]
    host = socket.gethostname()
    names = {path.stem for path in double.folder.glob("*.acurep")}
    assert names == {f"{host}_7_1%", f"{host}_7_2%", f"p{pid}"}
    assert "UNSET, which is not set" in double.acu("-o", "%q{UNSET}", "true").error
    assert "must be followed by" in double.acu("-o", "50%", "true").error


@pytest.mark.parametrize("spelling", ["--profile=off", "--profile-from-start 0", "--prof=NO"])
def test_spellings_of_options(double, spelling):
    script = cuda_script("alloc:a launch:increment:a profiler:start launch:increment:a")
    assert len(double.acu(*spelling.split(), METRICS, "--", *script).kernels) == 1


def test_output_is_the_same_in_every_locale(saved):
    (saved.folder / "locales").mkdir()
    assert saved.run("localedef", "-i", "de_DE", "-f", "UTF-8", "locales/de_DE.UTF-8").status == 0
    german = {"LOCPATH": str(saved.folder / "locales"), "LC_ALL": "de_DE.UTF-8"}
    assert saved.run("/usr/bin/printf", "%.1f", "1", env=german).out == "1,0"
    for options in [], ["--csv"], ["--json"]:
        assert saved.acu("-i", "r", *options, env=german).out == saved.acu("-i", "r", *options).out


def test_names_stay_text(double):
    name = '=SUM("x"),\x1b[31m\u202e'
    (double.folder / name).symlink_to(TWO_KERNELS[0])
    run = double.acu(METRICS, "-o", "r", "--page=details", f"./{name}", *TWO_KERNELS[1:])
    assert not re.search("[\x1b\u202e]", run.out + run.err)
    row = read_csv(double.acu("-i", "r", "--csv").out)[0]
    assert row["Process Name"] == '\'=SUM("x"),\\x1b[31m\\u202e'
    text = double.acu("-i", "r", "--json").out
    assert text.isascii() and json.loads(text)["reports"][0]["kernels"][0]["process"] == name
