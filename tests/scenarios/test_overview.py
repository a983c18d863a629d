"""--page overview and --group-by."""

import csv
import io
import json
import lzma
import os
import pty
import re
import shlex
import unicodedata

import pytest
from harness import ACU, Machine, cuda_script, opencl_script
from made_up import Launch, write_report
from made_up_traces import Event, write_trace
from recordings import REPORTS

US = 1000
OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
COMPUTE = "cu__throughput" + OF_PEAK
MEMORY = "ppu__compute_memory_throughput" + OF_PEAK
DRAM = "ppu__dram_throughput" + OF_PEAK


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def overview(machine, *options, report="r"):
    run = machine.acu("-i", report, "--page=overview", "--json", *options)
    assert run.status == 0, run.err
    return json.loads(run.out)


def rows(machine, *options, **report):
    return {row["label"]: row for row in overview(machine, *options, **report)["rows"]}


def check_fits(text):
    lines = text.splitlines()
    widths = [sum(1 + (unicodedata.east_asian_width(x) == "W") for x in line) for line in lines]
    assert 0 < len(lines) <= 50 and max(widths) <= 120, text


def in_dram(name, duration, pct):
    return Launch(name, duration, metrics={COMPUTE: 5, MEMORY: pct, DRAM: pct})


def steps(count, period, *work):
    """Each of `work` is a kind, a name, a start and an end within the step, in microseconds."""
    return [
        Event(kind, name, (i * period + a) * US, (i * period + b) * US, communicates=name == "ring")
        for i in range(count)
        for kind, name, a, b in work
    ]


@pytest.mark.parametrize(
    "bound, events",
    [
        ("kernels", steps(20, 100, ("kernel", "k", 0, 90))),
        ("launches", steps(20, 30, ("kernel", "k", 0, 3))),
        ("host", steps(20, 1000, ("kernel", "k", 0, 100))),
        ("copies", steps(20, 100, ("kernel", "k", 0, 20), ("copy", "up", 20, 95))),
        ("kernels", steps(20, 100, ("kernel", "k", 0, 90), ("copy", "hidden", 0, 95))),
        ("communication", steps(20, 100, ("kernel", "k", 0, 20), ("kernel", "ring", 10, 95))),
        ("copies", steps(20, 100, ("copy", "alone", 0, 95))),
        (None, steps(20, 100, ("driver", "cuInit", 0, 95))),
    ],
)
def test_the_verdict_on_a_trace(machine, bound, events):
    write_trace(machine.folder / "r", events)
    assert overview(machine)["verdict"]["bound"] == bound
    check_fits(machine.acu("-i", "r", "--page=overview").out)


def test_start_up_is_kept_apart_and_the_parts_add_up(machine):
    timeline = [
        ("driver", "cuInit", 0, 500),
        ("copy", "weights", 1000, 9000),
        ("kernel", "tiny", 9000, 9001),
        ("kernel", "k", 10000, 10100),
        ("kernel", "compiled_late", 15100, 15200),
        ("kernel", "k", 15210, 15310),
        ("kernel", "ring", 15300, 15340),
        ("copy", "down", 15330, 15360),
        ("driver", "cuModuleLoadData", 15400, 15500),
        ("kernel", "k", 17360, 17460),
        ("kernel", "k", 17760, 17860),
        ("gap", "collection was off", 18000, 90000),
        ("kernel", "k", 90100, 90200),
    ]
    write_trace(machine.folder / "r", steps(1, 0, *timeline))
    assert {key[:-3]: value / US for key, value in overview(machine)["time"].items()} == {
        "kernels": 600,
        "communication": 30,
        "copies": 20,
        "short_pauses": 10,
        "long_pauses": 300,
        "start_up": 10000 + 5000 + 2000,
    }
    text = " ".join(machine.acu("-i", "r", "--page=overview").out.split())
    assert "works for 650.00 us of 960.00 us" in text and "another 17.00 ms" in text
    assert overview(machine, "-k", "tiny")["time"] == overview(machine)["time"]


