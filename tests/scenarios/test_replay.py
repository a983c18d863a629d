"""Replay leaves the target's results alone. Runs on the driver double and on a real GPU."""

import signal

import pytest
from harness import ACU, cuda_script, finish
from replay_checks import (
    METRICS,
    THREADS,
    assert_first_pass_only,
    assert_not_replayed,
    assert_replayed,
    profile,
)


@pytest.mark.parametrize("kind", ["device", "pool", "mapped"])
def test_private_memory_rises_by_one_however_it_is_reached(cuda, kind):
    run = profile(
        cuda,
        f"alloc:a:{kind}:5000004 point:a launch:increment:a:2 sync"
        " launch:increment_indirect:a sync launch:increment_hidden:a print:a",
    )
    assert run.said == ["a = 4"]
    assert_replayed(run, 4)


@pytest.mark.parametrize("kind", ["exported", "registered"])
def test_memory_that_other_processes_can_change_is_not_replayed(cuda, kind):
    run = profile(
        cuda,
        f"alloc:a:{kind} alloc:b point:a launch:advance:a launch:increment:b sync"
        " launch:increment_indirect:a sync launch:increment_hidden:a print:a print:b",
        "--replay-memory=reached",
    )
    assert run.said == ["a = 3", "b = 1"]
    direct, bystander, indirect, hidden = run.kernels
    assert bystander.absences == ""
    assert_first_pass_only(direct, "shared")
    for kernel in indirect, hidden:
        assert_not_replayed(kernel, "not replayed")


@pytest.mark.parametrize("kind", ["pinned", "managed"])
def test_host_memory_rises_by_one_and_gets_every_pass(cuda, kind):
    run = profile(
        cuda, f"alloc:a:{kind}:5000004 alloc:b launch:increment:a:2 launch:increment:b print:a"
    )
    assert run.said == ["a = 2"]
    assert_replayed(run, 3)


@pytest.mark.parametrize("kernel", ["increment_indirect", "increment_hidden"])
@pytest.mark.parametrize("kind", ["pinned", "managed"])
def test_host_memory_that_no_argument_points_to_is_saved_once_it_is_found(cuda, kind, kernel):
    run = profile(cuda, f"alloc:a:{kind} point:a" + f" launch:{kernel}:a sync" * 3 + " print:a")
    assert run.said == ["a = 3"]
    assert_not_replayed(run.kernels[0], kind)
    assert run.kernels[2].absences == ""


def test_host_memory_is_not_rewound_under_a_busy_thread(cuda):
    run = profile(cuda, "alloc:a:pinned busy-thread launch:linger:a print:a")
    assert run.said == ["a = 1"]
    assert_not_replayed(run.kernels[0], "another thread")


def test_no_launch_is_replayed_while_a_thread_could_hide_a_write_to_managed_memory(cuda):
    run = profile(cuda, "alloc:m:managed alloc:a busy-thread launch:linger:a print:a")
    assert run.said == ["a = 1"]
    assert_not_replayed(run.kernels[0], "another thread")


def test_the_host_may_fill_pinned_memory_during_a_window(cuda):
    run = profile(
        cuda,
        "alloc:a alloc:p:pinned launch:increment:a write:p:7 launch:increment:a print:a print:p",
    )
    assert run.said == ["a = 2", "p = 7"]
    assert_replayed(run, 2)


@pytest.mark.parametrize("kind", ["pinned", "managed"])
def test_the_host_may_clear_what_a_launch_wrote(cuda, kind):
    # Under the counters, a real launch call returns only when its kernel has finished.
    cuda.environment["DOUBLE_EAGER"] = "1"
    run = profile(cuda, f"alloc:a:{kind} point:a launch:increment_indirect:a write:a:0 print:a")
    assert run.said == ["a = 0"]
    assert_not_replayed(run.kernels[0], kind)


def test_globals_are_found_while_the_driver_announces_another_thread_s_module(double):
    script = cuda_script("alloc:a launch:increment_global:a:3 print:counter")
    run = double.acu(*script, env={"DOUBLE_BUSY_LOADER": "1"})
    assert (run.status, run.said) == (0, ["counter = 3"]) and min(run.passes) > 1


def test_module_globals_are_restored_also_after_a_reload(cuda):
    bump = "launch:increment_global:a:3 print:counter"
    run = profile(cuda, f"alloc:a {bump} reload {bump}")
    assert run.said == ["counter = 3", "counter = 3"]
    assert_replayed(run, 6)


def test_printf_prints_once(cuda):
    run = profile(cuda, "alloc:a launch:shout:a launch:increment:a print:a")
    assert run.said == ["shout", "a = 2"]
    assert_first_pass_only(run.kernels[0], "printf")
    assert run.kernels[1].absences == ""
    assert "1 of 2 launches lack some values" in run.err


