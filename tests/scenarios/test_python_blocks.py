"""acu.profile() and acu.sweep(), in the process that calls them."""

import os
import signal

import pytest
from harness import finish, needs_plain_build
from python_programs import environment, run_python, write_program
from service import wait_until

pytestmark = needs_plain_build


@pytest.fixture(params=["pocl", "double"])
def either(request):
    return request.getfixturevalue(request.param)


def test_each_block_has_its_own_launches_and_the_results_are_unchanged(either):
    source = """
        import acu, threading
        device = devices.start()
        device.launch()
        for options in {}, {"mode": "trace"}, {"launch_count": 1}, {"metrics": DURATION}:
            with acu.profile(**options) as report:
                device.launch(2)
                thread = threading.Thread(target=device.launch, args=[3])
                thread.start()
                thread.join()
                with pytest.raises(acu.Error, match="only after its block"):
                    report.kernels
            device.launch()
            grids = [kernel.grid[0] for kernel in report.kernels]
            assert grids == [2, 3][: options.get("launch_count")]
            assert all(kernel.duration_ns > 0 for kernel in report.kernels)
            assert (report.kind, report.partial) == (options.get("mode", "profile"), None)
            assert "increment" in repr(report) and "program.py" not in repr(report)
            # The list of variables moves as it grows.
            os.environ.update({f"FILLER_{len(os.environ)}_{i}": "" for i in range(500)})
        assert device.count() == 13
    """
    run_python(either, source)
    assert list((either.folder / "tmp %p").iterdir()) == []


def test_an_early_import_replays_even_after_a_trace_or_a_spent_filter(cuda):
    source = """
        import acu, time
        device = devices.start()
        with acu.profile(mode="trace"):
            device.launch(name="increment_global")
            device.call("cuCtxSynchronize")
            device.call("cuModuleUnload", device.module)
            device.module = device.load()
            device.launch(name="increment_global")
        with acu.profile(metrics=DURATION, launch_count=1):
            for _ in range(8):
                device.launch()
                device.count()
                time.sleep(0.1)
        with acu.profile(metrics=PASSES) as report:
            device.launch(4)
            device.launch(name="increment_global")
        assert report.kernels[0].metrics[THREADS] == 4 * devices.BLOCK
        for kernel in report.kernels:
            assert kernel.metrics[THROUGHPUT] > 0 and kernel.json["source_launches"] == 1
        assert (device.count(), device.global_count()) == (9, 2)
    """
    run_python(cuda, source)


def test_cuda_may_start_within_a_block(cuda):
    source = """
        import acu
        with acu.profile(mode="trace") as trace:
            device = devices.start()
            device.launch()
        with acu.profile(metrics=PASSES) as report:
            device.launch()
        assert len(trace.kernels) == 1 and report.kernels[0].metrics[THROUGHPUT] > 0
        assert device.count() == 2
    """
    run_python(cuda, source, ACU_FOLLOW_CUDA="0")


@pytest.mark.parametrize(
    "start, follows",
    [("device = devices.start(); import acu", "1"), ("import acu; device = devices.start()", "0")],
)
def test_a_late_start_replays_nothing_and_says_so(cuda, start, follows):
    source = f"""
        {start}
        device.launch()
        with acu.profile(mode="trace") as trace:
            device.launch()
        assert len(trace.kernels) == 1
        with pytest.warns(acu.ProfileWarning) as said, acu.profile(metrics=PASSES) as report:
            for _ in range(20):
                device.launch(2)
        assert "nothing is replayed" in str(said[0].message) and said[0].filename == __file__
        for kernel in report.kernels:
            assert kernel.metrics[THROUGHPUT] > 0 and kernel.metrics[THREADS] == 2 * devices.BLOCK
            assert kernel.json["source_launches"] > 1
        assert device.count() == 22
    """
    run_python(cuda, source, ACU_FOLLOW_CUDA=follows)


