"""Reports in Python: acu.load(), run() and diff(), the fixture, the notebook and acu_report."""

import os
import re
import sys
import textwrap

from harness import TESTS, finish, needs_plain_build, opencl_script
from python_programs import environment, run_python, write_program
from service import wait_until

pytestmark = needs_plain_build


def test_a_loaded_report_has_the_recorded_values(pocl):
    source = """
        import acu, pathlib, pickle
        report = acu.load(f"{REPORTS}/faults-default")
        first = report.kernels[0]
        assert (first.name, first.grid, len(report.kernels)) == ("memory_bound", (32768, 1, 1), 11)
        assert first.metrics["ce__cycles_active.max"] == 166201
        assert first.metrics.unit(DURATION) == "nsecond" and not first.metrics.reason(DURATION)
        assert first.advice[0].rule == "MemoryBound" and "84.5%" in str(first.advice[0])
        with pytest.raises(KeyError, match="the nearest that was is dram__bytes.sum"):
            first.metrics["dram_bytes.sum"]
        assert repr(report).startswith("Probably bound by kernels")
        assert "faults.cu:93" in report.text(kernel_name="uncoalesced")
        narrowed = acu.load(report.path, kernel_name="regex:^uncoal", metrics=DURATION)
        assert [list(kernel.metrics) for kernel in narrowed.kernels] == [[DURATION]]
        assert len(pickle.loads(pickle.dumps(narrowed)).kernels) == 1

        metrics = acu.load(f"{REPORTS}/cpu.acurep").kernels[0].metrics
        assert metrics["cpu__cycles.sum"] is None and "CPU" in metrics.reason("cpu__cycles.sum")

        saved = report.save("-a copy %p")
        copy = acu.load(saved)
        assert copy.save(saved).read_bytes() == report.path.read_bytes()
        saved.write_text("something else")
        with pytest.raises(acu.Error, match="has changed"):
            copy.kernels
        for path, cause in (saved, "not a report"), ("none", "No such file"), (".", "irectory"):
            with pytest.raises(acu.Error, match=cause):
                acu.load(path)
        with pytest.raises(acu.UsageError, match="regex|regular"):
            acu.load(report.path, kernel_name="regex:(")
    """
    run_python(pocl, source)


def test_durations_add_up_to_the_overview_s_total(pocl):
    source = """
        import acu, lzma, pathlib
        pathlib.Path("r").write_bytes(lzma.open(f"{REPORTS}/generate.acurep.xz").read())
        report = acu.load("r", metrics=DURATION)
        assert sum(kernel.duration_ns for kernel in report.kernels) == 9_782_329
        assert report.to_pandas()["duration_ns"].sum() == report.overview["total_ns"] == 9_782_329
    """
    run_python(pocl, source)


def test_a_frame_has_exactly_what_the_json_has(pocl):
    source = """
        import acu, made_up, math, pathlib
        launches = [made_up.Launch('=say("a,\\\\n")'), made_up.Launch("größe")]
        made_up.write_report(pathlib.Path("odd.acurep"), launches)
        for path in f"{REPORTS}/faults", f"{REPORTS}/cpu", "odd":
            report = acu.load(path)
            frame = report.to_pandas()
            assert len(frame) == len(report.kernels) > 0
            for kernel, (_, row) in zip(report.kernels, frame.iterrows()):
                assert all(row[key] == kernel.json[key] for key in ("id", "demangled", "pid"))
                for name, value in kernel.metrics.items():
                    if value is None:
                        assert math.isnan(row[name])
                        assert kernel.metrics.reason(name) in frame.attrs["reasons"][name]
                    else:
                        assert row[name] == value
        assert frame.attrs["units"][DURATION] == "nsecond"
        with pytest.warns(acu.ProfileWarning, match="The filters leave none"):
            assert report.to_pandas(kernel_name="nothing").empty
        made_up.write_report(pathlib.Path("cut.acurep"), launches, ended=False)
        with pytest.warns(acu.ProfileWarning, match="is partial"):
            assert len(acu.load("cut").to_pandas()) == 2
        assert "is partial" in repr(acu.load("cut"))

        trace = acu.load(f"{REPORTS}/trace")
        keys = ["start_ns", "duration_ns", "kind", "name"]
        events = [[event[key] for key in keys] for event in trace.json(page="trace")["events"]]
        assert sorted(trace.to_pandas()[keys].values.tolist()) == sorted(events)
        assert len(trace.kernels) == 3
    """
    run_python(pocl, source)


