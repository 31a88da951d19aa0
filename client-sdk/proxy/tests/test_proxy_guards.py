"""Who may call the proxy, and how much it takes."""

import contextlib
import json
import socket
import stat
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from deployment import BIN, PATIENCE, Deployment, run
from proxy import Proxy, proxying
from servers import forging
from stack import peak_bytes

ASKED = {"dataset": "ports", "keys": ["443"]}


@pytest.fixture(scope="module")
def proxy(deployment: Deployment) -> Iterator[Proxy]:
    with proxying(deployment.config()) as proxy:
        yield proxy


def wait_for(proxy: Proxy, metric: str) -> None:
    for _ in range(PATIENCE * 100):
        if f"quoth_proxy_{metric}\n".encode() in proxy.ask("/metrics").body:
            return
        time.sleep(0.01)
    pytest.fail(f"never {metric}")


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "192.0.2.1:0", "example.org:0", ":0"])
def test_it_listens_on_loopback_alone(deployment: Deployment, address: str) -> None:
    refused = run(deployment.stack.config, BIN / "quoth", "proxy", "--listen", address)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "give a loopback address" in refused.stderr


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Sec-Fetch-Mode": "cors"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "http://localhost"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_other_hosts_and_web_pages_are_refused(
    proxy: Proxy, headers: dict[str, str], status: int
) -> None:
    replies = proxy.ask("/v1/get", ASKED, headers), proxy.ask("/v1/datasets", None, headers)
    assert [reply.status for reply in replies] == [status, status]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/get", b"", 400, "malformed"),
        ("/v1/get", b'{"dataset": "ports", "keys": ["hunter2', 400, "malformed"),
        ("/v1/get", b'{"dataset": "ports", "keys": ["hunter2\xff"]}', 400, "malformed"),
        ("/v1/get", b'{"dataset": "ports", "keys": ' + b"[" * 100_000, 400, "malformed"),
        ("/v1/get", {**ASKED, "keys": "hunter2"}, 400, "expected a sequence"),
        ("/v1/get", {**ASKED, "regoin": "US"}, 400, "unknown field `regoin`"),
        ("/v1/get", {**ASKED, "region": "XX"}, 400, "there is no region"),
        ("/v1/get", {**ASKED, "keys": []}, 400, "nothing to ask"),
        ("/v1/get", {**ASKED, "dataset": "nowhere"}, 400, "nowhere"),
        ("/v1/intersect", ASKED, 400, "not a set"),
        ("/v1/get", {**ASKED, "keys": ["1"] * 10_001}, 413, "at most 10000 keys"),
        ("/v1/get", {**ASKED, "keys": ["1"] * 1000, "save": True}, 400, "the bundle would take"),
        ("/v1/eval", {"dataset": "c", "inputs": [{}] * 10_001}, 413, "at most 10000 inputs"),
        ("/v1/get", b" " * (8 << 20), 413, "over 1048576 bytes"),
        ("/v1/verify", {"bundle": "!"}, 400, "base64"),
        ("/v1/get", None, 405, "another method"),
        ("/v2/get", ASKED, 404, "no such route"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_named(
    proxy: Proxy, path: str, body: object, status: int, cause: str
) -> None:
    reply = proxy.ask(path, body)
    assert (reply.status, reply.json["error"]["kind"]) == (status, "bad-input")
    assert cause in reply.json["error"]["message"]
    assert b"hunter2" not in reply.body


@pytest.mark.parametrize("headers", [{"grpc-timeout": "2s"}, {"Authorization": "Basic YQ=="}])
def test_a_header_that_cannot_be_honoured_is_not_ignored(
    proxy: Proxy, headers: dict[str, str]
) -> None:
    assert proxy.ask("/v1/get", ASKED, headers).status == 400


def test_an_oversized_body_is_refused_before_it_is_sent(proxy: Proxy) -> None:
    assert proxy.ask("/v1/get", b"", {"Content-Length": str(1 << 40)}).status == 413


def test_a_full_proxy_refuses_at_once_and_a_caller_who_leaves_makes_room(
    deployment: Deployment,
) -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = deployment.config(pir=f"http://127.0.0.1:{silent.getsockname()[1]}")
        with proxying(config, "--max-calls=1", "--max-waiting=2") as proxy:
            callers = [proxy.connect() for _ in range(3)]
            for caller in callers:
                caller.request("POST", "/v1/get", json.dumps(ASKED))
            wait_for(proxy, "calls_waiting 2")
            refused = proxy.ask("/v1/get", ASKED)
            assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
            assert refused.json["error"]["kind"] == "unavailable"
            assert (proxy.ask("/v1/get", b"{").status, proxy.ask("/healthz").status) == (400, 200)
            for caller in callers:
                caller.close()
            wait_for(proxy, "calls_waiting 0")
            assert proxy.ask("/v1/datasets").status == 200


def test_waiting_calls_count_for_the_numbers_that_they_hold(deployment: Deployment) -> None:
    large = json.dumps({"dataset": "c", "inputs": [{"x": [0] * 450_000}]}, separators=(",", ":"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = deployment.config(pir=f"http://127.0.0.1:{silent.getsockname()[1]}")
        with proxying(config, "--max-calls=1") as proxy, contextlib.ExitStack() as held:
            # Eight of these take 7 MiB to send, and fill the memory once they are decoded.
            for count, (call, body) in enumerate(
                [("get", json.dumps(ASKED))] + [("eval", large)] * 8, 1
            ):
                caller = held.enter_context(contextlib.closing(proxy.connect()))
                caller.request("POST", f"/v1/{call}", body)
                wait_for(proxy, f"calls_total {count}")
            assert proxy.ask("/v1/eval", large.encode(), {"grpc-timeout": "5S"}).status == 429


def test_a_body_may_start_with_a_byte_order_mark(proxy: Proxy) -> None:
    assert proxy.ask("/v1/get", json.dumps(ASKED).encode("utf-8-sig")).status == 200


def test_400_callers_at_once_each_get_their_own_answer(deployment: Deployment) -> None:
    def check(proxy: Proxy, number: int) -> bool:
        password, status = ("qwerty", "found") if number % 3 else (f"good {number}", "absent")
        reply = proxy.ask("/v1/intersect", {"dataset": "breached", "keys": [password]})
        return [(it["key"], it["status"]) for it in reply.json["items"]] == [(password, status)]

    with proxying(deployment.config()) as proxy, ThreadPoolExecutor(400) as callers:
        assert all(callers.map(check, [proxy] * 400, range(400)))
        assert peak_bytes(proxy.process.pid) < 512 << 20


def test_a_unix_socket_is_private_and_only_a_dead_one_is_replaced(
    deployment: Deployment, tmp_path: Path
) -> None:
    config, path = deployment.config(), tmp_path / "socket"
    curl = ["curl", "--silent", "--unix-socket", str(path), "--data", json.dumps(ASKED)]
    for _ in range(2):
        with proxying(config, listen=f"unix:{path}") as proxy:
            assert (proxy.url, stat.S_IMODE(path.stat().st_mode)) == (f"unix:{path}", 0o600)
            assert run(config, BIN / "quoth", "proxy", f"--listen=unix:{path}").returncode == 3
            assert b'"https"' in subprocess.check_output([*curl, "http://localhost/v1/get"])
    assert run(config, BIN / "quoth", "proxy", f"--listen=unix:{config}").returncode == 3
    assert config.is_file()


def test_the_port_for_probes_takes_no_call(deployment: Deployment) -> None:
    with proxying(deployment.config(), "--metrics-listen=127.0.0.1:0") as proxy:
        assert proxy.process.stdout
        probes = Proxy(proxy.process, proxy.process.stdout.readline().split()[-1])
        statuses = [probes.ask(it, None, {"Host": "pod"}).status for it in ("/healthz", "/metrics")]
        assert statuses == [200, 200]
        assert probes.ask("/v1/get", ASKED).status == 404


def test_a_call_under_way_is_answered_after_sigterm(deployment: Deployment) -> None:
    with (
        forging(deployment, as_root=True, delay_ms=500) as slow,
        proxying(deployment.config(pir=slow)) as proxy,
        contextlib.closing(proxy.connect()) as caller,
    ):
        caller.request("POST", "/v1/get", json.dumps({"dataset": "records", "keys": [599]}))
        wait_for(proxy, "calls_total 1")
        proxy.process.terminate()
        assert caller.getresponse().status == 200
        assert proxy.process.wait(PATIENCE) == 0
