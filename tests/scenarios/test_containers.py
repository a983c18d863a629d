"""acu in a container, which has the service's socket and nothing else of the host's."""

import json
import re
import shlex

import pytest
from harness import ACU, cuda_script, finish, opencl_script
from holding import ALICE, BOB, METRICS, THREE, hold, inputs
from monitored import LISTEN
from service import GREETING, public, public_build, skip_unless

ROOTLESS = ["unshare", "--user", "--map-current-user"]
OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc"]
IMAGE = "/mnt/image"
SOCKET = "/mnt/acud.sock"


@pytest.fixture(autouse=True)
def namespaces():
    user = ["setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups"]
    skip_unless("needs namespaces", *OWN_PIDS, *user, *ROOTLESS, "true")


class Container:
    """It has its own pids and /tmp, and the build under another prefix."""

    def __init__(self, service, uid):
        self.user = service.user(uid)
        mounts = f"""mount -t tmpfs image /mnt; mkdir {IMAGE} /mnt/home /mnt/device; touch {SOCKET}
            mount --bind {service.shared} /mnt/device
            mount --bind {public_build()} {IMAGE}; mount --bind {service.socket} {SOCKET}
            mount --bind . /mnt/home; cd /mnt/home; mount -t tmpfs own /tmp; exec "$@"
        """
        self.user.prefix = [*OWN_PIDS, "sh", "-ec", mounts, "sh"]
        self.environment = {
            **{name: self.moved(value) for name, value in self.user.environment.items()},
            "ACU_SOCKET": SOCKET,
            "DOUBLE_COUNTER_LOCK": "/mnt/device/counters",
            "POCL_CACHE_DIR": "/mnt/home/pocl",
            "TMPDIR": "/tmp",
        }
        self.user.environment = {}

    @staticmethod
    def moved(word):
        return public(word).replace(str(public_build()), IMAGE)

    def start(self, *command, **changes):
        variables = [f"{k}={v}" for k, v in {**self.environment, **changes}.items()]
        return self.user.start("env", *variables, *ROOTLESS, *map(self.moved, command))

    def acu(self, *arguments, **changes):
        return finish(self.start(ACU, *arguments, **changes))


def test_a_user_namespace_does_not_hide_that_the_service_is_roots(double, serve):
    service = serve(double, LISTEN)
    alice = service.user(ALICE)
    assert inputs(alice.run(*ROOTLESS, ACU, METRICS, *THREE)) == [0, 1, 2]
    assert inputs(alice.run("unshare", "-Ur", ACU, METRICS, *THREE)) == [0, 1, 2]
    assert alice.run(*ROOTLESS, ACU, "--monitor", *THREE).err == ""
    assert service.metrics().value("acu_kernel_dispatches_total") == 3


@pytest.mark.parametrize("prefix", [ROOTLESS, ["unshare", "--user"], [*ROOTLESS, *OWN_PIDS[1:]]])
def test_an_ordinary_users_socket_is_not_trusted_there(double, serve, prefix):
    service = serve(double)
    path = service.shared / "stranger.sock"
    server = f"""import socket
listener = socket.socket(socket.AF_UNIX)
listener.bind({str(path)!r})
listener.listen()
print(flush=True)
connection = listener.accept()[0]
connection.send({GREETING!r})
input()"""
    stranger = service.user(BOB).start("/usr/bin/python3", "-c", server, umask=0)
    stranger.stdout.readline()
    run = service.user(ALICE).run(*prefix, ACU, "--status", env={"ACU_SOCKET": str(path)})
    assert "neither root nor you" in run.error
    finish(stranger, "\n")


def test_the_socket_file_is_enough_and_the_image_brings_the_rest(double, serve):
    service = serve(double, LISTEN)
    container = Container(service, ALICE)
    run = container.acu(METRICS, "--launch-skip=1", *THREE)
    assert inputs(run) == [1, 2] and "WARNING" not in run.err
    assert "increment" in container.acu("--trace", *THREE).out
    assert container.acu("--monitor", *THREE).err == ""
    assert service.metrics().value("acu_kernel_dispatches_total") == 3
    assert container.acu("sh", "-c", "echo $CUDA_INJECTION64_PATH").out.startswith(IMAGE)

    doctor = container.acu("--doctor")
    assert f"{IMAGE}/agent/libacu-agent.so" in doctor.out and "is not here" not in doctor.out
    assert "is not here, and" in container.acu("--doctor", ACU_CUPTI_LIBRARY="/none.so").out


def test_the_cpu_is_counted_for_a_program_in_a_container(pocl, serve):
    container = Container(serve(pocl), ALICE)
    run = container.acu("--section=CpuCounters", *opencl_script("launch:increment:64:64:2 sync"))
    assert len(run.kernels) == 2 and run.kernels[1]["CPU Time"] > 0, run.out + run.err


def test_pids_are_those_that_the_user_sees(double, serve):
    service = serve(double)
    neighbour, outsider = hold(service.user(ALICE))
    container = Container(service, ALICE)
    program = shlex.join(map(str, cuda_script("alloc:a launch:increment:a wait")))
    job = f"{ACU} --status --json >status; exec {program}"
    run = container.acu("-o", "r", METRICS, "sh", "-c", job)
    pid = int(run.out.split()[1])
    assert pid < 100 and f"Connected to process {pid} " in run.err
    assert "one outside this container" in run.err and str(outsider) not in run.err
    assert re.findall(r"^\[(\d+)\] ", container.acu("-i", "r").out, re.M) == [str(pid)]
    sessions = json.loads((container.user.folder / "status").read_text())["sessions"]
    assert [session["pid"] for session in sessions] == [None, 1]
    finish(neighbour, "\n")
