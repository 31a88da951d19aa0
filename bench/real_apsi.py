"""Times Microsoft's APSI, through `programs/apsi.py`."""

import json
import re
import subprocess
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
PEER = [REPOSITORY / ".tools/apsi/bin/python", REPOSITORY / "bench/programs/apsi.py"]
LOOPBACK_ONLY = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
ATTEMPTS = 8

# Those of APSI's 1M-4096-cmp.json, which it gives for the least computation at this size.
PARAMETERS = {
    "table_params": {"hash_func_count": 3, "table_size": 6552, "max_items_per_bin": 40},
    "item_params": {"felts_per_item": 5},
    "query_params": {"ps_low_degree": 0, "query_powers": [1, 3, 4, 9, 11, 16, 17, 19, 20]},
    "seal_params": {
        "plain_modulus": 65537,
        "poly_modulus_degree": 4096,
        "coeff_modulus_bits": [48, 30, 30],
    },
}


class RealApsi:
    def __init__(self, folder: Path, members: Iterable[str]) -> None:
        self.folder, self.members = folder, set(members)
        folder.mkdir()
        (folder / "parameters.json").write_text(json.dumps(PARAMETERS))
        self._write("set.csv", self.members)
        self._run("build")

    def server_seconds(self, items: list[str]) -> float:
        """The sender's time for the OPRF and the query on one thread, as its own log gives it."""
        self._write("asked.csv", items)
        log = self._run("ask")
        found = set((self.folder / "found.csv").read_text().split()[1:])
        if found != self.members.intersection(items):
            raise RuntimeError("APSI found another intersection")
        stamps = re.findall(
            r"([\d:]{12})\S*: (?:Start|Finished) processing (?:OPRF|query) request", log
        )
        a, b, c, d = (datetime.strptime(stamp, "%H:%M:%S:%f") for stamp in stamps)
        return (b - a + (d - c)).total_seconds() % 86400

    def _write(self, name: str, items: Iterable[str]) -> None:
        (self.folder / name).write_text("".join(f"{line}\n" for line in ["key", *items]))

    def _run(self, command: str) -> str:
        """The peer sometimes stalls after its OPRF request is sent. That run is made again."""
        for _ in range(ATTEMPTS):
            line = [*LOOPBACK_ONLY, *map(str, PEER), command]
            ended = subprocess.run(
                line, cwd=self.folder, capture_output=True, text=True, check=False
            )
            if ended.returncode == 0:
                return ended.stdout
        raise RuntimeError(f"APSI failed {ATTEMPTS} times: {ended.stderr[-1000:]}")
