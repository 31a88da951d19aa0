"""What a server learns that records all traffic, the log's too, and has root forge one row."""

import base64
import json
import re
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
import quoth
from deployment import Deployment
from servers import forging

# A record in the forged row, and one in another.
HIT, MISS = 0, 599
KEYS = re.compile("(?m)^quoth-keys: (.*)$")


@dataclass
class Sent:
    connection: int
    head: str
    body: bytes

    @property
    def keys(self) -> list[str]:
        return KEYS.findall(self.head)


@dataclass
class Forger:
    deployment: Deployment
    url: str

    def config(self, protocol: str = "grpc") -> Path:
        """For a client that has not seen the log."""
        return self.deployment.config(log=f"{self.url}/log", pir=self.url, protocol=protocol)

    def recording(self) -> list[Sent]:
        """The requests since this was last asked."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/recording") as response:
            recorded = json.load(response)
        return [Sent(it["connection"], it["head"], base64.b64decode(it["body"])) for it in recorded]

    def watch(self, client: quoth.Client, index: int, dataset: str = "records") -> list[Sent]:
        """Looks a record up, sees that only the forged one fails, and gives the traffic."""
        if index == HIT:
            with pytest.raises(quoth.UnverifiedError, match="not the one that the dataset"):
                client.get(dataset, index)
        else:
            assert client.get(dataset, index).value == self.deployment.record(index)
        return self.recording()


@pytest.fixture(params=[0])
def forger(request: pytest.FixtureRequest, deployment: Deployment) -> Iterator[Forger]:
    """Its parameter is the milliseconds for which it holds each exchange."""
    with forging(deployment, as_root=True, delay_ms=request.param) as url:
        yield Forger(deployment, url)


def runs(traffic: list[Sent], length: int) -> set[bytes]:
    whole = b"".join(sent.head.encode() + sent.body for sent in traffic)
    return {whole[start : start + length] for start in range(len(whole) - length + 1)}


def keys(traffic: list[Sent]) -> set[str]:
    return {digest for sent in traffic for digest in sent.keys}


def shape(traffic: list[Sent]) -> list[tuple[str, int, int, int]]:
    """Each request's head and size, and which was the first with its connection and its keys."""
    connections, digests = [it.connection for it in traffic], [it.keys for it in traffic]
    return [
        (
            KEYS.sub("", it.head),
            len(it.body),
            connections.index(it.connection),
            digests.index(it.keys),
        )
        for it in traffic
    ]


@pytest.mark.parametrize("protocol", ["grpc", "rest"])
@pytest.mark.parametrize("setting", ["", "reuse_keys = true"])
def test_two_lookups_share_nothing_but_the_dataset_unless_keys_are_reused(
    forger: Forger, protocol: str, setting: str
) -> None:
    def new_client() -> quoth.Client:
        config = forger.config(protocol)
        config.write_text(f"{setting}\n{config.read_text()}")
        return quoth.Client.from_config(config)

    client = new_client()
    first, second, strangers = (forger.watch(it, MISS) for it in (client, client, new_client()))
    assert second[0].head.startswith("GET /log/checkpoint")
    # Only the middle of a shared run counts, since random bytes at its ends may agree by chance.
    shared = {run[8:16] for run in runs(first, 24) & runs(second, 24)} - runs(strangers, 8)
    connections = {sent.connection for sent in first} & {sent.connection for sent in second}
    assert bool(shared) == bool(connections) == bool(setting)


# A client reads the log again after a slow call. The delay makes every call a slow one.
@pytest.mark.parametrize("forger", [1050], indirect=True)
def test_traffic_is_the_same_after_a_forgery_that_hit_as_after_one_that_missed(
    forger: Forger,
) -> None:
    def traffic_after(index: int) -> list[Sent]:
        client = quoth.Client.from_config(forger.config())
        # A new client fetches proofs in parallel, and so in no fixed order.
        forger.watch(client, MISS)
        return forger.watch(client, index) + forger.watch(client, MISS)

    assert shape(traffic_after(HIT)) == shape(traffic_after(MISS))


def test_seal_makes_fresh_keys_whether_a_forgery_hit_or_missed(forger: Forger) -> None:
    client = quoth.Client.from_config(forger.config(), pir_engine="seal")
    traffic = [sent for index in (MISS, MISS, HIT, MISS) for sent in forger.watch(client, index)]
    assert len(keys(traffic)) == 4


@pytest.mark.parametrize("engine", ["quoth", "seal"])
def test_with_reused_keys_a_forgery_stops_its_dataset_until_they_are_rotated(
    forger: Forger, engine: Literal["quoth", "seal"]
) -> None:
    records = b"".join(map(forger.deployment.record, range(600)))
    forger.deployment.publish(f"other-{engine}.bin", records, "--record-size 256 --dimensions 2")
    client = quoth.Client.from_config(forger.config(), pir_engine=engine, reuse_keys=True)
    ours, others = (
        keys(forger.watch(client, MISS)),
        keys(forger.watch(client, MISS, f"other-{engine}")),
    )
    assert keys(forger.watch(client, HIT)) == ours != others

    with pytest.raises(quoth.UnverifiedError, match="stopped until keys are rotated"):
        client.get("records", MISS)
    assert forger.recording() == []
    assert keys(forger.watch(client, MISS, f"other-{engine}")) == others

    client.rotate_keys()
    assert keys(forger.watch(client, MISS)) != ours


def test_an_intersection_that_root_forged_is_refused(deployment: Deployment) -> None:
    with forging(deployment, "psi", as_root=True) as url:
        client = quoth.Client.from_config(deployment.config(psi=url))
        with pytest.raises(quoth.UnverifiedError, match="not the one that the dataset"):
            client.intersect("breached", ["qwerty"])