def test_a_diff_judges_its_conditions(pocl):
    source = """
        import acu, made_up, pathlib
        for name, duration in ("fast", 1000), ("slow", 1500):
            launches = [made_up.Launch("gemm", duration)]
            made_up.write_report(pathlib.Path(f"{name}.acurep"), launches)
        slower = acu.diff(acu.load("fast"), "slow", fail_if=f"{DURATION}>+5%")
        assert (slower.result, slower.passed) == ("failed", False) and "+50.00%" in repr(slower)
        assert slower.json["total_duration"]["percent"] == 50
        assert slower._repr_html_().startswith("<iframe")
        assert acu.diff("slow", "fast", fail_if=[f"{DURATION}>+5%", "launches>+0"]).passed
        assert acu.diff("fast", "slow", fail_if="dram__bytes.sum>+0").result == "not judged"
        with pytest.raises(acu.UsageError):
            acu.diff("fast", "slow", fail_if="slower")
    """
    run_python(pocl, source)


def test_run_profiles_a_program_and_names_each_failure(pocl):
    source = f"""
        import acu
        program = {str(opencl_script("")[0])!r}
        report = acu.run([program, "launch:increment:64:64:3", "sync"], launch_skip=1, timeout=100)
        assert len(report.kernels) == 2 and report.partial is None
        assert acu.run([program, "launch:increment", "sync"], mode="trace").kind == "trace"

        script = '"$0" launch:increment sync; echo "$WORD" >&2; exit 3'
        with pytest.raises(acu.Error, match="(?s)with status 3.*last output.*broken") as caught:
            acu.run(["sh", "-c", script, program], env={{**os.environ, "WORD": "broken"}})
        error = caught.value
        assert (type(error), error.status, len(error.report.kernels)) == (acu.Error, 3, 1)
        assert error.report.output.endswith("broken\\n")

        with pytest.raises(acu.TimedOut, match="--timeout 0.5") as caught:
            acu.run(["sh", "-c", "trap '' TERM; sleep 1000"], timeout=0.5)
        assert "timeout" in caught.value.report.partial
        with pytest.raises(acu.NothingProfiled, match="No device work"):
            acu.run("true")
        with pytest.raises(acu.Error, match="Cannot run ./none") as caught:
            acu.run(["./none"])
        assert caught.value.report is None
        with pytest.raises(acu.UsageError, match="--timeout takes seconds"):
            acu.run("true", timeout=0)
    """
    run_python(pocl, source)


def test_the_timeout_ends_the_whole_tree_and_starts_no_further_run(pocl):
    script = '"$0" launch:increment sync; (setsid sleep 1000 &); sleep 1000'
    run = pocl.acu("--timeout=1", "--top=1", "sh", "-c", script, opencl_script("")[0])
    assert run.status == 124 and "ended by --timeout 1" in run.err
    assert "Running the program again" not in run.err


def test_the_fixture_fails_a_test_whose_kernel_has_regressed(double):
    source = """
        import os, devices, pytest

        @pytest.mark.parametrize("name", ["a/b", "a_b"])
        def test_kernel(acu_baseline, name):
            device = devices.start()
            with acu_baseline():
                device.launch(int(os.environ["BLOCKS"]))
    """
    (double.folder / "test_own.py").write_text(textwrap.dedent(source))

    def run_tests(blocks, *options):
        command = sys.executable, "-m", "pytest", "-p", "pytest_acu", *options
        return double.run(*command, env=environment(double, BLOCKS=str(blocks))).out

    assert "Store one with --acu-record" in run_tests(64)
    assert "2 passed" in run_tests(64, "--acu-record")
    assert len(list(double.folder.glob("acu-baselines/test_own/*.acurep"))) == 2
    assert "2 passed" in run_tests(64)
    said = run_tests(128, "-x")
    assert "1 failed" in said and re.search(r"has regressed(?s:.*)increment", said)


