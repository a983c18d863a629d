"""The HTML page in headless Chromium, mostly on reports that were recorded on an H100."""

import json
import lzma
import re

import pytest
from browser import Browser
from harness import TESTS, Machine, cuda_script, opencl_script
from made_up import CALLER, CODE, DURATION, NOTE, SOURCE, STALL_REASON, Launch, record, write_report
from made_up_traces import Event, write_trace
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

RECORDED = TESTS / "data/reports/faults.acurep"
LAUNCHES = "#/launches"
HOSTILE = '</script><img src=x onerror="document.title=1"><!--\u202e'
SPELLED = HOSTILE.replace("\u202e", "\\u202e")


IS_WHOLE = "return arguments[0].scrollHeight <= arguments[0].clientHeight"


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def show(chromium, tmp_path):
    """Opens the page that these options give. It must log no error and ask for no other file."""
    page = tmp_path / "page.html"

    def write_and_open(*options, address=""):
        Machine(tmp_path).acu(*options, "--html", page)
        for log in "browser", "performance":
            chromium.driver.get_log(log)
        return chromium.open(page, address)

    yield write_and_open
    events = [json.loads(x["message"])["message"] for x in chromium.driver.get_log("performance")]
    requests = [x["params"] for x in events if x["method"] == "Network.requestWillBeSent"]
    ours = [x["request"]["url"] for x in requests if x["documentURL"].startswith(page.as_uri())]
    assert set(ours) == {page.as_uri()}
    assert chromium.driver.get_log("browser") == []
    assert not chromium.texts("[data-failure]")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """What --json says of each recorded kernel, by name."""
    run = Machine(tmp_path_factory.mktemp("json")).acu("-i", RECORDED, "--json")
    return {kernel["name"]: kernel for kernel in json.loads(run.out)["reports"][0]["kernels"]}


def address_of(kernel, page=""):
    return f"#/kernel/{kernel['id']}{page}"


def cards(page):
    """The text of each card, by its title."""
    return {text.split("\n")[0]: " ".join(text.split()) for text in page.texts(".card")}


def test_the_list_is_sorted_searched_and_left_by_keyboard(show, recorded):
    page = show("-i", RECORDED, address=LAUNCHES)
    assert page.texts(".name a") == list(recorded)
    page.press("/", *[Keys.TAB] * 4, Keys.ENTER)
    by_duration = sorted(recorded, key=lambda name: -recorded[name]["metrics"][DURATION]["value"])
    assert page.texts(".name a") == by_duration
    assert page.press(Keys.ENTER).texts(".name a") == by_duration[::-1]

    found = page.press("/", "LIMIT occup").texts(".name a")
    assert sorted(found) == ["many_registers", "much_shared_memory"]
    page.press(*[Keys.TAB] * (len(page.texts("th")) + 1), Keys.ARROW_DOWN, Keys.ENTER)
    assert page.texts("h1") == [found[1]]
    page.driver.back()
    assert page.settle().texts(".name a") == found and page.texts(":focus") == [found[1]]


def test_the_charts_show_the_report_s_numbers(show, recorded):
    kernel = recorded["compute_bound"]
    value = {name: metric.get("value") for name, metric in kernel["metrics"].items()}
    counters = kernel["source_counters"]
    reason, (samples, _) = next(iter(counters["stalls"].items()))
    page = show("-i", RECORDED, address=address_of(kernel))
    shown = cards(page)

    assert "Not charted" not in shown
    assert f"FP32: {value['roofline__fp32_achieved'] / 1e12:.2f} TFLOP/s" in shown["Roofline"]
    assert f"{value['kvd__bytes_store_pipe_l2.sum'] / 1e6:.2f} MB" in shown["Memory"]
    assert f"Theoretical {value['launch__occupancy_pct']:.1f}%" in shown["Occupancy"]
    assert shown["Warp stalls"].startswith(f"Warp stalls {reason.replace('_', ' ')} ")
    assert f" {100 * samples / counters['samples']:.1f}% " in shown["Warp stalls"]
    share = 100 * counters["opcodes"][0]["executed"] / counters["executed"]
    assert shown["Instruction mix"].startswith(f"Instruction mix FFMA {share:.1f}%")

    # The kernel runs at over 80% of the peak, so its point lies just below the FP32 roof.
    point, roof = page.find("circle").rect, page.find(".roof.compute").rect
    assert 0 < point["y"] + point["height"] / 2 - roof["y"] < 20 and point["x"] > roof["x"]


