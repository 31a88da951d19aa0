"""TLS, tokens, retries, deadlines and keys, as a gateway sees them."""

import dataclasses
import functools
import http.server
import sys
import threading
from pathlib import Path

import pytest
import quoth
from deployment import BIN, PATIENCE, REPOSITORY, Deployment, run
from gateway import Gateway, Identity

both_protocols = pytest.mark.parametrize("config", ["grpc", "rest"], indirect=True)


@both_protocols
def test_a_token_is_sent_and_can_be_replaced(config: Path, gateway: Gateway) -> None:
    gateway.token = "first"
    client = quoth.Client.from_config(config, token="first")
    assert client.get("ports", 22).value == "ssh"

    gateway.token = "second"
    with pytest.raises(quoth.BadInputError, match="not authorised"):
        client.get("ports", 22)
    assert len(gateway.requests) == 2, "a refused token is not tried again"
    client.set_token("second")
    assert client.get("ports", 22).value == "ssh"


@both_protocols
@pytest.mark.parametrize(
    "example",
    [[BIN / "support/quoth-example"], [sys.executable, REPOSITORY / "examples/python/lookup.py"]],
    ids=["rust", "python"],
)
def test_each_example_runs_over_tls_with_a_token_file(
    config: Path, gateway: Gateway, example: list[Path]
) -> None:
    gateway.token = "from a file"
    refused = run(config, *example)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "not authorised" in refused.stderr

    config.with_name("token").write_text("from a file\n")
    config.write_text(f'token_file = "token"\n{config.read_text()}')
    node = quoth.Client.from_config(config).get("ports", 22).node
    assert run(config, *example).stdout.splitlines() == [
        "port 443 is https",
        f"verified: version 1, level dev, node {node}",
        "letmein: found",
        "correct horse battery staple: absent",
    ]


@both_protocols
def test_another_authority_gets_no_request(config: Path, gateway: Gateway, tmp_path: Path) -> None:
    gateway.identity = Identity.generate(tmp_path)
    with pytest.raises(quoth.UnavailableError, match="certificate"):
        quoth.Client.from_config(config, token="secret").get("ports", 22)
    assert gateway.requests == []


def test_the_log_is_read_over_tls_without_the_token(
    deployment: Deployment, identity: Identity
) -> None:
    tokens = []

    class Host(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            tokens.append(self.headers["authorization"])

    handler = functools.partial(Host, directory=deployment.stack.config.parent / "log")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        host.socket = identity.context("http/1.1").wrap_socket(host.socket, server_side=True)
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        url = f"https://127.0.0.1:{host.server_port}"
        config = deployment.config(log=url, ca_file=str(identity.authority))
        answer = quoth.Client.from_config(config, token="secret").get("ports", 22)
        host.shutdown()
    assert (answer.value, set(tokens)) == ("ssh", {None})


@both_protocols
def test_a_busy_server_is_sent_the_same_bytes_again(config: Path, gateway: Gateway) -> None:
    gateway.failures_left = 2
    assert quoth.Client.from_config(config).get("ports", 22).value == "ssh"
    first, *retries = (request.body for request in gateway.requests)
    assert retries == [first, first]


@pytest.mark.parametrize(
    ("config", "refusal"),
    [("grpc", {":status": "200", "grpc-status": "8"}), ("rest", {":status": "429"})],
    indirect=["config"],
)
def test_a_server_that_asks_for_a_long_pause_is_not_tried_again(
    config: Path, gateway: Gateway, refusal: dict[str, str]
) -> None:
    gateway.failures_left, gateway.failure = 1, {**refusal, "retry-after": "60"}
    with pytest.raises(quoth.UnavailableError):
        quoth.Client.from_config(config).get("ports", 22)
    assert len(gateway.requests) == 1


@both_protocols
def test_a_tampered_reply_is_refused_and_not_retried(config: Path, gateway: Gateway) -> None:
    gateway.tampers = True
    with pytest.raises(quoth.UnverifiedError, match="the TPM did not sign this exchange"):
        quoth.Client.from_config(config).get("ports", 22)
    assert len(gateway.requests) == 1


@both_protocols
def test_a_deadline_ends_the_call_and_spares_the_client(config: Path, gateway: Gateway) -> None:
    gateway.stalls = True
    client = quoth.Client.from_config(config, timeout=0.2)
    with pytest.raises(quoth.UnavailableError, match="deadline of 200ms"):
        client.get("ports", 22)
    gateway.stalls = False
    assert client.get("ports", 22, timeout=PATIENCE).value == "ssh"


def test_reused_keys_are_uploaded_once_until_rotated(config: Path, gateway: Gateway) -> None:
    with pytest.raises(quoth.BadInputError, match="True or False"):
        quoth.Client.from_config(config, reuse_keys="no")  # type: ignore[arg-type]
    client = quoth.Client.from_config(config, reuse_keys=True)
    client.get("ports", 22)
    client.get("ports", 25)
    client.rotate_keys()
    client.get("ports", 22)
    first, reused, rotated = gateway.requests
    assert first.headers["quoth-keys"] == reused.headers["quoth-keys"]
    assert first.headers["quoth-keys"] != rotated.headers["quoth-keys"]
    assert len(reused.body) * 2 < len(first.body) == len(rotated.body)


def test_a_servers_words_do_not_change_the_format(config: Path, gateway: Gateway) -> None:
    client = quoth.Client.from_config(config)
    client.get("ports", 22)
    said = "bad evaluation keys: the bytes do not start with a SEAL header"
    gateway.failures_left = 1
    gateway.failure = {":status": "200", "grpc-status": "3", "grpc-message": said}
    with pytest.raises(quoth.UnavailableError, match=said):
        client.get("ports", 22)
    answer = client.get("ports", 22)
    before, refused, after = (len(request.body) for request in gateway.requests)
    assert before == refused == after
    with pytest.raises(quoth.BadInputError, match="may be present"):
        bool(dataclasses.replace(answer, status="unresolved"))


@both_protocols
def test_each_call_has_a_tls_session_of_its_own(config: Path, gateway: Gateway) -> None:
    client = quoth.Client.from_config(config)
    assert [client.get("ports", port).value for port in (22, 443)] == ["ssh", "https"]
    assert gateway.resumed == [False, False]


def test_a_batch_takes_one_call(deployment: Deployment, config: Path, gateway: Gateway) -> None:
    records = [deployment.record(index) for index in range(3000)]
    deployment.publish("batched.bin", b"".join(records), "--record-size 256 --batch 64")
    answers = quoth.Client.from_config(config).get_many("batched", range(0, 3200, 50))
    assert [answer.value for answer in answers] == [*records[::50], None, None, None, None]
    assert [answer.status for answer in answers] == ["found"] * 60 + ["absent"] * 4
    assert [len(request.body) // 73_860 >= 96 for request in gateway.requests] == [True]