def test_a_traced_launch_belongs_to_the_range_of_its_call(machine):
    events = [
        Event("range", "step", 0, 1000),
        Event("range", "forward", 100, 200),
        Event("range", "elsewhere", 0, 9000, thread=12),
        Event("range", "epoch", 2000, 3000, thread=0),
    ]
    launches = [("a", 150, 10), ("a", 300, 7), ("b", 1500, 5), ("b", 2500, 3)]
    for id, (name, made, length) in enumerate(launches, 1):
        events.append(Event("runtime", "cudaLaunchKernel", made, made + 5, id))
        events.append(Event("kernel", name, 5000 + made, 5000 + made + length, id))
    write_trace(machine.folder / "r", events)
    by_range = {label: row["total_ns"] for label, row in rows(machine, "--group-by=range").items()}
    assert by_range == {"step/forward": 10, "step": 7, "(no range)": 5, "epoch": 3}
    assert rows(machine)["a"]["range"] == "step/forward"
    assert re.search(
        r"^a +2 +17 ns +68.0% +forward \+1$", machine.acu("-i", "r", "--group-by=kernel").out, re.M
    )


def test_kernels_are_ranked_with_their_bound_and_what_the_roof_would_save(machine):
    launches = [in_dram("b", 10 * US, 10), in_dram("a", 20 * US, 50), in_dram("a", 60 * US, 90)]
    launches += [Launch("untimed", "it was lost"), Launch("bare", 10 * US)]
    write_report(machine.folder / "r", launches)
    found = rows(machine)
    figures = ["launches", "total_ns", "share_pct", "bound", "roof_pct", "saving_ns"]
    assert list(found) == ["a", "b", "bare", "untimed"]
    assert [found["a"][x] for x in figures] == [2, 80 * US, 80, "DRAM", 80, pytest.approx(16 * US)]
    assert found["b"]["bound"] == "latency"
    assert [found["bare"][x] for x in figures[3:]] == [None] * 3
    assert [found["untimed"][x] for x in figures] == [1] + [None] * 5
    table = csv.DictReader(io.StringIO(machine.acu("-i", "r", "--page=overview", "--csv").out))
    assert [(x["Label"], x["Saving (ns)"]) for x in table][::2] == [("a", "16000.00"), ("bare", "")]


def test_the_launches_of_top_stand_for_all_that_were_traced(machine):
    launch = in_dram("k", 100, 50)
    launch.metrics |= {"trace__launch_count": 40, "trace__time_duration.sum": 3000}
    launch.metrics |= {"trace__time_share.pct": 60}
    write_report(machine.folder / "r", [launch] * 2)
    row = rows(machine)["k"]
    assert [row[x] for x in ("launches", "total_ns", "share_pct", "saving_ns")] == [
        40,
        3000,
        60,
        1500,
    ]


STEM = "vectorized_elementwise_kernel"
ELEMENTWISE = f"void at::native::{STEM}<%d, at::native::%s, std::array<char*, 3ul> >(int)"
MULTIPLY = "BinaryFunctor<{0}, {0}, {0}, at::native::binary_internal::MulFunctor<float> >"
COPY = "bfloat16_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda(float)#1}"
PRODUCT = "cutlass_80_tensorop_s1688gemm_64x64"
LABELS = {
    ELEMENTWISE % (4, "FillFunctor<int>"): STEM + "<FillFunctor>",
    ELEMENTWISE % (4, MULTIPLY.format("float")): STEM + "<MulFunctor,4>",
    ELEMENTWISE % (8, MULTIPLY.format("c10::BFloat16")): STEM + "<MulFunctor,BFloat16>",
    ELEMENTWISE % (4, COPY): STEM + "<bfloat16_copy_kernel_cuda>",
    f"void cutlass::Kernel2<{PRODUCT}>(Params)": f"Kernel2<{PRODUCT}>",
    "void tile<16>(float*)": "tile<16>",
    "void tile<32>(float*)": "tile<32>",
    "pair(int, float)": "pair",
    "pair(float, int)": "pair #2",
    "alone(SomeLongParameterType)": "alone",
}


def test_labels_tell_the_instances_of_a_template_apart(machine):
    write_report(machine.folder / "r", [Launch(name) for name in LABELS])
    found = overview(machine)["rows"]
    assert {row["name"]: row["label"] for row in found} == LABELS
    assert [row["owner"] for row in found[3:6]] == ["PyTorch", "cuBLAS", None]


