"""Runs the tests that are written in Go and in Java, with the servers that they need."""

import os
import subprocess
from pathlib import Path

import pytest
from deployment import REPOSITORY

SUITES = {
    "go": "go test -count=1 ./...",
    "jvm": "mvn --batch-mode --quiet -Dexec.skip -DskipTests=false test",
}


@pytest.mark.parametrize("language", SUITES)
def test_suite(language: str, testbed: Path) -> None:
    folder, command = REPOSITORY / "client-sdk" / language, SUITES[language].split()
    environment = {**os.environ, "QUOTH_TESTBED": str(testbed)}
    assert subprocess.call(command, cwd=folder, env=environment, timeout=600) == 0