def test_a_sections_own_roofline_is_drawn(show, double):
    options = ["--section-folder", TESTS / "data/sections", "--section=Roofs"]
    double.acu("-o", "r", *options, *cuda_script("alloc:a launch:increment:a"))
    page = show("-i", "r", address="#/kernel/0")
    shown = cards(page)["Own Roofline"]
    assert "Threads for each register" in shown and "at 20 for each byte" in shown
    point, roof = page.find("circle").rect, page.find(".roof").rect
    assert point["y"] > roof["y"] and roof["x"] < point["x"] < roof["x"] + roof["width"]


def test_advice_leads_to_its_line_and_the_line_to_its_instructions(show, recorded):
    kernel = recorded["uncoalesced"]
    (advice,) = [one for one in kernel["advice"] if one["rule"] == "UncoalescedAccess"]
    page = show("-i", RECORDED, address=address_of(kernel))
    assert advice["evidence"] in cards(page)["Advice"]

    page.follow(advice["place"]["text"])
    assert page.texts("[aria-label=Source] .linked .place") == [str(advice["place"]["line"])]
    assert any("LDG" in text for text in page.texts("[aria-label=Assembly] .linked code"))
    assert "LDG" in page.find("[aria-label=Assembly] [aria-selected=true] code").text
    assert advice["evidence"] in page.find(".inspector").text
    assert page.driver.execute_script(IS_WHOLE, page.find(".inspector"))
    assert page.find("[aria-label=Source] .linked .worse").text.endswith("×")
    assert "global sectors, where" in page.find(".inspector").text

    page.find(".toolbar button").click()
    assert page.find("[aria-label=Assembly] [aria-selected=true] .memory").rect["width"] > 10
    page.find("[aria-label=Assembly]").send_keys(Keys.HOME, Keys.ARROW_DOWN)
    assert page.find(".inspector h2").text.startswith("0000 ")
    assert page.texts("[aria-label=Source] .linked .place") != [str(advice["place"]["line"])]


def test_details_describe_every_metric_and_can_be_searched(show, recorded):
    kernel = recorded["small_grid"]
    page = show("-i", RECORDED, address=address_of(kernel, "/details"))
    names = page.driver.execute_script(
        "return [...document.querySelectorAll('.metrics th code')].map((x) => x.textContent)"
    )
    assert set(names) == set(kernel["metrics"])
    assert kernel["advice"][0]["title"] in page.texts(".advice h3")
    rows = page.press("/", "launch__grid_size").texts(".metrics tr")
    assert [row.split() for row in rows] == [
        "Grid Size launch__grid_size 8 Blocks in the grid".split()
    ]


def test_the_conditions_and_both_themes(show):
    page = show("-i", RECORDED, address="#/run")
    text = " ".join(cards(page).values())
    for fact in (
        "Command ./faults",
        "H100",
        "Route context",
        "Clocks Not controlled",
        "Core clock Unknown: the report has no reading of it",
        "Complete Yes",
    ):
        assert fact in text

    def is_dark():
        return (
            int(page.find("body").value_of_css_property("background-color")[5:].split(",")[0]) < 99
        )

    for theme in "dark", "light":
        page.prefer(theme)
        assert is_dark() == (theme == "dark")
    page.find("#theme").send_keys(Keys.ENTER)
    assert is_dark()


def test_a_report_without_counters_or_source_gives_reasons(show, pocl):
    pocl.acu("-o", "cpu", *opencl_script("launch:increment"))
    page = show("-i", "cpu", address=LAUNCHES)
    assert "Compute" not in page.texts("th") and "Duration" in page.texts("th")
    page.find(".name a").send_keys(Keys.ENTER)
    assert "Roofline" in cards(page.settle())["Not charted"] and not page.texts("svg, .track")
    assert "Cores busy" in page.texts(".tiles dt")
    assert any("Not measured: " in text for text in page.follow("Details").texts("summary"))
    assert "No instruction counts" in cards(page.follow("Source"))["Source"]


def test_without_imported_sources_the_lines_and_assembly_remain(show):
    page = show("-i", RECORDED.with_stem("faults-default"), address="#/kernel/0/source")
    assert "--import-source yes" in page.find(".gaps").text
    assert page.texts("[aria-label=Source] .linked .place")[0].isdigit()
    assert any("LDG" in text for text in page.texts("[aria-label=Assembly] code"))