def test_tensor_work_has_a_ceiling_and_its_two_shares_are_explained(machine):
    metrics = {
        "cu__we_pipe_tensor_cycles_active" + OF_PEAK: 75,
        "cu__inst_executed_pipe_tensor.avg.pct_of_peak_sustained_active": 1.2,
        "roofline__tensor_achieved": 600e12,
    }
    launch = Launch("k", metrics={COMPUTE: 75, MEMORY: 30, **metrics})
    write_report(machine.folder / "r", [launch], sections=[{1: "ComputeWorkloadAnalysis"}])
    assert overview(machine)["peaks"]["tensor"] == 800e12
    assert rows(machine)["k"]["bound"] == "tensor"
    assert "Tensor Pipe (1.2%) counts instructions" in machine.acu("-i", "r").out


@pytest.mark.parametrize("stem", ["cu__pipe_falu_fp64", "sm__pipe_fp64"])
def test_the_fp64_pipe_is_found_in_new_and_old_reports(machine, stem):
    metrics = {COMPUTE: 80, MEMORY: 5, f"{stem}_cycles_active{OF_PEAK}": 80}
    write_report(machine.folder / "r", [Launch("k", metrics=metrics)])
    assert rows(machine)["k"]["bound"] == "FP64"


OWNERS = {
    "void trsm_right_kernel<int, float, 256>(cublasTrsmParams<int, float>, float)": "cuBLAS",
    "void trsv_ln_exec_up<float, 32u>(int, float const*)": "cuBLAS",
    "void nrm2_kernel<float>(cublasNrm2Params<int, float, float>)": "cuBLAS",
    "void kernel<getrf_wo_pivot_params_<float, 0, 256> >(int, int)": "cuSOLVER",
    "void cusparse::csrmv_v3_kernel<int>(int)": "cuSPARSE",
    "void regular_fft<2048u, (padding_t)0>(kernel_arguments_t<unsigned int>)": "cuFFT",
    "void gen_sequenced<curandStateXORWOW, float>(float*)": "cuRAND",
    "cupyx_scipy_ndimage_correlate_2d": "CuPy",
    "nrm2_kernel(float const*)": None,
    "solve(cublasOperation_t, float*)": None,
    "organize_data(int*)": None,
    "void getrf_naive<float>(float*)": None,
    "trsm_left_naive(float*)": None,
    "curand_init_kernel(curandStateXORWOW*)": None,
    "void multiply_fft<float>(float2*)": None,
    "cusparse_to_dense(int*)": None,
}


def test_a_library_s_kernels_are_told_from_a_program_s_own(machine):
    write_report(machine.folder / "r", [Launch(name) for name in OWNERS])
    assert {row["name"]: row["owner"] for row in overview(machine)["rows"]} == OWNERS


def test_only_a_library_s_products_are_advised_as_products(machine):
    names = "nvjet_sm90_tst_64x8", "void nrm2_kernel<float>(cublasNrm2Params<int>)", "mine"
    launches = [in_dram(name, 50 * US, 90) for name in names]
    write_report(machine.folder / "r", launches, sections=[{1: "SpeedOfLight"}])
    kernels = json.loads(machine.acu("-i", "r", "--json").out)["reports"][0]["kernels"]
    steps = [kernel["advice"][0]["next_step"] for kernel in kernels]
    assert ["join products" in step for step in steps] == [True, False, False]
    assert ["fuse the operator" in step for step in steps] == [False, True, False]


def test_a_long_reason_for_missing_bounds_is_shown_whole(double):
    script = cuda_script("alloc:a launch:increment:a")
    options = "--page=overview", "--counter-access=context"
    out = double.acu(*options, *script, env={"DOUBLE_FAULT": "privilege"}).out
    check_fits(out)
    assert re.search(r"absent: the driver keeps counters [^.]*=0\)\.", " ".join(out.split()))


def test_advice_has_no_cliff(machine):
    launches = [in_dram(f"k{pct}", 50 * US, pct + 0.4) for pct in range(100)]
    write_report(machine.folder / "r", launches, sections=[{1: "SpeedOfLight"}])
    kernels = json.loads(machine.acu("-i", "r", "--json").out)["reports"][0]["kernels"]
    assert all(kernel["advice"] for kernel in kernels)
    first = {(x["advice"][0]["rule"], x["advice"][0]["next_step"]) for x in kernels[30:]}
    assert [rule for rule, _ in first] == ["MemoryBound"]


