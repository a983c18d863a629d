"""Starts acud as a service, as root, and runs acu against it as any user.

    service = serve(double, "[access]\\ndevice-counters = 1001")
    run = service.user(1001).acu(*cuda_script("alloc:a launch:increment:a"))
"""

import atexit
import contextlib
import functools
import json
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import ACU, BUILD, DOUBLES, TESTS, TIMEOUT, Machine
from scrapes import Metrics, fetch

ACUD = BUILD / "daemon/acud"
DEVICE_NODE = "/dev/nvidia201"
GREETING = b"\0SP\0\0\x10\0\0"
SUPPRESSIONS = TESTS / "foreign-leaks.txt"
PARTS = "client/acu daemon/acud agent/*.so lib/* sections/* tests/doubles/**/* tests/workloads/*"


def wait_until(condition):
    """Returns its first true value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def skip_unless(reason, *command):
    if subprocess.run(["sh", "-c", '"$@"', "sh", *command], capture_output=True).returncode:
        pytest.skip(reason)


def with_device_node(mode, minor):
    """Runs a command with a /dev of its own, where the double's node is a memory device."""
    script = f"""mount -t tmpfs nodes /dev; mknod -m 666 /dev/null c 1 3
        mknod -m {mode:o} {DEVICE_NODE} c 1 {minor}; exec "$@"
    """
    prefix = ["unshare", "--mount", "sh", "-ec", script, "sh"]
    skip_unless("needs a /dev of its own", *prefix, "head", "-c0", DEVICE_NODE)
    return prefix


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def frame(body):
    return b"\1" + len(body).to_bytes(8, "big") + body


def read_to_end(connection):
    received = b""
    with connection, contextlib.suppress(ConnectionResetError):
        while chunk := connection.recv(1 << 16):
            received += chunk
    return received


def public_folder():
    """Short enough for a socket's path, and open to every user, unlike pytest's own."""
    folder = Path(tempfile.mkdtemp(prefix="acu-", dir="/tmp"))
    folder.chmod(0o755)
    return folder


def private_libraries():
    """The real CUPTI that its double needs, if that was fetched to where only root can look."""
    listing = subprocess.check_output(["ldd", DOUBLES / "libcupti-double.so"], text=True)
    cupti = Path(re.search(r"libcupti\.so\.\d+ => (.*) \(", listing)[1])
    if all(folder.stat().st_mode & stat.S_IXOTH for folder in cupti.resolve().parents):
        return []
    return [cupti, *cupti.parent.glob("libnvperf_*.so")]


@functools.cache
def public_build():
    """The checkout may lie where only root can look."""
    folder = public_folder()
    atexit.register(shutil.rmtree, folder)
    for part in PARTS.split():
        for file in BUILD.glob(part):
            if file.is_file() and file.suffix not in (".o", ".a"):
                copy = folder / file.relative_to(BUILD)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
    for library in private_libraries() if DOUBLES.exists() else []:
        shutil.copy(library, folder / DOUBLES.relative_to(BUILD))
    shutil.copy(SUPPRESSIONS, folder)
    for path in folder.rglob("*"):
        path.chmod(0o755)
    return folder


def public(word):
    """Any text, with its paths into the build turned to the public copy."""
    text = str(word).replace(str(SUPPRESSIONS), f"{public_build()}/{SUPPRESSIONS.name}")
    return text.replace(f"{BUILD}/", f"{public_build()}/")


class User(Machine):
    """Runs commands under a uid, which needs no account, in a folder that it owns."""

    def __init__(self, folder, environment, uid, groups):
        folder.mkdir(exist_ok=True)
        os.chown(folder, uid, uid)
        own = {"HOME": folder, "POCL_CACHE_DIR": folder / "pocl", "XDG_STATE_HOME": folder}
        super().__init__(folder, **{**environment, **own})
        self.uid = uid
        self.identity = {"user": uid, "group": uid, "extra_groups": list(groups)}
        # A command that root runs before it becomes the user.
        self.prefix = []

    def start(self, *command, **options):
        if not self.prefix:
            return super().start(*map(public, command), **{**self.identity, **options})
        become = ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        return super().start(*map(public, [*self.prefix, *become, *command]), **options)