def test_a_long_list_grows_and_sorts_absent_values_last(show, tmp_path):
    launches = [Launch("lost", "its pass was lost"), *(Launch("k", i + 1) for i in range(249))]
    write_report(tmp_path / "r", launches, ended=False)
    page = show("-i", "r", address=LAUNCHES)
    assert "partial" in page.find(".banner").text and len(page.texts("tbody tr")) == 100
    assert page.find("td .absent").get_attribute("title") == "Not measured: its pass was lost"
    for first in "249 ns", "1 ns":
        page.find("th.number button").send_keys(Keys.ENTER)
        assert page.find("td.number").text == first
    while len(page.texts("tbody tr")) < 250:
        before = len(page.texts("tbody tr"))
        page.driver.execute_script("scrollTo(0, 1e6)")
        assert len(page.settle().settle().texts("tbody tr")) > before
    assert page.texts(".name a")[-1] == "lost"


def test_names_and_sources_stay_text(show, tmp_path):
    sampled = {1: {3: 0, 4: 1, 5: 32, 11: 0, 12: 0, 13: 5, 14: 5}, 4: 128}
    more = [
        record(NOTE, {1: HOSTILE}),
        record(STALL_REASON, {2: HOSTILE}),
        record(CODE, {3: 16, 4: HOSTILE, 6: 1, 7: 1}),
        record(SOURCE, {1: 1, 2: HOSTILE, 5: HOSTILE}),
    ]
    launch = Launch(HOSTILE, metrics={HOSTILE: 1, "__proto__": HOSTILE}, source_counters=sampled)
    write_report(tmp_path / "r", [launch], HOSTILE, more=b"".join(more), command=[HOSTILE])
    page = show("-i", "r", address=LAUNCHES)
    assert page.texts(".name a") == [SPELLED] and SPELLED in page.driver.title
    for link, selector, count in [
        ("onerror", ".bars code, h1", 2),
        ("Details", ".metrics th code, summary", 2),
        ("Source", ".row code, option", 4),
        ("Run", ".card code, .card li, .card h2", 3),
    ]:
        assert sum(SPELLED in text for text in page.follow(link).texts(selector)) == count, link
        assert not page.texts("img")


def test_a_comparison(show, tmp_path):
    a = [Launch(HOSTILE, 1000, metrics={"x": 4, "y": 1}), Launch("gone")]
    write_report(tmp_path / "a", a)
    write_report(tmp_path / "b", [Launch(HOSTILE, 1500, 2, {"x": 1, "y": "it was lost"})], "Other")
    page = show("--diff", "a", "b", f"--fail-if={DURATION}>+5%")
    assert "differ in their devices" in page.find(".banner").text
    assert "gone not judged: it is only in A" in cards(page)[f"--fail-if '{DURATION}>+5%' failed"]
    assert page.texts("tbody tr:first-child td") == [
        SPELLED,
        "(1,1,1)x(32,1,1) → (2,1,1)x(32,1,1)",
        *("1", "1.00 µs", "1.50 µs", "+50.0%"),
    ]
    page.follow("onerror")
    assert page.texts("td.name code") == ["x", DURATION, "y"]
    assert page.texts("td:last-child") == ["−75.0%", "+50.0%", "n/a"]
    assert page.texts(".reason") == ["Not measured: it was lost"]


def test_a_comparison_of_other_launch_counts_headlines_the_matched_ones(show, tmp_path):
    write_report(tmp_path / "a", [Launch("k", 1000)] * 20)
    write_report(tmp_path / "b", [Launch("k", 150)])
    page = show("--diff", "a", "b")
    assert "differ in their launches" in page.find(".banner").text
    assert page.texts(".better") == ["−85.0%"] * 3


def test_a_ranked_kernel_shows_its_share_beside_its_counters(show, tmp_path):
    ranked = {"trace__time_share.pct": 75, "trace__shape_duration_median": 800}
    units = dict(zip(ranked, ["%", "nsecond"]))
    write_report(tmp_path / "r.acurep", [Launch("gemm", metrics=ranked)], units=units)
    page = show("-i", "r", address=LAUNCHES)
    assert "Share of trace" in page.texts("th") and "75.0%" in page.texts("tbody")[0]
    view = " ".join(page.follow("gemm").texts("#view")[0].split())
    assert "Undisturbed duration 800 ns Share of kernel time 75.0%" in view


def reloaded(page):
    page.driver.refresh()
    return page.settle().settle()


