"""Control groups below the test's own, in which a job or a service can be confined."""

import contextlib
import itertools
import os
import time
from pathlib import Path

import pytest

MOUNTS = Path("/sys/fs/cgroup")
NUMBERS = itertools.count()


def groups_of(pid):
    """By controller, with "" for version 2."""
    lines = [line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines()]
    return {name: path for _, names, path in lines for name in names.split(",")}


class Group:
    def __init__(self, controller):
        own = groups_of("self")
        self.controller = controller if controller in own else ""
        mount = MOUNTS / (self.controller or ("unified" if (MOUNTS / "unified").exists() else ""))
        self.path = f"{own[self.controller].rstrip('/')}/acu-job.{os.getpid()}.{next(NUMBERS)}"
        self.folder = mount / self.path[1:]
        self.wanted = controller

    def __enter__(self):
        try:
            self.folder.mkdir()
        except OSError:
            pytest.skip("cannot make a control group")
        if self.wanted != self.controller and not any(self.folder.glob(f"{self.wanted}.max")):
            self.folder.rmdir()
            pytest.skip(f"needs the {self.wanted} controller")
        return self

    def __exit__(self, *exception):
        for _ in range(500):
            with contextlib.suppress(OSError):
                return self.folder.rmdir()
            time.sleep(0.01)

    def write(self, name, value):
        (self.folder / name).write_text(str(value))

    def limit_memory(self, mebibytes):
        self.write("memory.limit_in_bytes" if self.controller else "memory.max", mebibytes << 20)

    def peak_mebibytes(self):
        name = "memory.max_usage_in_bytes" if self.controller else "memory.peak"
        return int((self.folder / name).read_text()) >> 20

    @property
    def prefix(self):
        """Runs a command inside. It takes root."""
        return ["sh", "-c", 'echo 0 >"$0" && exec "$@"', self.folder / "cgroup.procs"]
