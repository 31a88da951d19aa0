"""A deadline or a cancellation stops a large request, and its arithmetic too."""

import asyncio
import time

import pytest
import quoth
from deployment import Deployment

LIMIT = 0.5


def assert_that_no_work_goes_on_after_a_second() -> None:
    time.sleep(1)
    before = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - before < 0.05


def test_a_deadline_ends_ten_thousand_keys_within_a_second(deployment: Deployment) -> None:
    client = quoth.Client.from_config(deployment.config())
    start = time.monotonic()
    with pytest.raises(quoth.UnavailableError, match="deadline of 500ms"):
        client.get_many("ports", range(10_000), timeout=LIMIT)
    assert time.monotonic() - start < LIMIT + 1
    assert_that_no_work_goes_on_after_a_second()


def test_a_cancelled_call_stops_within_a_second_and_spares_others(deployment: Deployment) -> None:
    client = quoth.AsyncClient.from_config(deployment.config())
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(client.get_many("ports", range(10_000)), LIMIT))
    assert_that_no_work_goes_on_after_a_second()
    assert asyncio.run(client.get("ports", 22)).value == "ssh"
