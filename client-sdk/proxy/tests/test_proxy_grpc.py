"""The proxy's calls through another implementation of gRPC."""

import contextlib
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
import pytest
from deployment import REPOSITORY, Deployment
from proxy import proxying

sys.path.append(str(REPOSITORY / "proto/quoth/proxy/v1"))
messages, services = grpc.protos_and_services("proxy.proto")
DIRECT = [("grpc.enable_http_proxy", 0)]


@contextlib.contextmanager
def calling(config: Path, *options: tuple[str, str]) -> Iterator[Any]:
    with proxying(config) as proxy, grpc.insecure_channel(proxy.address, [*DIRECT, *options]) as it:
        yield services.ProxyStub(it)


def keys(dataset: str, *asked: str, **choices: object) -> object:
    return messages.KeysRequest(dataset=dataset, keys=asked, **choices)


def test_every_form_of_value_and_status_comes_through(
    testbed: Path, deployment: Deployment
) -> None:
    with calling(testbed / "honest.toml") as stub:
        found, absent, invalid = stub.Get(keys("people", "ann@example.org", "e@f.org", "x")).items
        fields = [(field.name, field.text) for field in found.value.fields.fields]
        assert fields == [("city", "Oslo"), ("role", "admin")]
        statuses = [messages.Item.Status.Name(it.status) for it in (found, absent, invalid)]
        assert statuses == ["FOUND", "ABSENT", "INVALID"]
        assert invalid.cause == "the key is not an email address"
        assert stub.Get(keys("records", "7")).items[0].value.raw == deployment.record(7)
        assert [it.text for it in stub.Get(keys("repeats", "a")).items[0].value.list.values] == [
            "x",
            "y",
        ]
        assert stub.Get(keys("desks", "202 555 0143", region="US")).items[0].value.text == "Desk"
        assert stub.Get(keys("blocked", "a.ads.example", parents=True)).items[0].matched
        proof = stub.Get(keys("quartered", "k7", max_revealed_bits=2)).proof
        assert (proof.revealed_bits, proof.receipts[0].HasField("partition")) == (2, True)


def test_the_other_calls(testbed: Path) -> None:
    with calling(testbed / "honest.toml") as stub:
        matches = stub.Intersect(keys("members", "ann@example.org", save=True))
        assert (matches.items[0].value.text, matches.proof.level) == ("Oslo", "dev")
        verified = stub.Verify(messages.VerifyRequest(bundle=matches.bundle))
        assert (verified.items, verified.proof) == (matches.items, matches.proof)
        inputs = [{"named": {"x": {"numbers": [3]}, "y": {"numbers": [-5, 7]}}}]
        (outputs,) = stub.Eval(messages.EvalRequest(dataset="negation", inputs=inputs)).outputs
        assert {name: it.numbers for name, it in outputs.named.items()} == {"a": [-3], "b": [5, -7]}
        listed = {it.name: it for it in stub.ListDatasets(messages.ListDatasetsRequest()).datasets}
        assert (listed["people"].kind, listed["people"].records) == ("keyword", 2)
        spelling = messages.NormalizeRequest(rule="email/v1", key="Ann@Example.org")
        assert stub.Normalize(spelling).key == b"ann@example.org"


@pytest.mark.parametrize(
    ("server", "asked", "code", "trailer"),
    [
        ("honest", keys("nowhere", "a"), "INVALID_ARGUMENT", None),
        ("honest", keys("ports", "a" * (2 << 20)), "OUT_OF_RANGE", None),
        ("guarded", keys("ports", "22"), "INVALID_ARGUMENT", None),
        ("flipped", keys("ports", "22"), "DATA_LOSS", "quoth-check"),
        ("stingy", keys("breached", "a", "b"), "RESOURCE_EXHAUSTED", "quoth-quota-resets-at"),
    ],
)
def test_errors_keep_their_classes(
    testbed: Path, server: str, asked: object, code: str, trailer: str | None
) -> None:
    with calling(testbed / f"{server}.toml") as stub, pytest.raises(grpc.RpcError) as raised:
        (stub.Intersect if server == "stingy" else stub.Get)(asked)
    assert raised.value.code().name == code
    assert trailer is None or trailer in str(raised.value.trailing_metadata())


def test_a_token_is_sent_on_and_another_host_is_refused(testbed: Path) -> None:
    token, config = [("authorization", "Bearer open-sesame")], testbed / "guarded.toml"
    with calling(config) as stub:
        assert stub.Get(keys("ports", "22"), metadata=token).items[0].value.text == "ssh"
    with (
        calling(config, ("grpc.default_authority", "rebound.example")) as stub,
        pytest.raises(grpc.RpcError, match="PERMISSION_DENIED"),
    ):
        stub.Get(keys("ports", "22"), metadata=token)


def test_a_call_ends_before_its_caller_gives_up(deployment: Deployment) -> None:
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        calling(deployment.config(pir=f"http://127.0.0.1:{silent.getsockname()[1]}")) as stub,
        pytest.raises(grpc.RpcError, match="no answer within the deadline"),
    ):
        stub.Get(keys("ports", "22"), timeout=10)


def test_a_unix_socket_serves_the_health_check(testbed: Path, tmp_path: Path) -> None:
    with (
        proxying(testbed / "honest.toml", listen=f"unix:{tmp_path}/socket") as proxy,
        grpc.insecure_channel(proxy.url, [("grpc.default_authority", "localhost")]) as channel,
    ):
        check: Any = channel.unary_unary("/grpc.health.v1.Health/Check")
        serving = b"\x08\x01"
        assert check(b"") == serving
