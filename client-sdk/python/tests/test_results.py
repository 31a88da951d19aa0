"""What comes back from an honest deployment, and what bad input gets."""

import asyncio
import hashlib
import json
import pickle
from collections.abc import Callable
from pathlib import Path

import numpy
import pytest
import quoth
from deployment import BIN, Deployment


def test_a_result_carries_its_value_and_what_was_proved(client: quoth.Client) -> None:
    answer = client.get("ports", "443")
    assert (answer.key, answer.status, answer.value) == ("443", "found", "https")
    assert (answer.proof.dataset, answer.version, answer.level) == ("ports", 1, "dev")
    enclave = hashlib.sha256((BIN / "quoth-pir-enclave").read_bytes())
    assert answer.receipt.enclave == enclave.hexdigest()
    assert enclave.digest() in answer.receipt.raw
    assert pickle.loads(pickle.dumps(answer)) == answer


def test_absent_is_a_result(client: quoth.Client) -> None:
    answer = client.get("ports", 9)
    assert (answer.status, answer.value, answer.found, bool(answer)) == (
        "absent",
        None,
        False,
        False,
    )


def test_many_keys_are_normalised_and_answered_in_order(client: quoth.Client) -> None:
    keys = ["ZOË@example.org", "bob@example.org", " Ann@Example.org"]
    answers = client.get_many("people", iter(keys))
    assert [(answer.key, answer.value) for answer in answers] == [
        (keys[0], {"city": "Köln", "role": "guest"}),
        (keys[1], None),
        (keys[2], {"city": "Oslo", "role": "admin"}),
    ]
    assert [receipt.shard for receipt in answers[0].proof.receipts] == [0, 1]


def test_raw_records_are_bytes(client: quoth.Client, deployment: Deployment) -> None:
    values = [answer.value for answer in client.get_many("records", [0, 599, 600])]
    assert values == [deployment.record(0), deployment.record(599), None]


def test_a_client_follows_a_new_version(client: quoth.Client, deployment: Deployment) -> None:
    deployment.publish("tags.csv", "id,tag\na,red\n", "--key id --value tag")
    assert client.get("tags", "a").value == "red"
    deployment.publish("tags.csv", "id,tag\na,red\na,big\n", "--duplicates all --change-settings")
    answer = client.get("tags", "a")
    assert (answer.version, answer.value) == (2, ["big", "red"])


def test_sets_give_membership_and_labels(client: quoth.Client) -> None:
    matches = client.intersect("members", ["bob@example.org", "ANN@example.org"])
    assert [(match.status, match.value) for match in matches] == [
        ("absent", None),
        ("found", "Oslo"),
    ]
    found = [match for match in client.intersect("breached", ["qwerty", "QWERTY"]) if match]
    assert [(match.key, match.value) for match in found] == [("qwerty", None)]


def test_operations_run_side_by_side_under_asyncio(deployment: Deployment) -> None:
    client = quoth.AsyncClient.from_config(deployment.stack.config)

    async def ask() -> list[object]:
        one, many, matches = await asyncio.gather(
            client.get("ports", 22, save=True),
            client.get_many("ports", [25, 26]),
            client.intersect("members", ["zoë@example.org"]),
        )
        assert one.proof.bundle
        saved = await client.verify(one.proof.bundle)
        with pytest.raises(quoth.BadInputError, match="nowhere"):
            await client.get("nowhere", "a")
        return [answer.value for answer in [one, *many, *matches, *saved.answers]]

    assert asyncio.run(ask()) == ["ssh", "smtp", None, "Köln", "ssh"]


def test_bundles_pass_between_python_and_the_command_line(
    client: quoth.Client, deployment: Deployment, tmp_path: Path
) -> None:
    answer = client.get("ports", "80", save=True)
    assert answer.proof.bundle
    (tmp_path / "ours").write_bytes(answer.proof.bundle)
    printed = deployment.stack.quoth("verify", str(tmp_path / "ours"), "--json")
    assert json.loads(printed)["value"] == "http"

    deployment.stack.quoth("get", "ports", "53", "--save", str(tmp_path / "theirs"))
    theirs = client.verify((tmp_path / "theirs").read_bytes())
    assert [(saved.key, saved.value) for saved in theirs.answers] == [("53", "domain")]
    assert theirs.node == answer.node
    assert f"\t{answer.node} may boot {answer.receipt.platform} " in deployment.stack.quoth(
        "log", "show", "node"
    )
    with pytest.raises(quoth.UnverifiedError, match="damaged"):
        client.verify(answer.proof.bundle[:-1])

    match = client.intersect("breached", ["qwerty", "QWERTY"], save=True)[0]
    assert match.proof.bundle
    saved = client.verify(match.proof.bundle)
    assert [(it.key, it.status) for it in saved.answers] == [
        ("qwerty", "found"),
        ("QWERTY", "absent"),
    ]
    assert answer.proven and match.proven and saved.proven


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda client: client.get("nowhere", "a"), "the dataset nowhere"),
        (lambda client: client.get("No Such!", "a"), "bad dataset name"),
        (lambda client: client.get(None, "a"), "the dataset must be a str"),
        (lambda client: client.get("breached", "a"), "is a set"),
        (lambda client: client.intersect("ports", ["a"]), "is not a set"),
        (lambda client: client.get("people", "secret"), "key 1: the key is not an email"),
        (lambda client: client.get_many("records", [1, -1])[1].found, "whole numbers"),
        (lambda client: client.get("ports", "a", region="UK"), "no region"),
        (lambda client: client.from_config(region=1), "the region must be a str"),
        (lambda client: client.get("ports", "a", parents=True), "not domains"),
        (lambda client: client.get_many("ports", "secret"), "give a list of keys"),
        (lambda client: client.get_many("ports", []), "nothing to ask"),
        (lambda client: client.get("ports", b"secret"), "key 1 must be a str, not bytes"),
        (lambda client: client.get("ports", numpy.array([1, 2])), "not ndarray"),
        (lambda client: client.get("ports", True), "not bool"),
        (lambda client: client.get("ports", "secret\udcff"), "not valid Unicode"),
        (lambda client: client.get("ports", "a", timeout=0), "positive number"),
        (lambda client: client.get("ports", "a", timeout=float("nan")), "positive number"),
        (lambda client: client.verify(b"secret"), "not a bundle"),
        (lambda client: client.verify("saved.bundle"), "bundle's bytes"),
        (lambda client: client.from_config("missing.toml"), "missing.toml: No such file"),
        (lambda client: client.from_config(pir_engine="helib"), "pir_engine"),
        (lambda _: quoth.normalize("soundex", "a"), "there is no rule"),
    ],
)
def test_bad_input_names_its_cause_and_never_the_key(
    client: quoth.Client, call: Callable[[quoth.Client], object], cause: str
) -> None:
    with pytest.raises(quoth.BadInputError, match=cause) as raised:
        call(client)
    assert "secret" not in str(raised.value)


def test_a_level_below_the_minimum_is_unverified(deployment: Deployment) -> None:
    client = quoth.Client.from_config(deployment.config(min_level="host"))
    with pytest.raises(quoth.UnverifiedError, match="requires host"):
        client.get("ports", "443")
