"""Sessions queue for memory, stay within their jobs, and can be listed and ended."""

import json
import os
import signal
from pathlib import Path

import pytest
from cgroups import MOUNTS, Group, groups_of
from harness import ACU, cuda_script, finish, needs_plain_build
from holding import ALICE, BOB, METRICS, THREE, hold, inputs
from monitored import LISTEN
from replay_checks import INPUT
from service import process_status, wait_until, with_device_node

ROOM_FOR_ONE = "[limits]\nmemory-mib = 200\n"
CAROL = 61003


def ranks(count):
    return [
        {"OMPI_COMM_WORLD_RANK": str(x), "OMPI_COMM_WORLD_SIZE": str(count)} for x in range(count)
    ]


def queue(user, *options, **environment):
    process = user.start(ACU, METRICS, *options, *THREE, env=environment)
    assert "Waiting for other sessions to end" in process.stderr.readline()
    return process


@needs_plain_build
def test_sessions_queue_for_memory_and_users_without_one_go_first(double, serve):
    service = serve(double, LISTEN + ROOM_FOR_ONE + "idle-seconds = 1")
    first, _ = hold(service.user(ALICE))
    second, bobs = queue(service.user(ALICE)), queue(service.user(BOB))
    assert service.states() == ["running", "queued", "queued"]
    assert service.metrics().value("acud_sessions_queued") == 2
    small = service.user(CAROL).acu("--trace", *THREE)
    assert small.status == 0 and "Waiting" not in small.err

    service.reload(LISTEN + "[limits]\nmemory-mib = 300")
    assert inputs(finish(bobs)) == [0, 1, 2] and service.states()[:2] == ["running", "queued"]
    assert (inputs(finish(first, "\n")), inputs(finish(second))) == ([0, 1], [0, 1, 2])


@needs_plain_build
def test_ranks_run_together_within_their_job_s_memory(double, serve):
    service = serve(double)
    script = cuda_script("alloc:a launch:increment:a sync wait")
    with Group("memory") as job:
        job.limit_memory(800)
        alice = service.user(ALICE)
        alice.prefix = job.prefix
        started = [alice.start(ACU, METRICS, *script, env=rank) for rank in ranks(8)]
        assert all(process.stdout.readline().startswith("waiting") for process in started)
        assert [inputs(finish(process, "\n")) for process in started] == [[0]] * 8
        assert job.peak_mebibytes() < 700


@needs_plain_build
def test_a_rank_without_room_runs_unprofiled_and_leaves_room_for_others(double, serve):
    service = serve(double, "[limits]\nmemory-mib = 300\n")
    first, second = ranks(2)
    holder, _ = hold(service.user(ALICE), env=first)
    run = service.user(ALICE).acu(METRICS, *THREE, env=second)
    assert (run.status, run.out) == (0, "a = 3\n") and "no room for another rank" in run.err
    assert "Waiting for other" not in service.user(BOB).acu(METRICS, *THREE).err
    assert inputs(finish(holder, "\n")) == [0, 1]


@needs_plain_build
def test_a_worker_gives_back_most_of_the_catalogues_memory(double, serve):
    service = serve(double)
    process, _ = hold(service.user(ALICE))
    memory = process_status(service.workers(ALICE)[0])
    assert int(memory["RssAnon"].split()[0]) < 48 << 10
    assert inputs(finish(process, "\n")) == [0, 1]


@needs_plain_build
def test_a_worker_counts_against_its_job_whose_limit_makes_a_queue(double, serve):
    service = serve(double)
    with Group("memory") as job, Group("") as scope:
        job.limit_memory(300)
        alice = service.user(ALICE)
        alice.prefix = [*job.prefix, *scope.prefix] if job.controller else job.prefix
        first, target = hold(alice)
        ours, theirs = groups_of(service.workers(ALICE)[0]), groups_of(target)
        assert (ours[""], ours[job.controller]) == (theirs[""], job.path)
        assert job.peak_mebibytes() > 100

        second = queue(alice)
        assert inputs(service.user(BOB).acu(METRICS, *THREE)) == [0, 1, 2]
        assert (inputs(finish(first, "\n")), inputs(finish(second))) == ([0, 1], [0, 1, 2])


def test_a_job_gets_nothing_of_a_device_that_it_may_not_open(double, serve):
    configuration = LISTEN + "[access]\nclocks = *"
    service = serve(double, configuration, prefix=with_device_node(0o666, minor=7))
    with Group("devices") as job:
        job.write("devices.deny", "c 1:7 rwm")
        inside, outside = service.user(ALICE), service.user(BOB)
        inside.prefix = job.prefix
        run = inside.acu(METRICS, "--clock-control=base", *THREE)
        assert run.said == ["a = 3"] and not any(INPUT in x.values for x in run.kernels)
        assert "no counters of a device" in run.err and "may not open the device" in run.err
        assert "granted the lease" not in service.log

        reset = "--clock-control=reset"
        assert "may not open" in inside.acu(reset, "--devices=1").error
        assert "device 1" not in inside.acu(reset).err and "device 1" in outside.acu(reset).err
        assert inputs(outside.acu(METRICS, *THREE)) == [0, 1, 2]


def with_read_only_groups():
    script = f"""for mount in $(findmnt -Rnlo TARGET {MOUNTS}); do
        mount -o remount,bind,ro "$mount"; done; exec "$@"
    """
    return ["unshare", "--mount", "sh", "-ec", script, "sh"]