def test_it_opens_on_the_overview_whose_rows_unfold_to_a_typical_launch(show, tmp_path):
    durations = [10, 20, 400, 500, 600]
    write_report(tmp_path / "r", [Launch("small", 5), *(Launch("k", x) for x in durations)])
    page = show("-i", "r")
    assert page.texts("h1") == ["Probably bound by launches"] and "Next steps" in cards(page)
    assert page.texts(".fold") == ["k", "small"] and not page.texts(".members")
    page.find(".fold").click()
    for _ in range(2):
        assert page.texts(".members td:first-child") == ["3typical", "1", "2", "4", "5"]
        reloaded(page)
    assert page.follow("By range").texts(".fold") == ["(no range)"]
    assert page.follow("By kernel").press("/", "#0").texts(".fold") == ["small"]


def test_a_trace_has_an_overview_and_its_launches(show, tmp_path):
    events = [Event("range", HOSTILE, 0, 10**6), Event("driver", "cuLaunchKernel", 1, 2, 1)]
    events += [Event("kernel", "k", i * 20000, i * 20000 + 2000 + i, 1) for i in range(1, 4)]
    write_trace(tmp_path / "t", events)
    page = show("-i", "t", "--group-by=range")
    assert page.texts("h1") == ["Bound by launches"] and page.texts(".fold") == [SPELLED]
    assert "Short pauses: 36.00 µs" in page.texts(".legend li")
    page.find(".fold").click()
    assert page.texts(".members td:first-child") == ["1typical", "0", "2"]
    assert len(page.follow("Launches").texts("tbody tr")) == 3
    assert "Complete Yes" in cards(page.follow("Run"))["Run"]


def test_the_address_keeps_the_search_the_order_and_the_theme_and_next_follows(show, recorded):
    page = show("-i", RECORDED, address=LAUNCHES)
    page.prefer("light")
    page.find("#theme").click()
    page.press("/", "memorybound").find("th:nth-child(3) button").click()
    found = [x for x in recorded if any(y["rule"] == "MemoryBound" for y in recorded[x]["advice"])]
    found.sort(key=lambda name: (recorded[name]["grid"][0], recorded[name]["block"][0]))
    assert len(found) == 4 and reloaded(page).texts(".name a") == found

    titles = {page.driver.title}
    page.follow(found[0]).follow("Details")
    for name in found[1:]:
        titles.add(reloaded(page).driver.title)
        assert page.follow("Next").texts("h1") == [name]
    assert not page.find("#Next").get_attribute("href") and len(titles) == 4
    assert page.find("#theme").text == "Light theme"
    assert page.follow("Launches").texts(".name a") == found
    page.find("input").clear()
    assert page.press("/", "#10").texts(".name a") == ["clean"]


def test_a_reload_keeps_the_chosen_line(show, recorded):
    page = show("-i", RECORDED, address=address_of(recorded["spills"], "/source"))
    for pane in "Source", "Assembly":
        page.find(f"[aria-label={pane}]").send_keys(Keys.ARROW_UP)
        chosen = page.texts(".inspector h2")
        assert reloaded(page).texts(".inspector h2") == chosen


def test_a_reload_keeps_the_place_in_a_long_list_whose_headings_stay(show, tmp_path):
    write_report(tmp_path / "r", [Launch("k")] * 400)
    page = show("-i", "r", address=LAUNCHES)
    page.driver.execute_script("document.querySelector('.more').click(); scrollTo(0, 5000)")
    WebDriverWait(page.driver, 60).until(
        lambda x: x.execute_script("return history.state?.top == 5000")
    )
    assert reloaded(page).driver.execute_script("return scrollY") == 5000
    assert page.find("thead th").rect["y"] == pytest.approx(5000, abs=1)


def test_shared_memory_and_descriptions_in_nvidia_s_terms(show, recorded):
    page = show("-i", RECORDED, address=address_of(recorded["bank_conflicts"]))
    assert "17,369,088 transactions, 96.5% for bank conflicts" in cards(page)["Memory"]
    labels = page.follow("Details").texts(".metrics th, .card h2, .advice")
    assert not [text for text in labels if re.search(r"\b(CUs?|LLC|KVD|PPU)\b", text)]
    (row,) = page.press("/", "achieved occupancy resident share").texts(".metrics td:last-child")
    assert row.startswith("Resident warps of an SM, as a share of the most possible")