@pytest.mark.parametrize("earlier_launches", [0, 3])
def test_a_kernel_from_before_a_late_start_may_wait_for_later_work(cuda, earlier_launches):
    source = f"""
        device = devices.start()
        waiting, releasing = device.new_stream(), device.new_stream()
        device.launch()
        device.launch(name="await_one")
        import acu
        with pytest.warns(acu.ProfileWarning), acu.profile() as report:
            for _ in range({earlier_launches}):
                device.launch(name="await_one", stream=waiting)
                device.call("cuCtxSynchronize")
            device.clear()
            device.launch(name="await_one", stream=waiting)
            device.launch(stream=releasing)
            device.call("cuCtxSynchronize")
        assert device.count() == 1
        waiters = [kernel for kernel in report.kernels if kernel.name == "await_one"]
        assert all(kernel.duration_ns > 0 for kernel in waiters)
        reasons = [kernel.metrics.reason(THROUGHPUT) for kernel in waiters]
        assert ["code polls" in why for why in reasons] == [True] * {earlier_launches} + [False]
        assert "seems to wait" in reasons[-1]
    """
    run_python(cuda, source)


@pytest.mark.parametrize(
    "prelude",
    [
        "pass",
        "device.load()",
        "device.load(); pytest.raises(AssertionError, device.launch, threads=4096)",
    ],
    ids=["alone", "beside a namesake", "after a refused launch"],
)
def test_after_a_late_start_a_graph_is_counted_only_once_its_code_is_read(cuda, prelude):
    source = f"""
        device = devices.start()
        stream = device.new_stream()
        device.launch()
        import acu

        def launches_of(graph):
            with pytest.warns(acu.ProfileWarning), acu.profile(metrics=PASSES) as report:
                for _ in range(20):
                    device.call("cuGraphLaunch", graph, stream)
                    device.call("cuCtxSynchronize")
            return report.kernels

        with acu.profile(mode="trace"):
            device.call("cuCtxSynchronize")
        {prelude}
        graph = device.capture("increment", stream)
        for unread in launches_of(graph):
            assert unread.duration_ns > 0
            assert "not read its code" in unread.metrics.reason(THROUGHPUT)
        device.launch()
        assert all(kernel.metrics[THREADS] == devices.BLOCK for kernel in launches_of(graph)[1:])
        assert device.count() == 42
    """
    run_python(cuda, source)


def test_a_graph_from_before_a_late_start_is_timed(cuda):
    source = """
        device = devices.start()
        stream = device.new_stream()
        graph = device.capture("increment", stream)
        import acu

        with pytest.warns(acu.ProfileWarning), acu.profile(metrics=PASSES) as report:
            device.call("cuGraphLaunch", graph, stream)
        (launch,) = report.kernels
        assert launch.duration_ns > 0
        assert "could not be read" in launch.metrics.reason(THROUGHPUT)
    """
    run_python(cuda, source)


def test_a_block_that_saw_nothing_says_why(pocl):
    source = """
        device = devices.start()
        import acu
        with pytest.raises(acu.NothingProfiled, match="OpenCL only if acu was imported before"):
            with acu.profile():
                device.launch()
    """
    run_python(pocl, source)


def test_mistakes_are_named_and_leave_the_process_healthy(either):
    source = """
        import acu
        device = devices.start()
        for options, cause in [
            ({"kernel_nam3": "a"}, "Did you mean --kernel-name"),
            ({"set": "nothing"}, "nothing"),
            ({"launch_count": -1}, "takes a number"),
            ({"mode": "fast"}, "'live' or 'trace'"),
            ({"replay_mode": "application"}, "acu.run"),
            ({"top": 3}, "acu.run"),
            ({"export": "r"}, "save"),
        ]:
            with pytest.raises(acu.UsageError, match=cause), acu.profile(**options):
                raise AssertionError("the block must not run")
        with pytest.raises(acu.NothingProfiled, match="Name seen: increment"):
            with acu.profile(kernel_name="incremen"):
                device.launch()
        with pytest.raises(ZeroDivisionError), acu.profile() as report:
            with pytest.raises(acu.Error, match="cannot overlap"), acu.profile():
                pass
            device.launch()
            1 / 0
        assert (len(report.kernels), report.partial, device.count()) == (1, None, 2)
    """
    run_python(either, source)


