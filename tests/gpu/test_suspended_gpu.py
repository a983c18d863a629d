"""Ctrl-Z in the middle of a replay leaves the counters to others, and costs the job nothing."""

import os
import signal

from harness import ACU, WORKLOADS, finish
from profiles import INSTRUCTIONS, METRICS, profile, read_records
from service import process_status, wait_until

LAUNCHES = 1000


def test_alone_ctrl_z_gives_the_counters_to_another_user(cuda, serve):
    service = serve(cuda)
    alice, bob = service.user(1001), service.user(1002)
    command = ["--log-file=log", "-o", "r", WORKLOADS / "synced", LAUNCHES]
    job = alice.start(ACU, *command, process_group=0)
    for _ in range(2):
        wait_until(lambda: service.states("leases") == ["holds"])
        os.killpg(job.pid, signal.SIGTSTP)
        wait_until(lambda: process_status(job.pid)["State"].startswith("T"))
        assert service.states("leases") == []
        other = profile(bob, METRICS, "-k", "accumulate", WORKLOADS / "accumulate", 1, 0)
        assert [record[INSTRUCTIONS] for record in other.records] == [12_582_912]
        assert "waits for" not in other.run.err
        os.killpg(job.pid, signal.SIGCONT)
    run = finish(job)
    assert run.status == 0 and f"result {LAUNCHES}" in run.out, run.err
    records, is_partial = read_records(alice, print_records=False)
    assert (len(records), is_partial) == (LAUNCHES, False)
    assert all(record.has_all_passes for record in records)
