"""The cases that every SDK must judge alike."""

import re

import pytest
import quoth
from cases import RECORDED, Case, spellings

ERRORS = {"unverified": quoth.UnverifiedError, "bad-input": quoth.BadInputError}


@pytest.mark.parametrize("side", ["client", "publisher"])
def test_keys_are_normalised_as_pinned(side: str) -> None:
    def stored(rule: str, key: str) -> str | None:
        try:
            return quoth.normalize(rule, key, listed=side == "publisher").decode()
        except quoth.BadInputError as error:
            assert "there is no rule" not in str(error)
            return None

    cases = spellings(side)
    assert [[rule, key, stored(rule, key)] for rule, key, _ in cases] == cases


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case.name)
def test_a_recorded_exchange_gets_its_verdict(case: Case) -> None:
    client, bundle, verdict = quoth.Client.from_config(case.config), case.bundle(), case.verdict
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