def test_each_step_s_command_shows_the_launch_that_it_speaks_of(machine):
    (machine.folder / "my report").symlink_to(REPORTS / "faults.acurep")
    found = overview(machine, "-k", "regex:coal|bank|regis|clean", report="my report")
    names = [found["rows"][step["kernel"]]["label"] for step in found["next_steps"]]
    assert names == ["many_registers", "uncoalesced", "bank_conflicts"]
    for name, step in zip(names, found["next_steps"]):
        assert [x.name for x in machine.acu(*shlex.split(step["command"])[1:]).kernels] == [name]
    assert "an SM" not in machine.acu("-i", "my report").out
    assert rows(machine, report="my report")["uncoalesced"]["bound"] == "L2"


def test_it_fits_the_screen_whatever_the_names(machine):
    names = [f"{'长' * 200}\x1b[31m{i}{'x' * 300}" for i in range(40)]
    launches = [in_dram(name, 1e15 + i, 50) for i, name in enumerate(names)]
    sections = [{1: "SpeedOfLight"}]
    write_report(machine.folder / "r", launches, command=["app", "y" * 500], sections=sections)
    events = [Event("range", names[0], 0, 99), Event("driver", "cuLaunchKernel", 1, 2, 1)]
    write_trace(machine.folder / "t", events + [Event("kernel", x, 5, 9, 1) for x in names])
    for words in "r --group-by=kernel", "t --group-by=kernel", "t --group-by=range":
        out = machine.acu("-i", *words.split()).out
        check_fits(out)
        assert "\x1b" not in out
    assert len(rows(machine)) == len(names)


def on_terminal(machine, *words):
    ours, theirs = pty.openpty()
    process = machine.start(ACU, *words, stdout=theirs)
    os.close(theirs)
    text = b""
    with pytest.raises(OSError):
        while chunk := os.read(ours, 65536):
            text += chunk
    os.close(ours)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    return text.decode(), errors


@pytest.mark.parametrize(
    "count, options, is_shown",
    [
        (11, "", True),
        (10, "", False),
        (11, "-c 3", False),
        (11, "--page=details", False),
        (11, "--csv", False),
        (11, "--metrics=ppu__time_duration.sum", False),
    ],
)
def test_a_terminal_gets_it_for_over_ten_launches(machine, count, options, is_shown):
    write_report(machine.folder / "r", [Launch("k")] * count, ended=False)
    out, errors = on_terminal(machine, "-i", "r", *options.split())
    assert out.startswith("Probably bound by launches") == is_shown
    assert errors.count("is partial") == 1
    assert "bound by" not in machine.acu("-i", "r", *options.split()).out


@pytest.mark.parametrize("count", [10, 11])
def test_the_same_holds_for_a_trace(machine, count):
    write_trace(machine.folder / "t", steps(count, 10, ("kernel", "k", 0, 9)))
    assert on_terminal(machine, "-i", "t")[0].startswith("Wall" if count == 10 else "Bound by")
    assert machine.acu("-i", "t").out.startswith("Wall")


@pytest.mark.parametrize("kind", [[], ["--trace"]])
def test_a_run_is_grouped_by_its_ranges(double, kind):
    script = "alloc:a push:step push:inner launch:increment:a:2 pop launch:increment:a pop sync"
    run = double.acu(*kind, "--group-by=range", "--json", "--log-file=o", *cuda_script(script))
    found = json.loads((double.folder / "o").read_text())["rows"]
    assert {x["label"]: x["launches"] for x in found} == {"step/inner": 2, "step": 1}, run.err


def test_a_step_names_the_report_only_if_it_is_kept(pocl):
    words = "--trace", "--page=overview", *opencl_script("launch:increment " * 3 + "sync")
    assert "$ acu -i kept.acurep --" in pocl.acu("-o", "kept", *words).out
    assert "acu -i" not in pocl.acu(*words).out


@pytest.mark.parametrize(
    "words, complaint",
    [
        ("-i r --group-by=range --page=raw", "--group-by is for --page overview"),
        ("--diff r r --group-by=range", "cannot be used with --diff"),
        ("-i r --page=overview --print-summary=ranks", "cannot be used with --page overview"),
    ],
)
def test_wrong_use(machine, words, complaint):
    run = machine.acu(*words.split())
    assert run.status == 2 and complaint in run.error


