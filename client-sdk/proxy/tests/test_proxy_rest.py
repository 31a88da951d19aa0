"""The proxy's calls over REST. Every reply is held against the OpenAPI document."""

import base64
import contextlib
import json
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import pytest
import yaml
from cases import RECORDED, spellings
from deployment import BIN, PATIENCE, REPOSITORY, Deployment, run
from proxy import Proxy, Reply, proxying

OPENAPI = (REPOSITORY / "proto/proxy.openapi.yaml").read_bytes()
DOCUMENT = yaml.safe_load(OPENAPI)


def ask(proxy: Proxy, call: str, headers: dict[str, str] | None = None, /, **body: object) -> Reply:
    path, method = f"/v1/{call}", "get" if call == "datasets" else "post"
    reply = proxy.ask(path, body if method == "post" else None, headers)
    operation = DOCUMENT["paths"][path][method]
    validate(operation["responses"]["200" if reply.status == 200 else "default"], reply.json)
    if reply.status == 200 and body:
        validate(operation["requestBody"], body)
    return reply


def validate(described: dict[str, Any], body: object) -> None:
    """A field that the document leaves out fails too."""

    def closed(schema: object) -> object:
        if not isinstance(schema, dict):
            return schema
        rest = {"additionalProperties": False} if "properties" in schema else {}
        return {name: closed(part) for name, part in schema.items()} | rest

    if "$ref" in described:
        _, _, section, name = described["$ref"].split("/")
        described = DOCUMENT["components"][section][name]
    schema = described["content"]["application/json"]["schema"]
    whole: Any = closed({**schema, "components": DOCUMENT["components"]})
    jsonschema.Draft202012Validator(whole).validate(body)


def refusal(reply: Reply) -> tuple[int, str]:
    return reply.status, reply.json["error"]["kind"]


@pytest.fixture(scope="module")
def proxy(testbed: Path) -> Iterator[Proxy]:
    with proxying(testbed / "honest.toml") as proxy:
        yield proxy


@pytest.mark.parametrize(
    ("dataset", "keys"),
    [
        ("people", ["Ann@example.org", "zoë@example.org", "eve@example.org", "secret"]),
        ("records", ["7"]),
        ("repeats", ["a"]),
    ],
)
def test_items_are_what_the_command_line_prints(
    proxy: Proxy, deployment: Deployment, dataset: str, keys: list[str]
) -> None:
    reply = ask(proxy, "get", dataset=dataset, keys=keys).json
    printed = run(deployment.stack.config, BIN / "quoth", "get", dataset, "--json", *keys)
    assert reply["items"] == [json.loads(line) for line in printed.stdout.splitlines()]
    assert reply["items"][0]["status"] == "found"
    assert (reply["proof"]["dataset"], reply["proof"]["proven"]) == (dataset, True)


def test_an_intersection_is_saved_and_its_bundle_verified(proxy: Proxy) -> None:
    keys = ["ann@example.org", "eve@example.org"]
    reply = ask(proxy, "intersect", dataset="members", keys=keys, save=True).json
    found = [(item["status"], item.get("value")) for item in reply["items"]]
    assert found == [("found", "Oslo"), ("absent", None)]
    assert ask(proxy, "verify", bundle=reply["bundle"]).json["items"] == reply["items"]


def test_a_circuit_takes_numbers_and_vectors(proxy: Proxy) -> None:
    reply = ask(proxy, "eval", dataset="negation", inputs=[{"x": 3, "y": [-5, 7]}], save=True).json
    assert reply["outputs"] == [{"a": -3, "b": [5, -7]}]
    assert ask(proxy, "verify", bundle=reply["bundle"]).json["proof"] == reply["proof"]


def test_only_the_configuration_allows_a_keyed_circuit(proxy: Proxy, testbed: Path) -> None:
    inputs = [{"x": 1.5, "y": [-4, 0]}]
    assert refusal(ask(proxy, "eval", dataset="ratio", inputs=inputs)) == (400, "bad-input")
    with proxying(testbed / "keyed.toml") as keyed:
        reply = ask(keyed, "eval", dataset="ratio", inputs=inputs).json
    assert reply["outputs"] == [{"a": 0.75, "b": [-0.375, "Infinity"]}]
    assert reply["proof"]["key_shared"]


def test_a_calls_choices_hold_for_it_alone(proxy: Proxy) -> None:
    def first(dataset: str, key: str | int, **choices: object) -> dict[str, Any]:
        return dict(ask(proxy, "get", dataset=dataset, keys=[key], **choices).json["items"][0])

    assert first("ports", 443)["value"] == "https"
    assert first("desks", "(202) 555-0143", region="US")["value"] == "Desk"
    assert first("desks", "(202) 555-0143")["status"] == "invalid"
    assert first("blocked", "https://x.ads.example/a", parents=True)["matched"] == "ads.example"
    assert first("quartered", "k7", max_revealed_bits=2)["revealed_bits"] == 2
    assert refusal(ask(proxy, "get", dataset="quartered", keys=["k7"])) == (400, "bad-input")


