"""acu --doctor, on machines with each fault that it knows."""

import fcntl
import re
import shutil
import signal
import socket

import pytest
from checkups import checkup, read_findings
from harness import ACU, DOUBLES, Machine, cuda_script, finish
from service import DEVICE_NODE, with_device_node

ADMINISTRATORS_ONLY = {"DOUBLE_FAULT": "admin_only"}


def test_a_sound_machine(double):
    findings = checkup(double)
    assert not findings.problems
    assert findings.fine["driver"].endswith("with 1 GPU")
    assert str(DOUBLES / "libcupti-double.so") in findings.fine["CUPTI"]
    assert (
        findings.fine["counters"]
        == "[1] Double A: they are free, and counted the 256 threads of a trial kernel"
    )
    assert "no service" in findings.fine["acud"] and "has layers" in findings.fine["opencl"]


@pytest.mark.parametrize(
    "variable, value, subject, cause, fix",
    [
        ("DOUBLE_INIT_RESULT", "100", "driver", "no GPU", "CUDA_VISIBLE_DEVICES"),
        ("DOUBLE_INIT_RESULT", "803", "driver", "differ in version", "Restart"),
        ("DOUBLE_INIT_RESULT", "304", "driver", "CUDA error 304", "/dev/nvidia-uvm"),
        ("DOUBLE_INIT_RESULT", "crash", "devices", "crashed", "kernel's log"),
        ("DOUBLE_DRIVER_VERSION", "12080", "CUPTI", "newer than the driver", "ACU_CUPTI_LIBRARY"),
        ("ACU_CUPTI_LIBRARY", "/no\x1bne", "cuda", r"/no\x1bne, which is not", "CUDA toolkit"),
        ("ACU_CUPTI_LIBRARY", DOUBLES / "libppu-cupti.so", "CUPTI", "too old", "12.6"),
        (
            "ACU_CUPTI_LIBRARY",
            DOUBLES / "libcupti-without-counters.so",
            "counters",
            "lacks",
            "12.6",
        ),
        ("DOUBLE_FAILING", "acu_trial:1", "counters", "no value for a trial kernel", "12.6"),
        ("DOUBLE_CHIP", "XY999", "counters", "does not know chip 'XY999'", "knows this GPU"),
        ("DOUBLE_FAULT", "privilege", "counters", "administrators", "ToAdminUsers=0"),
    ],
)
def test_each_fault_is_named_with_its_fix(double, variable, value, subject, cause, fix):
    (problem,) = checkup(double, env={variable: str(value)}).problems
    assert problem.subject == subject and cause in problem.text and fix in problem.fix


def test_a_machine_with_nothing_to_profile(tmp_path):
    findings = checkup(Machine(tmp_path, OCL_ICD_VENDORS=tmp_path))
    if "driver" in findings.fine:
        pytest.skip("this machine has a GPU")
    assert [problem.subject for problem in findings.problems] == ["ppu", "cuda", "opencl"]


def test_an_installation_that_lacks_parts(double):
    (double.folder / "bin").mkdir()
    run = double.run(shutil.copy(ACU, double.folder / "bin"), "--doctor")
    problems = read_findings(run).problems
    assert [problem.subject for problem in problems] == ["acu", "acud", "devices"]
    assert all("is missing" in problem.text for problem in problems)


def test_holders_and_neighbours_are_named(double):
    monitor = double.start(shutil.copy(shutil.which("cat"), double.folder / "nv-hostengine"))
    neighbour = double.start(*cuda_script("alloc:a wait"))
    neighbour.stdout.readline()
    with open(double.folder / "counters", "w") as hardware:
        fcntl.flock(hardware, fcntl.LOCK_EX)
        findings = checkup(double)
    finish(monitor)
    finish(neighbour, "\n")
    (problem,) = findings.problems
    assert f"nv-hostengine ({monitor.pid})" in problem.text and "--pause" in problem.fix
    assert findings.notes["neighbours"] == f"on [1]: scripted ({neighbour.pid})"


def test_a_device_node_that_is_forbidden_or_taken(double, serve):
    service = serve(double)
    root = service.user(0)
    prefix = with_device_node(0o600, minor=3)
    taken = read_findings(root.run(*prefix, "flock", DEVICE_NODE, ACU, "--doctor"))
    assert not taken.problems and "another acu has them" in taken.notes["counters"]

    stranger = ["setpriv", "--reuid=1001", "--regid=1001", "--clear-groups"]
    (problem,) = read_findings(root.run(*prefix, *stranger, ACU, "--doctor")).problems
    assert problem.text == f"{DEVICE_NODE} cannot be opened: Permission denied"


def test_what_the_service_lets_each_user_do(double, serve):
    access = "[access]\nprofile = 1001 1002\ndevice-counters = 1001"
    service = serve(double, access, **ADMINISTRATORS_ONLY)
    # The service's choice of CUPTI holds, whatever the user's variables say.
    allowed = checkup(service.user(1001), env={"ACU_CUPTI_LIBRARY": "/none"})
    assert not allowed.problems and str(service.socket) in allowed.fine["acud"]
    assert "device-wide ones instead" in allowed.notes["counters"]

    (problem,) = checkup(service.user(1002)).problems
    assert problem.subject == "counters" and "administrators" in problem.text
    assert "'profile' under [access]" in checkup(service.user(1003)).problems[0].fix


def test_the_devices_are_checked_without_the_service_too(double, serve):
    (problem,) = (findings := checkup(double, env={"ACU_SOCKET": "gone"})).problems
    assert "Cannot reach acud at gone" in problem.text and "systemctl start" in problem.fix
    assert "counters" in findings.fine

    service = serve(double)
    service.process.send_signal(signal.SIGSTOP)
    try:
        (problem,) = (findings := checkup(service.user(1001))).problems
    finally:
        service.process.send_signal(signal.SIGCONT)
    assert "has not answered" in problem.text and "systemctl restart" in problem.fix
    assert "counters" in findings.fine


def test_a_service_of_another_version(double, serve):
    """The real acud answers, to a query whose protocol was changed on the way."""
    head_bytes, protocol_at = 17, 3
    service = serve(double)
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as acud:
        listener.bind(str(service.folder / "other"))
        listener.listen()
        acud.connect(str(service.socket))
        doctor = double.start(ACU, "--doctor", env={"ACU_SOCKET": listener.getsockname()})
        with listener.accept()[0] as acu:
            head = acu.recv(head_bytes, socket.MSG_WAITALL)
            query = bytearray(acu.recv(int.from_bytes(head[-8:], "big"), socket.MSG_WAITALL))
            query[protocol_at] = 99
            acud.sendall(head + query)
            answer = b""
            while not answer.endswith(b"."):
                answer += acud.recv(1) or pytest.fail("acud hung up")
            acu.sendall(answer)
            findings = read_findings(finish(doctor))
    (problem,) = findings.problems
    assert re.search(r"protocol 99 and acud speaks \d", problem.text)
    assert "one release" in problem.fix and "counters" in findings.fine