def test_a_few_launches_of_each_kernel_do_not_pass_for_the_whole_run(double):
    script = cuda_script("alloc:a launch:increment:a:30 alloc:b launch:read_once:b")
    double.acu("-o", "whole", *script)
    double.acu("-o", "thin", "--samples-per-kernel=2", *script)
    double.acu("-o", "last", "--launch-last=1", *script)
    double.acu("-o", "top", "--top=2", *script)
    for report, *options in ["thin"], ["last"], ["whole", "--samples-per-kernel=2"]:
        found = overview(double, *options, report=report)
        assert "not those of the whole run" in found["verdict"]["evidence"][0]
        assert found["next_steps"][0]["command"].startswith("acu --trace")
    for report in "whole", "top":
        assert "of the whole run" not in str(overview(double, report=report))
        assert rows(double, report=report)["increment"]["launches"] == 30


def test_launches_that_overlap_keep_their_average(machine):
    both = ("kernel", "a", 0, 4), ("kernel", "b", 0, 4)
    write_trace(machine.folder / "r", steps(50, 20, *both))
    assert "run for 4.00 us on average" in " ".join(overview(machine)["verdict"]["evidence"])


def test_a_live_report_without_counters_leads_to_a_profile(pocl):
    pocl.acu("--live", "-o", "r", *opencl_script("launch:spin:64:64:3 sync"))
    assert "--top" in overview(pocl)["next_steps"][0]["command"]
    assert "profile without --live" in pocl.acu("-i", "r", "--page=source").out


def unpack_model(machine):
    packed = (REPORTS / "generate.acurep.xz").read_bytes()
    (machine.folder / "r").write_bytes(lzma.decompress(packed))


def test_a_shortened_module_keeps_its_layer(machine):
    unpack_model(machine)
    text = machine.acu("-i", "r", "--group-by=module").out
    assert re.search(r"^\.\.\.model\.layers\.3\.input_layernorm ", text, re.M)
    assert " #2" not in text


@pytest.mark.parametrize(
    "label, name",
    [("splitKreduce", "splitKreduce_kernel"), ("reduce_kernel<MeanOps>", "reduce_kernel")],
)
def test_a_label_in_place_of_a_name_is_told_the_name(machine, label, name):
    unpack_model(machine)
    run = machine.acu("-i", "r", "-k", label, "--page=overview")
    assert f"the nearest kernel is {name}." in run.err and "there is no launch" in run.out


def test_filters_that_leave_nothing_of_a_trace_are_named(machine):
    write_trace(machine.folder / "r", steps(3, 20, ("kernel", "a", 0, 4)))
    assert "filters leave none" in machine.acu("-i", "r", "-kb", "--page=overview").err


def test_top_keeps_the_verdict_of_its_trace(pocl):
    script = opencl_script("launch:increment:64:64 sync sleep:100 " * 4)
    for report in "r", "again":
        pocl.acu("-o", report, "--top=1", *script)
    found = overview(pocl)
    assert (found["kind"], found["verdict"]["title"]) == ("profile", "Bound by the host")
    assert found["time"]["long_pauses_ns"] >= 300_000 * US
    assert found["time"]["kernels_ns"] == found["total_ns"]
    assert found["next_steps"][0]["command"].startswith("acu --timeline")

    both = overview(pocl, "-i", "again")
    assert both["time"]["long_pauses_ns"] >= 600_000 * US
    assert (both["launches"], both["total_ns"]) == (8, both["time"]["kernels_ns"])
    assert both["rows"][0]["share_pct"] == pytest.approx(100)
    pocl.acu("-o", "plain", *script)
    assert overview(pocl, "-i", "plain")["time"] is None


def test_top_takes_a_pause_that_loads_code_for_start_up(double):
    script = "alloc:a launch:increment:a:3 sync sleep:200 reload launch:increment:a:3 sync"
    double.acu("-o", "r", "--top=1", *cuda_script(script))
    assert overview(double)["time"]["start_up_ns"] >= 200_000 * US


def test_a_filter_leaves_the_shares_of_a_live_report_as_they_are(double):
    script = cuda_script("alloc:a launch:increment:a:3 launch:read_once:a sync")
    double.acu("--live", "-o", "r", *script)
    assert rows(double, "-kread_once")["read_once"] == rows(double)["read_once"]


def test_top_gives_the_verdict_of_its_trace_if_the_first_run_fails(double):
    script = cuda_script("alloc:a launch:increment:a:20 sync")
    run = double.acu(
        "--top=5", "--page=overview", "--json", "sh", "-c", '"$@"; exit 7', "-", *script
    )
    found = json.loads(run.out)
    assert (run.status, found["kind"], found["rows"][0]["launches"]) == (7, "trace", 20)
