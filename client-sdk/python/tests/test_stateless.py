"""The same calls on a dataset of the stateless engine."""

from pathlib import Path

import pytest
import quoth
from deployment import Deployment
from gateway import Gateway


def test_lookups_need_no_keys_and_keep_every_check(
    deployment: Deployment, config: Path, gateway: Gateway
) -> None:
    records = b"".join(map(deployment.record, range(100)))
    deployment.publish("quick.bin", records, "--record-size 256 --engine stateless")
    client = quoth.Client.from_config(config)
    found, absent = client.get_many("quick", [99, 100])
    assert (found.value, absent.status) == (deployment.record(99), "absent")
    assert "quoth-keys" not in gateway.requests[0].headers
    assert client.get("ports", 22).value == "ssh"

    with pytest.raises(quoth.BadInputError, match="cannot work with an external key"):
        quoth.Client.from_config(config, pir_engine="seal").get("quick", 1)
    gateway.tampers = True
    with pytest.raises(quoth.UnverifiedError, match="the TPM did not sign"):
        client.get("quick", 1)
