"""A real server for sets, whose quota is one item."""

import contextlib
import pickle
import time
import urllib.error
import urllib.request
from collections.abc import Iterator

import pytest
import quoth
from deployment import BIN, PATIENCE, Deployment, listening


@pytest.fixture(scope="module")
def stingy(deployment: Deployment) -> Iterator[str]:
    dev, socket = deployment.stack.config.parent, deployment.folder / "attester"
    tcti = (dev / "tpm/tcti").read_text()
    options = [
        *("--listen=127.0.0.1:0", "--dataset=breached", "--quota=1", "--quota-window=1h"),
        *(f"--attester={socket}", f"--enclave={BIN}/quoth-psi-enclave", f"--log={dev}/log"),
        *(f"--trust={dev}/trust.toml", f"--store={dev}/store", f"--oprf-keys={dev}/oprf/keys"),
        f"--quota-state={deployment.folder}/quota",
    ]
    with (
        listening(BIN / "quoth-attester", f"--socket={socket}", f"--tcti={tcti}"),
        listening(BIN / "quoth-psi-server", *options) as address,
    ):
        wait_until_ready(f"http://{address}")
        yield f"http://{address}"


def wait_until_ready(url: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(PATIENCE * 10):
        with contextlib.suppress(urllib.error.HTTPError), direct.open(f"{url}/readyz"):
            return
        time.sleep(0.1)
    pytest.fail("the server was never ready")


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
