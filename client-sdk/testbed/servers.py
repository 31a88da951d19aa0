"""Servers beside a deployment's own, which lie or refuse. Each gives its URL."""

import contextlib
import time
import urllib.error
import urllib.request
from collections.abc import Iterator

from deployment import BIN, PATIENCE, Deployment, listening


@contextlib.contextmanager
def forging(
    deployment: Deployment, server: str = "pir", *, as_root: bool = False, delay_ms: int = 0
) -> Iterator[str]:
    """Flips a bit of each reply. As root it forges each shard's first row, and records traffic."""
    options = [deployment.stack.url(server), f"--delay={delay_ms}"]
    options += [f"--as-root={deployment.stack.config.parent}"] if as_root else []
    with listening(BIN / "support/quoth-tamper-proxy", *options) as address:
        yield f"http://{address}"


@contextlib.contextmanager
def with_a_quota_of_one(deployment: Deployment) -> Iterator[str]:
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
    raise TimeoutError("the server was never ready")
