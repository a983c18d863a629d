"""The exporter's HTTP, with faulty callers and with a real Prometheus."""

import contextlib
import json
import os
import re
import socket
import subprocess
import urllib.parse

import pytest
from harness import TESTS, TIMEOUT, cuda_script, opencl_script
from monitored import LISTEN, counting, settled_count
from scrapes import fetch
from service import read_to_end, skip_unless, wait_until

EXAMPLES = TESTS.parent / "docs/examples"


def connect(service):
    return socket.create_connection(service.address, TIMEOUT)


def status_of(service, request):
    connection = connect(service)
    with contextlib.suppress(ConnectionError):
        connection.sendall(request)
    answer = read_to_end(connection)
    return int(answer.split()[1]) if answer else None


def test_faulty_requests_harm_nothing(double, serve):
    service = serve(double, LISTEN)
    service.metrics()
    exporter = service.children("acud-exporter")
    for request, statuses in [
        (b"HEAD /metrics?a=b HTTP/1.1\r\n\r\n", [200]),
        (b"GET / HTTP/1.1\r\n\r\n", [404]),
        (b"DELETE /metrics HTTP/1.1\r\n\r\n", [501]),
        (b"\x16\x03\x01\x02\0\r\n\r\n", [400]),
        (b"GET /metrics HTTP/1.1\r\nno colon\r\n\r\n", [400]),
        (b"GET /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", [413]),
        # The rest of these is left unread, so a reset may overtake the answer.
        (b"GET /" + b"a" * (32 << 20), [400, None]),
        (b"GET /metrics HTTP/1.1\r\n" + b"A: b\r\n" * (1 << 20), [400, None]),
    ]:
        assert status_of(service, request) in statuses, request[:40]
    for _ in range(300):
        with connect(service) as impatient:
            impatient.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
    assert service.metrics().value("acud_sessions") == 0
    assert service.children("acud-exporter") == exporter


def test_slow_callers_cannot_keep_a_scrape_out(double, serve):
    service = serve(double, LISTEN)
    slow = [connect(service) for _ in range(400)]
    for connection in slow:
        with contextlib.suppress(ConnectionError):
            connection.sendall(b"GET /metr")
    assert service.metrics().value("acud_sessions") == 0
    assert read_to_end(slow[0]) == b""
    (exporter,) = service.children("acud-exporter")
    assert len(os.listdir(f"/proc/{exporter}/fd")) < 150
    for connection in slow:
        connection.close()


def test_callers_that_do_not_read_hold_only_a_few_pages(double, serve):
    service = serve(double, LISTEN + "kernel-series = 4096\nkernel-series-per-user = 4096\n")
    user = service.user(1001)
    for first in range(0, 4096, 256):
        launches = [f"launch:alias{number:01000}:a" for number in range(first, first + 256)]
        assert user.acu("--monitor", *cuda_script("alloc:a"), *launches).err == ""

    def sessions_on_page():
        page = fetch(service.address, "/metrics")
        return int(re.search(r"\nacud_sessions_started_total (\d+)", page)[1])

    with contextlib.ExitStack() as stalled:
        for _ in range(6):
            connection = stalled.enter_context(connect(service))
            connection.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 200"
        user.acu("--monitor", *cuda_script("alloc:a launch:increment:a"))
        assert sessions_on_page() == 16
    wait_until(lambda: sessions_on_page() == 17)


@pytest.fixture
def promtool():
    skip_unless("needs Prometheus", "promtool", "--version")

    def run(*arguments, input=""):
        done = subprocess.run(["promtool", *arguments], input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@contextlib.contextmanager
def prometheus(machine, services):
    """Yields a function that runs a query. It has the shipped configuration, with these targets."""
    targets = json.dumps(["%s:%d" % service.address for service in services])
    text = re.sub(r"\[.*\]", targets, (EXAMPLES / "prometheus.yml").read_text())
    (machine.folder / "p.yml").write_text(text.replace("15s", "200ms"))
    log = machine.folder / "p.log"
    options = ["--config.file=p.yml", "--storage.tsdb.path=db", "--web.listen-address=127.0.0.1:0"]
    with log.open("w") as file:
        server = machine.start("prometheus", *options, stderr=file)
    try:
        # It may be ready before it has said where it listens.
        address = re.compile(r"address=127.0.0.1:([1-9]\d*)")
        wait_until(lambda: "ready to receive" in log.read_text() or server.poll())
        wait_until(lambda: address.search(log.read_text()))
        port = int(address.search(log.read_text())[1])

        def query(expression):
            path = "/api/v1/query?" + urllib.parse.urlencode({"query": expression})
            results = json.loads(fetch(("127.0.0.1", port), path))["data"]["result"]
            return [float(result["value"][1]) for result in results]

        yield query
    finally:
        server.kill()
        server.communicate()


def test_prometheus_scrapes_two_daemons_and_counts_exactly(pocl, double, serve, promtool):
    counters = ["dram__bytes_read", "sm__cycles_active", "sm__cycles_elapsed"]
    cpu, gpu = serve(pocl, LISTEN), serve(double, counting(counters), DOUBLE_MANAGEMENT="hot")
    with prometheus(pocl, [cpu, gpu]) as query:
        for service, command in [
            (cpu, opencl_script("launch:increment:64:64:1234 print")),
            (gpu, cuda_script("alloc:a launch:increment:a:56 sync")),
        ]:
            assert service.user(1001).acu("--monitor", *command).status == 0
        settled_count(gpu, "1", counters[0])
        promtool("check", "metrics", input=gpu.metrics().text)
        promtool("check", "config", EXAMPLES / "prometheus.yml")

        wait_until(lambda: len(query("acu_kernel_dispatches_total")) == 2)
        assert sorted(query('acu_kernel_dispatches_total{kernel=~"increment.*"}')) == [56, 1234]
        assert query("sum(acu_kernel_dropped_dispatches_total)") == [0]
        for panel in json.loads((EXAMPLES / "grafana.json").read_text())["panels"]:
            (target,) = panel["targets"]
            expression = target["expr"].replace("$node", ".*").replace("$__rate_interval", "1m")
            wait_until(lambda: query(expression))