class Service:
    """With the devices of `machine`. Further variables go to acud and its users alike."""

    def __init__(self, machine, configuration="", prefix=(), **environment):
        self.folder = public_folder()
        self.socket = self.folder / "acud.sock"
        self.sessions = self.folder / "acud.sock.d"
        self.configuration = self.folder / "acud.conf"
        self.configuration.write_text(configuration)
        # For files that the doubles of several users write.
        self.shared = self.folder / "shared"
        self.shared.mkdir()
        self.shared.chmod(0o777)

        merged = {**machine.environment, **environment, "ACU_SOCKET": self.socket}
        if "DOUBLE_COUNTER_LOCK" in merged:
            merged["DOUBLE_COUNTER_LOCK"] = lock = self.shared / "counters"
            lock.touch()
            lock.chmod(0o666)
        self.has_doubles = str(merged.get("LD_LIBRARY_PATH")).startswith(str(DOUBLES))
        self.environment = {name: public(value) for name, value in merged.items()}
        self.log_file = self.folder / "log"
        self.log_file.touch()
        self.process = None
        self.prefix = prefix

    def command(self, *options):
        files = ["--config", self.configuration, "--state", self.folder / "state"]
        return [public(word) for word in [ACUD, "--socket", self.socket, *files, *options]]

    def start(self, prefix=(), **options):
        """Also after a kill, with the same folders."""
        check = subprocess.run(self.command("--check-config"), capture_output=True, text=True)
        assert check.returncode == 0, check.stderr
        assert self.has_doubles or "clocks = none" in check.stdout, "real clocks are off limits"

        starts = self.log.count("is listening")
        with open(self.log_file, "a") as log:
            self.process = subprocess.Popen(
                [*self.prefix, *prefix, *self.command()],
                env=self.environment,
                stderr=log,
                **options,
            )
        wait_until(lambda: self.log.count("is listening") > starts or self.process.poll())
        assert self.process.poll() is None, self.log

    def reload(self, configuration):
        self.configuration.write_text(configuration)
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        """Ends its sessions too. Returns its exit status."""
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(TIMEOUT)
        finally:
            self.process.kill()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        was_running = self.process.poll() is None
        status, log = self.stop(), self.log
        shutil.rmtree(self.folder)
        assert not re.search("Sanitizer|runtime error:|CRITICAL", log), log
        assert status == 0 or not was_running, log

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def address(self):
        """Of its exporter."""
        host, port = re.findall(r"metrics are at http://(.*):(\d+)/", self.log)[-1]
        return host, int(port)

    def metrics(self):
        return Metrics(fetch(self.address, "/metrics"))

    def user(self, uid, groups=()):
        return User(self.folder / str(uid), self.environment, uid, groups)

    def status(self):
        return json.loads(self.user(0).run(ACU, "--status", "--json").out)

    def states(self, part="sessions"):
        return [item["state"] for item in self.status()[part]]

    def user_with_own_counters(self, uid):
        """Shares the lease, but does not block the double's counters while stopped."""
        user = self.user(uid)
        user.environment["DOUBLE_COUNTER_LOCK"] += f"-{uid}"
        return user

    def connect(self, uid, path=None):
        """A bare connection, which the kernel ascribes to that user."""
        connection = socket.socket(socket.AF_UNIX)
        os.seteuid(uid)
        try:
            connection.connect(str(path or self.socket))
        except OSError:
            connection.close()
            raise
        finally:
            os.seteuid(0)
        connection.settimeout(TIMEOUT)
        return connection

    def children(self, name, *conditions):
        command = ["pgrep", "-P", str(self.process.pid), *conditions, "-x", name]
        return [int(pid) for pid in subprocess.run(command, capture_output=True).stdout.split()]

    def workers(self, uid):
        return self.children("acud-worker", f"--uid={uid}")

    def wait_until_idle(self):
        wait_until(lambda: not os.listdir(self.sessions))

    def footprint(self):
        """The monitor's descriptors and its own resident kilobytes, once it is idle."""
        self.wait_until_idle()
        # Its lease queues go a moment after their last claim.
        time.sleep(0.1)
        kilobytes = process_status(self.process.pid)["RssAnon"].split()[0]
        return len(os.listdir(f"/proc/{self.process.pid}/fd")), int(kilobytes)