def test_later_launches_supply_the_passes_of_a_kernel_that_is_not_replayed(cuda):
    run = profile(cuda, "alloc:a" + " launch:shout:a launch:increment:a" * 9 + " print:a")
    assert run.said == ["shout"] * 9 + ["a = 18"]
    assert "from their repeats: not replayed, as it calls printf" in run.err
    assert [bool(kernel.built_from) for kernel in run.kernels] == [True, False] * 9
    assert {(kernel.absences, kernel[THREADS]) for kernel in run.kernels} == {("", 1024)}


def test_the_device_heap_ends_replay(cuda):
    run = profile(cuda, "alloc:a launch:increment:a launch:use_heap:a print:a")
    assert run.said == ["a = 2"]
    assert run.kernels[0].absences == ""
    assert_first_pass_only(run.kernels[1], "malloc")


def test_collectives_are_only_timed(cuda):
    run = profile(
        cuda,
        "alloc:a launch:increment:a launch:ncclDevKernel_Sum:a launch:increment:a print:a",
    )
    assert run.said == ["a = 3"]
    assert [kernel.name for kernel in run.kernels][1] == "ncclDevKernel_Sum"
    assert_first_pass_only(run.kernels[1], "communicates")
    assert run.kernels[2].absences == ""


def test_every_way_to_launch_replays_with_its_own_counters(cuda):
    styles = ["plain", "ex", "packed", "cooperative"]
    script = " ".join(
        f"alloc:{name}:device:{1024 * (i + 1)} style:{style} launch:increment:{name}"
        for i, (name, style) in enumerate(zip("abcd", styles))
    )
    run = profile(cuda, script + " print:a print:b print:c print:d")
    assert run.said == [f"{name} = 1" for name in "abcd"]
    assert_replayed(run, 4)
    assert [kernel[THREADS] for kernel in run.kernels] == [256, 512, 768, 1024]


def test_fills_and_copies_replay_in_order(cuda):
    run = profile(
        cuda,
        "alloc:a alloc:b launch:increment:a:2 copy:b:a fill:a:10 stream:1"
        " launch:increment:a launch:increment:b print:a print:b",
    )
    assert run.said == ["a = 11", "b = 3"]
    assert_replayed(run, 4)


def test_a_copy_to_pinned_memory_is_not_repeated(cuda):
    run = profile(
        cuda,
        "alloc:a alloc:p:pinned launch:increment:a copy:p:a launch:increment:a print:a print:p",
    )
    assert run.said == ["a = 2", "p = 1"]
    assert_replayed(run, 2)


def test_threads_and_streams(cuda):
    run = profile(cuda, "alloc:a alloc:b alloc:c threads:abc print:a print:b print:c")
    assert run.said == ["a = 10", "b = 10", "c = 10"]
    assert_replayed(run, 30)


@pytest.mark.parametrize("window", [1, 3])
def test_any_window_size_gives_the_same(cuda, window):
    run = profile(cuda, "alloc:a launch:increment:a:7 print:a", f"--replay-window={window}")
    assert run.said == ["a = 7"]
    assert_replayed(run, 7)


def test_a_refused_launch_is_not_reported(cuda):
    script = "alloc:a mislaunch:a sync launch:increment:a mislaunch:a launch:increment:a print:a"
    run = profile(cuda, script)
    assert run.said == cuda.run(*cuda_script(script)).said
    assert_replayed(run, 2)


def test_lowering_a_shared_memory_limit_spares_earlier_launches(cuda):
    run = profile(
        cuda, "alloc:a shared:60000 launch:increment:a shared:16 launch:increment:a print:a"
    )
    assert run.said == ["a = 2"]
    assert_replayed(run, 2)


def test_freeing_and_resetting_close_the_window(cuda):
    run = profile(
        cuda,
        "alloc:a launch:increment:a free:a alloc:a launch:increment:a reset"
        " alloc:a launch:increment:a print:a",
    )
    assert run.said == ["a = 1"]
    assert_replayed(run, 3)


@pytest.mark.parametrize("ending", ["", "destroy:1", "context:0 destroy:1", "destroy:0"])
def test_contexts_alternate_and_end_under_the_default_passes(cuda, ending):
    turn = "context:0 launch:increment:a print:a context:1 launch:increment:b print:b"
    run = cuda.acu(*cuda_script(f"alloc:a context:1 alloc:b {turn} {turn} {ending}"))
    assert (run.status, run.said) == (0, ["a = 1", "b = 1", "a = 2", "b = 2"])
    assert_replayed(run, 4)