def test_ctrl_c_ends_the_block_and_frees_the_counters(double):
    source = """
        import acu, fcntl, time
        device = devices.start()
        with pytest.raises(KeyboardInterrupt), acu.profile(metrics=PASSES) as report:
            device.launch()
            device.count()
            print(flush=True)
            time.sleep(100)
        with open("counters") as counters:
            fcntl.flock(counters, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with acu.profile(metrics=PASSES) as later:
            device.launch()
        assert report.partial is None and device.count() == 2
        assert report.kernels[0].metrics[THROUGHPUT] and later.kernels[0].metrics[THROUGHPUT]
    """
    command = "env", "--default-signal=INT", *write_program(double, source)
    process = double.start(*command, env=environment(double), start_new_session=True)
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    run = finish(process)
    assert run.status == 0, run.err


def test_a_forked_child_neither_holds_up_nor_ends_the_block(double):
    source = """
        import acu
        device = devices.start()
        release, hold = os.pipe()
        with acu.profile(metrics=DURATION) as report:
            device.launch()
            if not (leaver := os.fork()):
                sys.exit()
            assert os.waitpid(leaver, 0)[1] == 0
            if not os.fork():
                os.close(hold)
                os.read(release, 1)
                os._exit(0)
            device.launch()
        assert (len(report.kernels), report.partial) == (2, None)
    """
    run_python(double, source)


def test_a_block_may_wait_for_all_its_children(double):
    source = """
        import acu
        device = devices.start()
        with acu.profile(metrics=DURATION) as report:
            device.launch()
            child = os.fork() or os._exit(0)
            assert os.wait()[0] == child
            with pytest.raises(ChildProcessError):
                os.wait()
        assert [x.json["pid"] for x in report.kernels] == [os.getpid()]
    """
    run_python(double, source)


def test_a_fork_as_the_block_starts_does_not_hold_up_its_end(double):
    source = """
        import acu, socket
        device, (release, hold), make_pair = devices.start(), os.pipe(), socket.socketpair

        def make_pair_and_fork():
            pair = make_pair()
            if not os.fork():
                os.close(hold)
                os.read(release, 1)
                os._exit(0)
            return pair

        socket.socketpair = make_pair_and_fork
        with acu.profile(metrics=DURATION) as report:
            device.launch()
        assert len(report.kernels) == 1
    """
    run_python(double, source)


def test_failures_show_although_sigchld_is_ignored(pocl):
    source = """
        import acu, signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        same = [f"{REPORTS}/faults"] * 2
        assert acu.diff(*same, fail_if=f"{DURATION}>=+0%").result == "failed"
        with pytest.raises(acu.Error, match="status 7"):
            acu.run(["sh", "-c", "exit 7"])
        with pytest.raises(acu.NothingProfiled), acu.profile():
            pass
    """
    run_python(pocl, source)


def test_ctrl_c_as_the_block_ends_leaves_its_report_whole(double):
    source = """
        import acu
        device, end = devices.start(), acu._agent.end

        def end_and_interrupt():
            end()
            raise KeyboardInterrupt

        acu._agent.end = end_and_interrupt
        with pytest.raises(KeyboardInterrupt), acu.profile(metrics=DURATION) as report:
            device.launch()
        assert (len(report.kernels), report.partial) == (1, None)
    """
    run_python(double, source)


def test_a_page_that_is_asked_for_and_closed_descriptors_confuse_nothing(double):
    source = """
        import acu
        device = devices.start()
        os.close(0)
        with acu.profile("--page=details", metrics=DURATION) as report:
            device.launch()
        assert len(report.kernels) == 1
    """
    run_python(double, source)


