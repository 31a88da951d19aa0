"""What the tests do with a running `quoth dev`."""

import contextlib
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stack import Stack

REPOSITORY = Path(__file__).resolve().parents[2]
PACKAGE = REPOSITORY / "client-sdk/python"
BIN = REPOSITORY / "bin"

# Only a test that hangs waits this long.
PATIENCE = 120


@dataclass
class Deployment:
    stack: Stack
    folder: Path

    @staticmethod
    def record(index: int) -> bytes:
        return hashlib.shake_128(b"%d" % index).digest(256)

    def publish(self, file: str, content: str | bytes, options: str) -> None:
        """The dataset takes the file's name."""
        path = self.folder / file
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.stack.quoth("publish", str(path), "--name", path.stem, "--wait", *options.split())

    def config(self, **settings: str) -> Path:
        """A copy of the configuration in a new folder, with these settings changed or added."""
        text = self.stack.config.read_text()
        for name, value in settings.items():
            line = f'{name} = "{value}"'
            text, found = re.subn(f"(?m)^{name} = .*", line, text)
            text = text if found else f"{line}\n{text}"
        path = Path(tempfile.mkdtemp(dir=self.folder)) / "quoth.toml"
        path.write_text(text)
        return path


@contextlib.contextmanager
def listening(*command: str | Path) -> Iterator[str]:
    """Runs a program, and gives the address that it says it listens on."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
        try:
            greeting = program.stdout.readline() if program.stdout else ""
            assert greeting.startswith("listening on ")
            yield greeting.removeprefix("listening on ").strip()
        finally:
            program.terminate()


def run(config: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "QUOTH_CONFIG": str(config), "PYTHONPATH": str(PACKAGE)}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=PATIENCE, check=False
    )


def run_python(config: Path, script: str) -> str:
    """What a script prints in an interpreter of its own, which must exit without complaint."""
    flags = ["-W", "ignore::DeprecationWarning"]
    finished = run(config, sys.executable, *flags, "-c", textwrap.dedent(script))
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout
