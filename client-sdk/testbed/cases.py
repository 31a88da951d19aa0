"""Reads the cases that every SDK must judge alike."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deployment import REPOSITORY

FOLDER = REPOSITORY / "client-sdk/conformance"


@dataclass
class Case:
    name: str
    config: Path
    base: Path
    pieces: list[str | list[int]]
    verdict: dict[str, Any]

    def bundle(self) -> bytes:
        base = self.base.read_bytes()
        return b"".join(
            base64.b64decode(piece) if isinstance(piece, str) else base[slice(*piece)]
            for piece in self.pieces
        )


def recorded() -> list[Case]:
    recording = json.loads((FOLDER / "cases.json").read_text())
    assert recording["format"] == 1
    assert recording["cases"]
    return [
        Case(it["name"], FOLDER / it["config"], FOLDER / it["base"], it["pieces"], it["verdict"])
        for it in recording["cases"]
    ]


def spellings(side: str) -> list[list[Any]]:
    """Each is a rule, a key, and what is stored for it unless the rule refuses it."""
    cases = json.loads((REPOSITORY / "crates/records/tests/normalization.json").read_text())[side]
    assert cases
    return list(cases)


RECORDED = recorded()
