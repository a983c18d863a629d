"""Starts parallel jobs on this machine alone."""

import os
import shutil
import subprocess

from harness import WORKLOADS

# Nothing but loopback and shared memory, which also spares the search for a fast network.
OPEN_MPI_SETTINGS = {
    "plm": "isolated",
    "oob_tcp_if_include": "lo",
    "pml": "ob1",
    "btl": "self,vader",
}
WITHOUT_MPI = """size=$1; shift
for rank in $(seq 0 $((size - 1))); do PMI_RANK=$rank PMI_SIZE=$size "$@" & done; wait"""


def mpirun(size):
    settings = [word for pair in OPEN_MPI_SETTINGS.items() for word in ("--mca", *pair)]
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    return ["mpirun", *as_root, "--oversubscribe", "--bind-to", "none", *settings, "-np", size]


def has_open_mpi():
    """Whether mpirun takes our settings, and starts programs that find the library."""
    trial = [*map(str, mpirun(1)), "ldd", WORKLOADS / "ring-mpi"]
    return (
        shutil.which("mpirun")
        and b"libmpi.so.40 => /" in subprocess.run(trial, capture_output=True).stdout
    )


class Ring:
    """The job of workloads/ring.c. Where Open MPI is missing, a shell and pipes stand in."""

    def __init__(self, size, rounds, with_mpi):
        self.size, self.rounds = size, rounds
        self.launcher = mpirun(size) if with_mpi else ["sh", "-c", WITHOUT_MPI, "sh", size]
        name = "ring-mpi" if with_mpi else "ring-pipes"
        self.program = [WORKLOADS / name, WORKLOADS / "kernels.cubin", rounds]

    def value(self, rank, rounds):
        return 100 * ((rank - rounds) % self.size) + rounds

    @property
    def output(self):
        return [f"rank {rank} has {self.value(rank, self.rounds)}" for rank in range(self.size)]
