"""Real Microsoft SEAL holds the key, and the Rust core keeps every check."""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pytest
import quoth
from deployment import Deployment
from gateway import Gateway
from quoth._seal import SecretKey

REAL_DECRYPT = SecretKey.decrypt


@pytest.fixture
def decrypt() -> Iterator[mock.Mock]:
    with mock.patch.object(SecretKey, "decrypt", autospec=True, side_effect=REAL_DECRYPT) as spy:
        yield spy


def test_seal_decrypts_every_layout(deployment: Deployment, decrypt: mock.Mock) -> None:
    records = b"".join(map(deployment.record, range(100)))
    deployment.publish("packed.bin", records, "--record-size 256 --layout sealpir --dimensions 1")
    client = quoth.Client.from_config(deployment.stack.config, pir_engine="seal")
    assert client.get("packed", 99).value == deployment.record(99)
    assert decrypt.call_count == 1

    decrypt.reset_mock()
    assert client.get("records", 345).value == deployment.record(345)
    assert decrypt.call_count == 5, "four digits, and the ciphertext that they make"

    found, absent = client.get_many("people", ["ann@example.org", "bob@example.org"], save=True)
    assert (found.value, absent.status) == ({"city": "Oslo", "role": "admin"}, "absent")
    assert found.proof.bundle
    assert client.verify(found.proof.bundle).answers[0].value == found.value


def test_seal_never_sees_a_tampered_reply(
    config: Path, gateway: Gateway, decrypt: mock.Mock
) -> None:
    gateway.tampers = True
    with pytest.raises(quoth.UnverifiedError, match="the TPM did not sign"):
        quoth.Client.from_config(config, pir_engine="seal").get("ports", 22)
    decrypt.assert_not_called()


def test_a_wrong_row_fails_its_path_and_costs_the_key(
    config: Path, gateway: Gateway, decrypt: mock.Mock
) -> None:
    def one_bit_off(key: SecretKey, ciphertext: bytes) -> list[int]:
        first, *rest = REAL_DECRYPT(key, ciphertext)
        return [first ^ 1, *rest]

    client = quoth.Client.from_config(config, pir_engine="seal")
    decrypt.side_effect = one_bit_off
    with pytest.raises(quoth.UnverifiedError, match="not the one that the dataset") as raised:
        client.get("ports", 22, save=True)
    assert raised.value.bundle
    assert client.verify(raised.value.bundle).answers == []

    decrypt.side_effect = REAL_DECRYPT
    assert [client.get("ports", port).value for port in (22, 25)] == ["ssh", "smtp"]
    assert len({request.headers["quoth-keys"] for request in gateway.requests}) == 3


def test_a_failure_in_seal_is_named_and_nothing_is_sent(config: Path, gateway: Gateway) -> None:
    client = quoth.Client.from_config(config, pir_engine="seal")
    with (
        mock.patch.object(SecretKey, "galois_keys", side_effect=MemoryError("no room")),
        pytest.raises(quoth.UnavailableError, match="MemoryError: no room"),
    ):
        client.get("ports", 22)
    assert gateway.requests == []


def test_without_the_extra_there_is_no_fallback(deployment: Deployment) -> None:
    with (
        mock.patch.dict(sys.modules, {"quoth._seal": None}),
        pytest.raises(quoth.BadInputError, match="extra `seal`"),
    ):
        quoth.Client.from_config(deployment.stack.config, pir_engine="seal")