def test_datasets_are_listed_and_the_document_is_served(proxy: Proxy) -> None:
    listed = {it["name"]: it for it in ask(proxy, "datasets").json["datasets"]}
    assert (listed["people"]["rule"], listed["members"]["kind"]) == ("email/v1", "set")
    assert proxy.ask("/openapi.yaml").body == OPENAPI
    assert proxy.ask("/healthz").status == 200


def test_a_token_is_sent_on_for_its_own_call_only(testbed: Path) -> None:
    with proxying(testbed / "guarded.toml") as proxy:
        statuses = [
            ask(proxy, "get", headers, dataset="ports", keys=["22"]).status
            for headers in ({"Authorization": "Bearer open-sesame"}, {})
        ]
    assert statuses == [200, 400]


def test_a_failed_check_is_never_retried_and_shows_in_no_metric_or_log(testbed: Path) -> None:
    def after(record: int) -> tuple[Reply, str, str]:
        with proxying(testbed / "forged.toml") as proxy:
            reply = ask(proxy, "get", dataset="records", keys=[record], save=True)
            metrics = proxy.ask("/metrics").body.decode()
            proxy.process.terminate()
            return reply, metrics, proxy.process.communicate()[0]

    (hit, *after_hit), (miss, *after_miss) = after(0), after(599)
    assert (refusal(hit), miss.status) == ((422, "unverified"), 200)
    assert hit.json["error"]["check"] == "contents"
    assert hit.json["error"]["bundle"]
    assert "Retry-After" not in hit.headers
    assert after_hit == after_miss
    assert "quoth_proxy_calls_total 1" in after_hit[0]
    assert after_hit[1] == ""


def test_reused_keys_stop_at_a_forgery_until_they_are_rotated(testbed: Path) -> None:
    with proxying(testbed / "forged-reusing.toml") as proxy:
        statuses = [ask(proxy, "get", dataset="records", keys=[it]).status for it in (599, 0, 599)]
        assert statuses == [200, 422, 422]
        assert ask(proxy, "rotate-keys").status == 200
        assert ask(proxy, "get", dataset="records", keys=[599]).status == 200


def test_a_spent_quota_says_when_it_resets(testbed: Path) -> None:
    with proxying(testbed / "stingy.toml") as proxy:
        reply = ask(proxy, "intersect", dataset="breached", keys=["a", "b"])
    assert refusal(reply) == (429, "unavailable")
    assert reply.json["error"]["resets_at"] == pytest.approx(time.time() + 3600, abs=PATIENCE)
    assert int(reply.headers["Retry-After"]) == pytest.approx(3600, abs=PATIENCE)


def test_a_deadline_ends_a_call_to_a_silent_server(deployment: Deployment) -> None:
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        proxying(deployment.config(pir=f"http://127.0.0.1:{silent.getsockname()[1]}")) as proxy,
    ):
        reply = ask(proxy, "get", {"grpc-timeout": "300m"}, dataset="ports", keys=["22"])
    assert refusal(reply) == (503, "unavailable")
    assert "deadline" in reply.json["error"]["message"]


def test_recorded_exchanges_get_their_verdicts() -> None:
    with contextlib.ExitStack() as held:
        configs = {case.config for case in RECORDED}
        proxies = {config: held.enter_context(proxying(config)) for config in configs}
        for case in RECORDED:
            bundle = base64.b64encode(case.bundle()).decode()
            reply = ask(proxies[case.config], "verify", bundle=bundle).json
            if error := reply.get("error"):
                assert error["kind"] == case.verdict.get("error"), case.name
                assert case.verdict["cause"] in error["message"], case.name
                continue
            proof = reply["proof"]
            assert proof["proven"] == bool(reply["items"]), case.name
            assert case.verdict == {
                **{name: proof[name] for name in ("dataset", "version", "level")},
                "nodes": [receipt["node"] for receipt in proof["receipts"]],
                "answers": [[item["key"], item.get("value")] for item in reply["items"]],
            }, case.name


def test_keys_are_normalised_as_pinned(proxy: Proxy) -> None:
    for rule, key, stored in spellings("client"):
        reply = ask(proxy, "normalize", rule=rule, key=key)
        if stored is None:
            assert refusal(reply) == (400, "bad-input")
            assert "there is no rule" not in reply.json["error"]["message"]
        else:
            assert base64.b64decode(reply.json["key_base64"]).decode() == stored