def test_the_source_has_room_on_a_phone(show, chromium):
    size = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    chromium.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        page = show("-i", RECORDED, address="#/kernel/5/source")
        assert page.find("[aria-label=Source] .linked code").rect["width"] > 180
        for link in "Charts", "Overview":
            page.follow(link)
            assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 390
    finally:
        chromium.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_file_that_was_cut_short_says_so(chromium, tmp_path):
    path = tmp_path / "page.html"
    Machine(tmp_path).acu("-i", RECORDED, "--html", path)
    whole = path.read_bytes()
    for size in len(whole) // 3, len(whole) - 1000:
        path.write_bytes(whole[:size])
        chromium.driver.get(path.as_uri())
        assert "cut short" in chromium.find("main").text


def test_the_program_s_roofline_has_the_tensor_ceiling(show, tmp_path):
    metrics = {
        "cu__we_pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed": 75,
        "roofline__tensor_ops": 6e8,
        "roofline__tensor_achieved": 6e14,
        "roofline__dram_peak": 3e12,
        "dram__bytes.sum": 1e6,
    }
    write_report(tmp_path / "r", [Launch("product", 1000, metrics=metrics)])
    page = show("-i", "r")
    point, roof = page.find("circle").rect, page.find(".roof.barrier").rect
    assert "Tensor 800.00 TOP/s" in cards(page)["Roofline"]
    assert 0 < point["y"] + point["height"] / 2 - roof["y"] < 30 and point["x"] > roof["x"]
    page.find("circle").click()
    assert page.settle().texts("h1") == ["product"]


def test_the_page_says_who_launched_it(show, tmp_path):
    caller = {1: 1, 3: ["aten::linear", "aten::addmm"], 4: "f32[8]", 7: HOSTILE}
    callers = record(CALLER, {**caller, 8: "/src/model.py", 9: 42, 10: "forward"})
    write_report(tmp_path / "r", [Launch("gemm", caller=1), Launch("fill", 10)], more=callers)
    page = show("-i", "r")
    assert "addmm model.py:42" in page.texts("tbody td")
    assert page.follow("By line").texts(".fold") == ["model.py:42 (forward)", "(no line)"]
    assert page.follow("By operator").texts(".fold") == ["aten::addmm", "(no operator)"]
    assert page.follow("By module").texts(".fold") == [SPELLED, "(no module)"]
    page.open(tmp_path / "page.html", "#/?q=aten::linear")
    assert page.texts(".fold") == ["gemm"]
    page.open(tmp_path / "page.html", "#/kernel/0")
    whole = f"aten::linear > aten::addmm(f32[8]), in {SPELLED}, at /src/model.py:42 (forward)"
    assert f"Launched by {whole}" in page.find("#view").text


def test_a_model_that_was_recorded_on_an_h200(show, tmp_path):
    packed = (TESTS / "data/reports/generate.acurep.xz").read_bytes()
    (tmp_path / "r.acurep").write_bytes(lzma.decompress(packed))
    page = show("-i", "r")
    assert page.texts("h1") == ["Probably bound by launches"]
    names = page.texts(".fold")
    assert len(set(names)) == len(names) == 72 and "vectorized_elementwise_kernel" not in names
    # 132 SMs do 256 operations a cycle at up to 1.98 GHz.
    peak = float(re.search(r"FP32 ([\d.]+) TFLOP/s", cards(page)["Roofline"])[1])
    assert 55 < peak < 67 and "Tensor " in cards(page)["Roofline"]

    assert page.follow("By operator").texts(".fold")[0] == "aten::mm"
    assert page.follow("By line").texts(".fold")[0].startswith("generate.py:25")
    page.follow("By kernel").follow("The grid is too small")
    assert "aten::mm(bf16[1,2048] bf16[2048,5632])" in page.find("#view").text
    assert "larger batch" in cards(page)["Advice"] and "launch_bounds" not in cards(page)["Advice"]


def test_a_launch_s_series_are_charted(show, double):
    options = "--section=PmSampling", "--pm-sampling-interval=100000"
    double.acu("-o", "r", *options, *cuda_script("alloc:a:device:4000000 launch:increment:a"))
    page = show("-i", "r", address="#/kernel/0")
    assert "a sample of 100.00 µs" in cards(page)["Over time"]
    chart = "svg[aria-label^=cu__inst_executed]"
    outline, frame = (page.find(f"{chart} {part}").rect for part in ("path", "rect"))
    assert outline["height"] == pytest.approx(frame["height"] / 2, abs=2)