def test_a_container_s_first_process_is_left_no_zombie(double):
    source = """
        import ctypes
        BECOME_REAPER = 36
        assert not ctypes.CDLL(None).prctl(BECOME_REAPER, 1, 0, 0, 0)
        import acu
        device = devices.start()
        with acu.profile(metrics=DURATION):
            device.launch()
        with pytest.raises(ChildProcessError):
            os.wait()
    """
    run_python(double, source)


def test_only_configurations_of_unlike_shapes_share_their_further_passes(double):
    source = """
        device, calls = devices.start(), []
        import acu

        def run(name, blocks):
            calls.append(name)
            device.launch(blocks)

        configs = [{"name": x, "blocks": n} for x, n in zip("abc", [1, 2, 1])]
        with pytest.warns(acu.ProfileWarning, match="3 of the configurations"):
            rows = acu.sweep(run, configs, repeat=1, metrics=PASSES)
        passes = rows[0].kernel.json["passes"]
        further = "ab" * (passes + 1) + "c" * (passes + 1)
        assert passes > 1 and "".join(calls) == "abc" * 3 + further
        assert [row.metrics[THREADS] for row in rows] == [64, 128, 64]
        assert all(row.metrics[THROUGHPUT] for row in rows)
    """
    run_python(double, source)


def test_a_configuration_may_fail_in_its_further_passes(double):
    source = """
        import collections
        device, calls = devices.start(), collections.Counter()
        import acu

        def run(fails_at):
            calls[fails_at] += 1
            assert calls[fails_at] != fails_at
            device.launch()

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            rows = acu.sweep(run, [99, 4], repeat=1, metrics=PASSES)
        assert rows[0].metrics[THROUGHPUT] and rows[1].reason.startswith("AssertionError")
    """
    run_python(double, source)


def test_blocks_use_up_no_address_space(double):
    source = """
        import acu
        device, sizes = devices.start(), []
        for _ in range(14):
            with acu.profile(metrics=DURATION):
                device.launch()
            sizes.append(int(open("/proc/self/statm").read().split()[0]) * 4096)
        assert min(b - a for a, b in zip(sizes[3:], sizes[4:])) < 1 << 20, sizes
    """
    run_python(double, source)


def test_a_configuration_that_fails_costs_the_others_nothing(double):
    source = """
        import acu, collections, weakref
        device, calls, buffers = devices.start(), collections.Counter(), weakref.WeakSet()

        class Buffer:
            pass

        def run(fails_at):
            assert not buffers, "out of memory"
            buffers.add(buffer := Buffer())
            calls[fails_at] += 1
            if calls[fails_at] == fails_at:
                raise ValueError(buffer.__class__.__name__)
            device.launch()

        rows = acu.sweep(run, [1, 3, 5, 99], repeat=3, metrics=DURATION)
        assert [x.reason for x in rows] == ["ValueError: Buffer"] * 3 + [None]
        assert [len(x.times_ns) for x in rows] == [0, 0, 0, 3]
    """
    run_python(double, source)


def test_a_sweep_warns_of_calls_that_differ(double):
    source = """
        import acu, itertools
        device, counts = devices.start(), itertools.count(1)
        run = lambda _: [device.launch() for _ in range(next(counts))]
        with pytest.warns(acu.ProfileWarning, match="differ in their launches"):
            acu.sweep(run, [0], metrics=DURATION)
    """
    run_python(double, source)


def test_a_killed_process_leaves_no_acu_behind(pocl):
    source = """
        import acu
        with acu.profile():
            os.system(f"pgrep --full 'python-bloc[k].*{os.getcwd()}'")
            os.kill(os.getpid(), 9)
    """
    (client,) = pocl.run(*write_program(pocl, source), env=environment(pocl)).out.split()
    wait_until(lambda: not os.path.exists(f"/proc/{client}/fd/0"))