@pytest.mark.parametrize("obstacle", ["read-only", "namespace", "pids"])
def test_a_worker_that_cannot_join_its_job_gets_no_device(double, serve, obstacle):
    with Group("") as home, Group("") as job:
        prefix = {
            "read-only": with_read_only_groups(),
            "namespace": [*home.prefix, "unshare", "--cgroup"],
            "pids": ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"],
        }[obstacle]
        service = serve(double, "[access]\nclocks = *\ndevice-counters = *", prefix=prefix)
        alice = service.user(ALICE)
        alice.prefix = job.prefix
        for route in "context", "device":
            run = alice.acu(METRICS, f"--counter-access={route}", "--clock-control=base", *THREE)
            assert run.said == ["a = 3"] and not any(INPUT in x.values for x in run.kernels)
            assert "could not join this job's control groups" in run.err
        assert "could not join" in alice.acu("--clock-control=reset", "--devices=1").error
        assert "stays outside its job" in service.log and "granted the lease" not in service.log
        assert "increment" in alice.acu("--trace", *THREE).out
        service.process.kill()
        service.process.wait()


@needs_plain_build
@pytest.mark.parametrize("limit", ["memory.max", "memory.high"])
def test_the_limits_of_version_2_make_a_queue_but_cached_files_do_not(double, serve, limit):
    """The files are made up, as a kernel gives its memory controller to only one version."""
    script = f'mount -t tmpfs groups {MOUNTS}; touch {MOUNTS}/cgroup.procs; exec "$@"'
    service = serve(double, prefix=["unshare", "--mount", "sh", "-ec", script, "sh"])
    mounts, own = Path(f"/proc/{service.process.pid}/root{MOUNTS}"), groups_of("self")
    folder = mounts / ("memory" + own["memory"] if "memory" in own else own[""][1:])
    folder.mkdir(parents=True, exist_ok=True)

    def write(cached):
        kinds = f"anon 1\nfile {cached}\ninactive_file {cached // 2}\nactive_file {cached // 2}\n"
        files = {"memory.max": "max", "memory.high": "max", limit: 1000 << 20}
        for name, text in {**files, "memory.current": 900 << 20, "memory.stat": kinds}.items():
            (folder / "new").write_text(f"{text}\n")
            (folder / "new").rename(folder / name)

    write(cached=0)
    first, _ = hold(service.user(ALICE))
    second = queue(service.user(BOB))
    write(cached=400 << 20)
    assert (inputs(finish(second)), inputs(finish(first, "\n"))) == ([0, 1, 2], [0, 1])


def test_status_as_json_keeps_others_commands_private(double, serve):
    service = serve(double)
    process, _ = hold(service.user(ALICE), 'say:"é')
    wait_until(lambda: service.status()["sessions"][0]["memory_bytes"])
    roots = service.status()
    bobs = json.loads(service.user(BOB).acu("--status", "--json").out)
    assert roots["service"]["socket"] == str(service.socket)
    assert roots["service"]["rights"] == dict(profile=True, device_counters=False, clocks=False)
    for status, pid, is_shown in (roots, process.pid, True), (bobs, None, False):
        (session,) = status["sessions"]
        assert (session["id"], session["uid"], session["pid"]) == (1, ALICE, pid)
        assert session["command"].endswith('say:"é') if is_shown else session["command"] is None
    finish(process, "\n")

    alone = json.loads(double.acu("--status", "--json").out)
    assert (alone["service"], alone["sessions"], alone["leases"]) == (None, [], [])


def test_root_or_its_user_ends_a_session_and_the_program_runs_on(double, serve):
    service = serve(double)
    for ender, words in (0, "an administrator ran"), (ALICE, "its user ran"):
        process, _ = hold(service.user(ALICE))
        option = f"--end-session={service.status()['sessions'][0]['id']}"
        assert "Only root" in service.user(BOB).acu(option).error
        assert service.user(ender).acu(option).status == 0
        wait_until(lambda: not os.listdir(service.sessions))
        run = finish(process, "\n")
        assert run.said == ["a = 2"] and f"{words} acu --end-session" in run.err
        assert len(run.kernels) == 1
        assert "no such session" in service.user(0).acu(option).error
    assert "no session to end" in double.acu("--end-session=1").error


@needs_plain_build
def test_a_caller_that_is_stopped_in_the_queue_is_passed_over(double, serve):
    service = serve(double, ROOM_FOR_ONE)
    first, _ = hold(service.user(ALICE))
    stopped, last = queue(service.user(BOB)), queue(service.user(CAROL))
    stopped.send_signal(signal.SIGSTOP)
    try:
        finish(first, "\n")
        assert inputs(finish(last)) == [0, 1, 2]
    finally:
        stopped.send_signal(signal.SIGCONT)
    assert inputs(finish(stopped)) == [0, 1, 2]


@needs_plain_build
def test_the_timeout_holds_in_the_queue_and_a_query_says_that_it_waits(double, serve):
    service = serve(double, ROOM_FOR_ONE)
    first, _ = hold(service.user(ALICE))
    run = service.user(BOB).acu(METRICS, "--timeout=1", *THREE)
    assert (run.status, run.out) == (124, "") and "the program was not run" in run.error
    query = service.user(BOB).start(ACU, "--query-metrics", "--section=Occupancy")
    assert "Waiting for other sessions" in query.stderr.readline()
    finish(first, "\n")
    assert finish(query).status == 0


@needs_plain_build
def test_the_sessions_of_an_earlier_acud_count(double, serve):
    service = serve(double, ROOM_FOR_ONE)
    first, _ = hold(service.user(ALICE))
    second, old = queue(service.user(BOB)), service.process
    old.terminate()
    wait_until(lambda: "sessions that run on" in service.log)
    service.start()
    third = queue(service.user(CAROL))
    finish(first, "\n")
    assert finish(second).status == finish(third).status == old.wait() == 0
