"""A dataset with partitions, which takes the caller's consent."""

from pathlib import Path
from typing import Literal

import pytest
import quoth
from deployment import Deployment
from gateway import Gateway

KEYS = ["k7", "none", "k42", "k7", "k99"]


@pytest.fixture(scope="module", autouse=True)
def _published(deployment: Deployment) -> None:
    rows = "".join(f"k{number},v{number}\n" for number in range(100))
    deployment.publish("parted.csv", f"key,value\n{rows}", "--value value --partitions 4")


@pytest.mark.parametrize("engine", ["quoth", "seal"])
def test_partitions_are_asked_only_with_consent(
    config: Path, gateway: Gateway, engine: Literal["quoth", "seal"]
) -> None:
    client = quoth.Client.from_config(config, pir_engine=engine)
    listed = next(dataset for dataset in client.datasets() if dataset.name == "parted")
    assert (listed.partitions, listed.revealed_bits, listed.records) == (4, 2, 100)
    with pytest.raises(quoth.BadInputError, match="set max_revealed_bits to 2"):
        client.get("parted", "k7")
    assert not gateway.requests

    client = quoth.Client.from_config(config, pir_engine=engine, max_revealed_bits=2)
    answers = client.get_many("parted", KEYS, save=True)
    assert [answer.value for answer in answers] == ["v7", None, "v42", "v7", "v99"]
    assert answers[0].revealed_bits == 2
    assert answers[0].receipt.partition in range(4)
    verified = client.verify(answers[0].proof.bundle or b"")
    assert [answer.key for answer in verified.answers] == KEYS
    assert client.get("ports", 22).revealed_bits == 0


def test_partitions_are_asked_over_rest(deployment: Deployment) -> None:
    client = quoth.Client.from_config(deployment.config(protocol="rest"), max_revealed_bits=16)
    assert client.get("parted", "k42").value == "v42"


@pytest.mark.parametrize("bits", [True, -1, 1.5, "2"])
def test_consent_is_a_whole_number(deployment: Deployment, bits: int) -> None:
    with pytest.raises(quoth.BadInputError, match="max_revealed_bits is a whole number"):
        quoth.Client.from_config(deployment.stack.config, max_revealed_bits=bits)
