"""The cases that every SDK must judge alike."""

import base64
import json
import re
from typing import Any

import pytest
import quoth
from deployment import REPOSITORY

CONFORMANCE = REPOSITORY / "client-sdk/conformance"
ERRORS = {"unverified": quoth.UnverifiedError, "bad-input": quoth.BadInputError}


@pytest.mark.parametrize("side", ["client", "publisher"])
def test_keys_are_normalised_as_pinned(side: str) -> None:
    def stored(rule: str, key: str) -> str | None:
        try:
            return quoth.normalize(rule, key, listed=side == "publisher").decode()
        except quoth.BadInputError as error:
            assert "there is no rule" not in str(error)
            return None

    cases = json.loads((REPOSITORY / "crates/records/tests/normalization.json").read_text())[side]
    assert cases
    assert [[rule, key, stored(rule, key)] for rule, key, _ in cases] == cases


def recorded_cases() -> list[object]:
    recording = json.loads((CONFORMANCE / "cases.json").read_text())
    assert recording["format"] == 1
    assert recording["cases"]
    return [pytest.param(case, id=case["name"]) for case in recording["cases"]]


@pytest.mark.parametrize("case", recorded_cases())
def test_a_recorded_exchange_gets_its_verdict(case: dict[str, Any]) -> None:
    base = (CONFORMANCE / case["base"]).read_bytes()
    bundle = b"".join(
        base64.b64decode(piece) if isinstance(piece, str) else base[slice(*piece)]
        for piece in case["pieces"]
    )
    client, verdict = quoth.Client.from_config(CONFORMANCE / case["config"]), case["verdict"]
    if "error" in verdict:
        with pytest.raises(ERRORS[verdict["error"]], match=re.escape(verdict["cause"])):
            client.verify(bundle)
        return
    verified = client.verify(bundle)
    assert verified.proof.proven == bool(verified.answers)
    assert verdict == {
        "dataset": verified.proof.dataset,
        "version": verified.version,
        "level": verified.level,
        "nodes": [receipt.node for receipt in verified.proof.receipts],
        "answers": [[answer.key, answer.value] for answer in verified.answers],
    }
