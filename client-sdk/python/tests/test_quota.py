"""A real server for sets, whose quota is one item."""

import pickle
import time

import pytest
import quoth
from deployment import PATIENCE, Deployment


@pytest.mark.parametrize("protocol", ["grpc", "rest"])
def test_a_spent_quota_is_unavailable_and_says_when_it_resets(
    deployment: Deployment, stingy: str, protocol: str
) -> None:
    client = quoth.Client.from_config(deployment.config(psi=stingy, protocol=protocol))
    with pytest.raises(quoth.UnavailableError, match=r"^the quota is spent until 2") as raised:
        client.intersect("breached", ["letmein", "qwerty"])
    # An exception that crosses from one process to another is pickled.
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert isinstance(error, quoth.QuotaSpentError)
        assert error.resets_at == pytest.approx(time.time() + 3600, abs=PATIENCE)