def test_blocks_leave_no_threads_or_descriptors(either):
    source = """
        import acu
        device = devices.start()
        def block(mode):
            with acu.profile(mode=mode, metrics="dram__bytes.sum" if mode == "profile" else None):
                device.launch()
            return [len(os.listdir(f"/proc/self/{name}")) for name in ("fd", "task")]
        seen = [block(mode) for mode in ["profile", "trace"] * 4]
        # A thread that has been joined stays listed for a moment.
        for counts in zip(*seen):
            assert min(counts[-4:]) <= max(counts[:2]), seen
    """
    run_python(either, source)


def test_under_acu_a_block_is_refused_and_the_outer_report_is_whole(double):
    source = """
        import acu
        device = devices.start()
        with pytest.raises(acu.Error, match="profiled already"), acu.profile():
            pass
        device.launch()
    """
    program = write_program(double, source)
    run = double.acu("--metrics=ppu__time_duration.sum", *program, env=environment(double))
    assert (run.status, len(run.kernels)) == (0, 1), run.err


def test_a_block_uses_the_service(double, serve):
    service = serve(double)
    source = """
        import acu
        device = devices.start()
        with acu.profile(metrics=PASSES) as report:
            device.launch()
        assert report.kernels[0].metrics[THROUGHPUT] > 0
    """
    run_python(double, source, ACU_SOCKET=service.user(0).environment["ACU_SOCKET"])
    assert "granted the lease" in service.log


def test_a_sweep_ranks_its_configurations(double):
    source = """
        import acu
        device = devices.start()
        configs = [{"blocks": 512}, {"blocks": 1}, {"blocks": 2, "wrong": 1}, {"blocks": 64}]
        rows = acu.sweep(device.launch, configs, repeat=5, section="LaunchStats")
        assert [row.config for row in rows.ranked()] == [configs[i] for i in (1, 3, 0, 2)]
        assert [len(row.times_ns) for row in rows] == [5, 5, 0, 5] and rows.best is rows[1]
        assert rows[2].time_ns is None and "TypeError" in rows[2].reason in repr(rows)
        assert rows.to_pandas().dropna(subset="time_ns")["blocks"].tolist() == [512, 1, 64]
        assert device.count() == 3 * (1 + 5 + 1)
        with pytest.raises(acu.Error, match="Every configuration fails. ZeroDivisionError"):
            acu.sweep(lambda n: 1 / n, [0])
        with pytest.raises(acu.UsageError, match="launch_count"):
            acu.sweep(device.launch, [1], launch_count=1)
    """
    run_python(double, source)


@pytest.mark.parametrize("follows", "10")
def test_a_sweep_never_mixes_the_counters_of_two_configurations(double, follows):
    source = """
        import acu
        device = devices.start()
        def run(count):
            device.launch(count=count)
            device.launch(blocks=2, count=count)
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            rows = acu.sweep(run, [1, 2, 3], repeat=2, metrics=PASSES)
        for row in rows:
            assert [k.metrics[THREADS] for k in row.kernels] == [devices.BLOCK, 2 * devices.BLOCK]
            assert row.metrics[THROUGHPUT] > 0
            assert row.time_ns == sum(kernel.duration_ns for kernel in row.kernels)
        print(json.dumps([str(x.message) for x in said]))
    """
    said = run_python(double, source, ACU_FOLLOW_CUDA=follows)
    assert ["3 of the configurations" in text for text in said] == [True] * (follows == "0")


def test_a_live_block_has_counters_and_a_trace(double):
    source = """
        import acu
        device = devices.start()
        device.launch()
        with acu.profile(mode="live", pm_sampling_interval=100000) as report:
            device.launch(4)
            device.call("cuCtxSynchronize")
        (kernel,) = report.kernels
        assert kernel.metrics.reason("dram__bytes_read.sum") is None
        assert report.kind == "live" and "increment" in report.text(page="summary")
        assert kernel.metrics["dram__bytes_read.sum"] == pytest.approx(4 * 4 * devices.BLOCK)
    """
    run_python(double, source)