@pytest.mark.parametrize("kernel", ["increment", "increment_indirect", "increment_hidden"])
def test_the_memory_of_another_context_on_the_device_is_restored(cuda, kernel):
    run = profile(cuda, f"alloc:a point:a sync context:1 launch:{kernel}:a print:a")
    assert run.said == ["a = 1"]
    assert_replayed(run, 1)


def test_a_context_ends_after_cupti_has_left(cuda):
    script = "context:1 alloc:a launch:increment:a sync sleep:300 sync print:a destroy:1"
    run = cuda.acu("-c1", "--kill=no", *cuda_script(script))
    assert (run.status, run.said) == (0, ["a = 1"])


def test_a_context_follows_one_that_has_ended(cuda):
    run = cuda.acu(*cuda_script("context:1 alloc:a launch:increment:a print:a destroy:1 " * 2))
    assert (run.status, run.said) == (0, ["a = 1", "a = 1"])
    assert_replayed(run, 2)


def test_threads_with_a_context_each(cuda):
    run = cuda.acu(*cuda_script("threads:ab:own"))
    assert (run.status, sorted(run.said)) == (0, ["a = 10", "b = 10"])
    # So small a kernel may look nothing up in a cache, and then has no hit rate.
    assert len(run.kernels) == 20 and min(run.passes) > 1
    assert all(kernel["Compute (CU) Throughput"] > 0 for kernel in run.kernels)


def test_work_that_waits_for_the_host_does_not_hang(cuda):
    run = profile(
        cuda,
        "alloc:a sync hold stream:1 launch:increment:a:2 release sync launch:increment:a print:a",
    )
    assert run.said == ["a = 3"]
    assert_first_pass_only(run.kernels[0], "earlier work")
    assert run.kernels[2].absences == ""


def test_profiler_start_and_stop(cuda):
    run = profile(
        cuda,
        "alloc:a launch:increment:a profiler:start launch:advance:a:2 profiler:stop"
        " launch:increment:a profiler:start launch:advance:a profiler:stop print:a",
        "--profile-from-start=off",
    )
    assert run.said == ["a = 5"]
    assert_replayed(run, 3)
    assert {kernel.name for kernel in run.kernels} == {
        "void sample::advance<unsigned int, 1>(unsigned int*, unsigned long)"
    }


def test_exit_without_a_sync_keeps_the_last_window(cuda):
    assert_replayed(profile(cuda, "alloc:a launch:increment:a:3"), 3)


def test_a_fault_reaches_the_program(cuda):
    run = profile(cuda, "alloc:a launch:increment:a sync launch:fault:a sync")
    assert run.said == ["sync failed"]
    assert run.kernels[0].absences == ""


def test_processes_take_turns_on_the_counters(cuda):
    one = " ".join(map(str, cuda_script("alloc:a" + " launch:increment:a:2 sync" * 3 + " print:a")))
    run = cuda.acu("--metrics", METRICS, "sh", "-c", f"{one} & {one} & wait")
    assert run.said == ["a = 6", "a = 6"]
    assert_replayed(run, 12)


def test_a_crash_keeps_what_had_finished(cuda):
    script = f"alloc:a launch:increment:a:2 sync launch:increment:a raise:{signal.SIGKILL:d}"
    run = cuda.acu("--metrics", METRICS, "-o", "r", *cuda_script(script))
    assert run.status == -signal.SIGKILL
    report = cuda.acu("--import", "r.acurep")
    assert [kernel.absences for kernel in report.kernels[:2]] == ["", ""]
    assert "the process ended before" in report.kernels[2].absences
    assert "is partial: the program was ended by signal 9" in report.err


@pytest.mark.parametrize("style", ["plain", "ex"])
def test_threads_run_on_while_cupti_leaves_after_the_count(cuda, style):
    script = "alloc:a alloc:b alloc:c launch:advance:a sync sleep:300" + " threads:abc" * 20
    run = profile(cuda, f"style:{style} {script} print:a print:b", "-c1", "--kill=no")
    assert run.said == ["a = 201", "b = 200"]
    assert_replayed(run, 1)


def test_the_target_outlives_acu_with_a_window_open(cuda):
    script = "alloc:a launch:increment:a sync launch:increment:a wait launch:increment:a print:a"
    process = cuda.start(ACU, "--metrics", METRICS, "-o", "r", *cuda_script(script))
    assert process.stdout.readline().startswith("waiting")
    process.kill()
    assert finish(process, "\n").said == ["a = 3"]
    report = cuda.acu("--import", "r.acurep")
    assert report.kernels[0].absences == ""
    assert "is partial" in report.err