def test_a_baseline_is_stored_only_if_a_run_can_pass_by_it(double):
    source = """
        import devices, pytest

        CASES = {
            "section": {"section": "LaunchStats"},
            "malformed": {"fail_if": "slower"},
            "unmeasured": {"section": "LaunchStats", "fail_if": "dram__bytes.sum>+1%"},
        }

        @pytest.mark.parametrize("case", CASES)
        def test_kernel(acu_baseline, case):
            device = devices.start()
            with acu_baseline(**CASES[case]):
                device.launch()
    """
    (double.folder / "test_own.py").write_text(textwrap.dedent(source))
    for options in ["--acu-record"], []:
        command = sys.executable, "-m", "pytest", "-p", "pytest_acu", *options
        assert "2 failed, 1 passed" in double.run(*command, env=environment(double)).out
    stored = double.folder.glob("acu-baselines/test_own/*")
    assert [x.name for x in stored] == ["test_kernel[section].acurep"]


def test_the_plugin_loads_no_agent_into_other_tests(pocl):
    (pocl.folder / "test_own.py").write_text(
        "import sys\ndef test(): assert 'acu' not in sys.modules"
    )
    run = pocl.run(sys.executable, "-m", "pytest", "-p", "pytest_acu", env=environment(pocl))
    assert "1 passed" in run.out


def test_the_vendors_calls_read_a_report(pocl):
    source = """
        import acu, acu_report
        context = acu_report.load_report(f"{REPORTS}/faults.acurep")
        assert (context.num_ranges(), context.range_by_idx(0).num_actions()) == (1, 11)
        action = context.range_by_idx(0).action_by_idx(0)
        assert action.name() == action.name(action.NameBase_MANGLED) == "memory_bound"
        grid = action.metric_by_name("launch__grid_size")
        assert grid.as_uint64() == grid.as_double() == 32768
        assert grid.kind() == grid.ValueKind_UINT64
        assert "H100" in action["device__attribute_display_name"].as_string()
        assert action["device__attribute_cu_count"].value() == 132
        assert action.metric_by_name("nothing") is None
        last = context[0][-1]
        assert last.metric_by_name("gpu__time_duration.sum").value() == last[DURATION].value()
        assert DURATION in action.metric_names() and set(action.metrics()) == set(action)
        assert "__global__" in action.source_files()["/src/acu/faults.cu"]

        absent = acu_report.load_report(f"{REPORTS}/cpu.acurep")[0][0]["cpu__cycles.sum"]
        assert not absent.has_value() and absent.value() is None
        with pytest.raises(acu.Error, match="CPU"):
            absent.as_double()
    """
    run_python(pocl, source)


def test_the_notebook_runs_from_top_to_bottom(pocl):
    source = f"""
        import nbclient, nbformat
        notebook = nbformat.read({str(TESTS.parent / "docs/examples/tuning.ipynb")!r}, 4)
        nbclient.execute(notebook, timeout=200)
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
        shown = {{cell.id: [x.data for x in cell.outputs if "data" in x] for cell in cells}}
        for name in "profile", "magic", "diff":
            (page,) = shown[name]
            assert page["text/html"].startswith("<iframe") and "transpose" in page["text/plain"]
        assert "1.00x" in shown["sweep"][0]["text/plain"]
    """
    run_python(pocl, source, HOME=str(pocl.folder))


def test_a_program_ends_with_the_python_that_runs_it(pocl):
    source = """
        import acu
        acu.run(["sh", "-c", "sleep 1000 & echo $PPID $! >pids.new; mv pids.new pids; wait"])
    """
    python = pocl.start(*write_program(pocl, source), env=environment(pocl))
    wait_until((pocl.folder / "pids").exists)
    python.kill()
    finish(python)
    for pid in (pocl.folder / "pids").read_text().split():
        wait_until(lambda: not os.path.exists(f"/proc/{pid}/fd/0"))