@pytest.mark.parametrize("mode", ["trace", "live"])
def test_filters_narrow_a_block_that_records_every_launch(double, mode):
    source = f"""
        import acu
        device = devices.start()
        with acu.profile(mode="{mode}", kernel_name="read_once") as report:
            device.launch()
            device.launch(name="read_once")
        assert [x.name for x in report.kernels] == ["read_once"]
        assert len(acu.load(report.save("whole")).kernels) == 2
        assert len(acu.diff("whole", report).json["kernels"]) == 1
        with acu.profile(mode="{mode}", devices=1, csv=False) as report:
            device.launch()
        assert acu.diff(acu.load(report.save("one"), devices=1), report).passed
    """
    run_python(double, source)


def test_filters_narrow_a_trace_however_it_is_asked_for(double):
    source = """
        import acu
        device = devices.start()
        for words, options in [
            (["--trace", "-k", "read_once"], {}),
            (["--trace-k=kernel", "-kincrement", "--kernel-name", "read_once"], {}),
            ([], {"trace": True, "kernel_name": "read_once"}),
        ]:
            with acu.profile(*words, **options) as report:
                device.launch()
                device.launch(name="read_once")
            assert (report.kind, [x.name for x in report.kernels]) == ("trace", ["read_once"])
    """
    run_python(double, source)


def test_options_that_would_lose_the_measurement_are_refused_before_the_block(pocl):
    source = """
        import acu
        for words, options, cause in [
            (["-o", "saved"], {}, "Use the report's save"),
            (["trace", "--set=full"], {}, "'trace' is neither an option"),
            (["-h"], {}, "help is for the command"),
            ([], {"dry_run": True}, "dry_run is for the command"),
            ([], {"kernel_name": ["a", "b"]}, "kernel_name takes one value, not 2.*regex:"),
        ]:
            with pytest.raises(acu.UsageError, match=cause):
                with acu.profile(*words, **options):
                    pytest.fail("the block ran")
    """
    run_python(pocl, source)


def test_a_page_or_a_grouping_changes_only_how_a_report_is_shown(pocl):
    source = """
        import acu
        device = devices.start()
        with acu.profile("--page", "raw") as raw:
            device.launch()
        assert DURATION in repr(raw) and raw._repr_html_() is None
        with acu.profile(group_by="line") as grouped:
            device.launch()
        for report in grouped, acu.load(grouped.save("saved"), group_by="line"):
            assert "devices.py:" in repr(report) and report.overview["group_by"] == "line"
            assert [x.name for x in report.kernels] == list(report.to_pandas()["name"])
            assert DURATION in report.text(page="raw") and acu.diff(raw, report).passed
    """
    run_python(pocl, source)


def test_a_frame_without_rows_has_its_columns(pocl):
    source = """
        import acu
        device = devices.start()
        warnings.simplefilter("ignore", acu.ProfileWarning)
        for mode in "profile", "trace":
            with acu.profile(mode=mode) as report:
                device.launch()
            whole = report.to_pandas()
            options = {"trace_kinds": "fill"} if mode == "trace" else {"kernel_name": "none"}
            empty = report.to_pandas(**options)
            assert len(empty) == 0 and list(empty.columns) == list(whole.columns)
            assert acu.load(report.path, **options).kernels == []
    """
    run_python(pocl, source)


def test_a_sweep_knows_the_longest_launch_whatever_it_measures(double):
    source = """
        import acu
        device = devices.start()

        def run(blocks):
            device.launch()
            device.launch(blocks)

        best = acu.sweep(run, [512], repeat=1, metrics=THREADS, group_by="line").best
        assert (best.kernel.grid[0], best.metrics[THREADS]) == (512, 512 * devices.BLOCK)
    """
    run_python(double, source)
